package materiality

import (
	"cmp"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
)

// A Finding is a state with its rule and its evidence.
type Finding struct {
	State  State  `json:"state"`
	Reason Reason `json:"reason"`
	// Change and Field say which of the subject's changes decided.
	Change change.Kind `json:"change,omitempty"`
	Field  string      `json:"field,omitempty"`
	// Item is the index of the item that decided, and Used its URN or name.
	Item *int   `json:"item,omitzero"`
	Used string `json:"used,omitempty"`
	// Path is the lineage from the changed asset to the one that was used.
	Path []string `json:"path,omitempty"`
	// Gaps are those of the run that can hide what it used.
	Gaps []string `json:"gaps,omitempty"`

	// Chain is set for a run that rests on others. It has their receipts, from the one that
	// used the cause to the nearest, and Links says how the next rests on each. The evidence
	// above is then that of the first, and Origin is its reason.
	Chain  []string     `json:"chain,omitempty"`
	Links  []usage.Link `json:"links,omitempty"`
	Origin Reason       `json:"origin,omitempty"`
	// Skipped counts the receipts that a long chain leaves out after its first.
	Skipped int `json:"skipped,omitzero"`
}

// Because returns a finding that needs no evidence.
func Because(reason Reason) Finding { return Finding{State: reason.State(), Reason: reason} }

// Quarantines reports whether the finding quarantines a run, where those states do.
func (f *Finding) Quarantines(states []State) bool {
	return f.Reason != OnlyShown && f.Origin != OnlyShown && slices.Contains(states, f.State)
}

// Blind reports whether the finding says only that something is not known of the run, or
// of one that it rests on. Any number of runs can be so, whatever the cause.
func (f *Finding) Blind() bool { return slices.Contains(blindReasons, cmp.Or(f.Origin, f.Reason)) }

// Assess returns the worst that the subject means for a run by what it used itself.
func (s *Subject) Assess(run *usage.Run) Finding {
	reached := s.Reaches(run)
	first := &s.Changes[0]
	worst := Finding{State: Unaffected, Reason: s.excuse(first, run.Started, run.Ended, s.downstreamUntil), Change: first.Kind, Field: first.Field}
	if reached && s.Asset == "" {
		worst = s.recalled(run)
	} else if reached {
		worst = s.worstUse(run)
	}
	// One match proves that a run was affected, and only a whole view that it was not.
	switch {
	case worst.State.Affected():
		return worst
	case run.Withheld():
		return Because(ItemsWithheld)
	}
	if hidden := s.hidden(run); reached && hidden.Reason != "" {
		return hidden
	}
	if worst.State != Unaffected || worst.Reason == NotMaterial || !s.FollowsLinks() {
		return worst
	}
	if doubt := s.doubt(run); doubt.Reason != "" {
		return doubt
	}
	return worst
}

// doubt returns why a run that seems unaffected may not be, or no finding.
func (s *Subject) doubt(run *usage.Run) Finding {
	switch {
	case run.EarlyProfile() && s.MayPrecede(run.Ended):
		return Because(EarlyProfile)
	// Links are most often stated on the agent's span.
	case run.LostSpans() && (s.Reaches(run) || slices.Contains(run.Gaps, "no-agent-span") && s.MayPrecede(run.Ended)):
		return Finding{State: Unknown, Reason: LinksHidden, Gaps: usage.HidingGaps(run.Gaps)}
	case run.InvalidTimes() && s.usesAtAnyTime(run):
		return Because(TimesUnknown)
	}
	return s.unknownOrigin(run)
}

// usesAtAnyTime reports whether only its times clear a run.
func (s *Subject) usesAtAnyTime(run *usage.Run) bool {
	timeless := run.Spanning(time.Time{}, Forever)
	timeless.Gaps = usage.HidingGaps(run.Gaps)
	return s.Assess(timeless).State != Unaffected
}
