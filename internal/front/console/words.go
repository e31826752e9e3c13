package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
)

// A look is how a standing is shown. Its meaning is that of docs/concepts.md.
type look struct{ Key, Label, Tone, Meaning string }

var looks = map[string]look{
	"stale":      {"stale", "Stale", "bad", "The run is known to have used the cause."},
	"at-risk":    {"at-risk", "At risk", "warn", "The run may have been affected. It used the asset or something built from it, or it has a link to a run that is stale or at risk."},
	"unknown":    {"unknown", "Unknown", "plain", "The receipts do not show whether the run rests on the cause."},
	"accepted":   {"accepted", "Accepted", "good", "A finding was made against the run, and people agreed that its decision stands."},
	"superseded": {"superseded", "Superseded", "info", "A later receipt replaces the run. That is an amendment, or a new run called the successor."},
	"unaffected": {"unaffected", "Unaffected", "good", "No campaign’s cause touched the run, and its receipts show enough to tell."},
}

// unwatched stands in for unaffected while no feed has reported, since nobody has looked.
var unwatched = look{"unwatched", "No findings", "plain", "No campaign has a finding against the run. No change feed has reported, so changes to its data are not known."}

// Look returns how this page shows a standing.
func (p *page) Look(standing string) look {
	if standing == string(materiality.Unaffected) && !p.watched {
		return unwatched
	}
	return cmp.Or(looks[standing], look{Label: "Still counting", Tone: "plain"})
}

// Looks returns them all, for a legend.
func (p *page) Looks() (all []look) {
	for _, standing := range browse.Standings {
		all = append(all, p.Look(standing))
	}
	return all
}

// campaignState says where a campaign is. One in shadow mode holds nothing, and so never closes.
func campaignState(s impact.Summary) look {
	switch {
	case s.Quarantined > 0:
		return look{Label: "Open", Tone: "bad"}
	case len(s.Quarantine) == 0:
		return look{Label: "Shadow", Tone: "info"}
	case s.Lasts():
		return look{Label: "Watching", Tone: "warn"}
	case s.Counts.Unknown > 0 || s.Counts.MoreUnknown:
		return look{Label: "Closed", Tone: "plain"}
	}
	return look{Label: "Closed", Tone: "good"}
}

// settled reports whether a campaign that puts runs in quarantine holds none any more.
func settled(s impact.Summary) bool {
	return s.Quarantined == 0 && slices.Contains(s.Quarantine, materiality.Stale) && slices.Contains(s.Quarantine, materiality.AtRisk)
}

// receiptTitle names a receipt in a heading or a list.
func receiptTitle(s query.Summary) string {
	switch s.Kind {
	case dbom.KindRun:
		return cmp.Or(s.Label, s.Title)
	case dbom.KindOutcome:
		return "Outcome: " + strings.ToLower(words(s.Title))
	}
	return capital(s.Title)
}

func campaignTitle(s impact.Summary) string {
	if s.Recall != nil {
		return "Recall of " + query.CauseName(&s)
	}
	return "Change to " + query.CauseName(&s)
}

// changed says in a few words what happened.
func changed(s impact.Summary) string {
	const most = 3
	var clauses []string
	for _, each := range s.Changes[:min(len(s.Changes), most)] {
		clauses = append(clauses, describeChange(each))
	}
	if more := len(s.Changes) - most; more > 0 {
		clauses = append(clauses, "and "+count(more, "more change"))
	}
	return strings.Join(clauses, "; ")
}

func describeChange(c materiality.Cause) string {
	window := describePeriod(browse.Period{From: c.Since, Until: c.Until})
	if c.Kind == materiality.Recalled && c.Field == "" {
		return "Wrong: " + window
	}
	if c.Kind == materiality.Recalled {
		return "Column " + c.Field + " was wrong: " + window
	}
	text := words(c.Kind)
	if c.Field != "" {
		text += ": " + c.Field
	}
	if c.RenamedTo != "" {
		text += " to " + c.RenamedTo
	}
	if c.OldType != "" && c.NewType != "" {
		text += ", from " + c.OldType + " to " + c.NewType
	}
	if !c.Until.IsZero() {
		text += " (ended)"
	}
	return text
}

var linkWords = map[usage.Link]string{
	usage.Conversation: "same conversation", usage.History: "same conversation", usage.SharedHistory: "same conversation",
	usage.SpanLink: "hand-off", usage.Follows: "hand-off", usage.FollowsRef: "hand-off",
	usage.Cites: "read its receipt", usage.SameTrace: "same trace", usage.Written: "read what it wrote",
}

// useWords put the codes of a dependency in words. Those of the usual case have none.
var useWords = map[string]string{
	"declared": "declared, not observed", "inferred": "inferred, not observed",
	"constraint": "as a constraint", "policy": "as a policy", "reference": "only named",
}
