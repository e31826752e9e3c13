package recompute

import (
	"reflect"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

// keepsTerms reports whether a part leaves alone what a campaign keeps from its opening.
// Of its changes, only the ends and the renewals may move.
func (c *campaign) keepsTerms(part statement.Campaign) bool {
	if len(c.openings) == 0 {
		return true
	}
	if !sameCause(c.openings[0], part) {
		return false
	}
	// Another ledger that saw the same cause opens the campaign with settings of its own.
	return part.Part == 0 || slices.ContainsFunc(c.openings, func(opening statement.Campaign) bool { return sameSettings(opening, part) })
}

func sameCause(a, b statement.Campaign) bool {
	return a.Rules == b.Rules && a.Asset == b.Asset && reflect.DeepEqual(recalled(a.Recall), recalled(b.Recall)) &&
		sameChanges(a, b, func(x, y statement.Change) bool { return x.Kind == y.Kind && x.Field == y.Field })
}

func sameSettings(a, b statement.Campaign) bool {
	return a.Since.Equal(b.Since) && slices.Equal(a.Quarantine, b.Quarantine) &&
		sameChanges(a, b, func(x, y statement.Change) bool { return x.OccurredAt.Equal(y.OccurredAt) && x.Since.Equal(y.Since) })
}

// sameChanges holds if either part does not state them.
func sameChanges(a, b statement.Campaign, same func(x, y statement.Change) bool) bool {
	return len(a.Changes) == 0 || len(b.Changes) == 0 || slices.EqualFunc(a.Changes, b.Changes, same)
}

// recalled leaves out who stated a cause, and how they named it.
func recalled(r *statement.Recall) (cause statement.Recall) {
	if r != nil {
		cause = *r
	}
	cause.OpenedBy, cause.Receipt = "", ""
	return cause
}
