package recompute

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

// A Result says how a campaign compares with the rules. A later one is worse.
type Result int

// The results.
const (
	// Agrees says that nothing differs among what could be recomputed.
	Agrees Result = iota
	// Undecided says that the log does not show whether the campaign is right.
	Undecided
	Differs
)

// A Note is a stable code with a sentence, which can quote the log.
type Note struct{ Code, Detail string }

// A Report is about one campaign. Its codes are specified in docs/reference/recompute.md.
type Report struct {
	// Campaign is its last part, with the Changes that are in force.
	Campaign statement.Campaign `json:"-"`
	Result   Result             `json:"-"`
	// Reasons say why it does not agree, and NotChecked what remains the issuer's word.
	Reasons, NotChecked []Note `json:"-"`

	// Recomputed says that the rules were run, on so many Runs.
	Recomputed bool `json:"recomputed"`
	Runs       int  `json:"runs"`
	Findings   int  `json:"findings"`
	// Unknown counts the runs that are so by their own receipts, with no sign of the cause.
	Unknown int `json:"unknown"`
	// Pruned runs, and findings that lead through one, are taken as they were sealed.
	Pruned        int `json:"pruned"`
	ThroughPruned int `json:"through_pruned"`
	// Early counts the runs that are judged by when the ledger recorded them.
	Early       int          `json:"started_by"`
	Differences []Difference `json:"differences"`

	// unrecorded are the runs that lack items, and that no record of pruning names.
	unrecorded []string
}

// A Difference is a run that a campaign left out, or judged otherwise.
type Difference struct {
	Receipt string `json:"receipt"`
	// Sealed is nil for a run that was left out.
	Sealed     *Finding `json:"sealed"`
	Recomputed *Finding `json:"recomputed"`
	// Behind says that it comes of receipts which the campaign does not claim to have assessed.
	Behind bool `json:"behind"`
}

// A Finding has what is compared of one.
type Finding struct {
	State        materiality.State  `json:"state"`
	Reason       materiality.Reason `json:"reason"`
	Chain        []string           `json:"chain,omitempty"`
	Links        []usage.Link       `json:"links,omitempty"`
	Irreversible []string           `json:"irreversible,omitempty"`
	AcceptedIn   string             `json:"accepted_in,omitempty"`
}

func describe(r *linkage.Result) *Finding {
	if r == nil {
		return nil
	}
	return &Finding{r.State, r.Reason, r.Chain, r.Links, r.Irreversible, r.AcceptedIn}
}

func (c *campaign) newReport() *Report {
	r := &Report{Campaign: c.latest, Findings: len(c.findings)}
	r.Campaign.Changes = c.changes
	return r
}

func (r *Report) fail(result Result, code, format string, args ...any) {
	r.Result = max(r.Result, result)
	r.Reasons = append(r.Reasons, Note{code, fmt.Sprintf(format, args...)})
}

func (r *Report) leaveOpen(code, format string, args ...any) {
	r.NotChecked = append(r.NotChecked, Note{code, fmt.Sprintf(format, args...)})
}

// checkTerms reports whether the parts give all that the rules need.
func (c *campaign) checkTerms(r *Report) bool {
	switch rules := c.terms.Rules; {
	case c.altered != "":
		r.fail(Differs, "terms-differ", "its part %s changes the cause, the rules, the look-back or the states that quarantine", c.altered)
	case rules == 1 && c.terms.Recall != nil:
		r.fail(Differs, "terms-differ", "it claims the first rules, which had no recalls")
	case rules == 1:
		r.leaveOpen("first-rules", "any of its findings: it has the first rules, which did not seal all that they read")
	case rules != materiality.Version:
		r.fail(Undecided, "unknown-rules", "version %d of the rules is unknown; a newer verifier may know it", rules)
	case c.withheld:
		r.fail(Undecided, "campaign-incomplete", "items of its parts are withheld, and a campaign is never pruned; ask for a whole export")
	case len(c.terms.Changes) == 0 || !c.statesLineage || c.latest.Malformed != nil:
		r.fail(Undecided, "campaign-incomplete", "no part in this log states its cause and lineage in a form that can be read")
	default:
		return true
	}
	return false
}

// conclude sums up the differences.
func (r *Report) conclude() {
	var missing, other, behind int
	for _, d := range r.Differences {
		switch {
		case d.Behind:
			behind++
		case d.Sealed == nil:
			missing++
		default:
			other++
		}
	}
	if missing > 0 {
		r.fail(Differs, "finding-missing", "runs that the rules flag and that it left out: %d", missing)
	}
	if other > 0 {
		r.fail(Differs, "finding-differs", "findings that the rules do not give: %d", other)
	}
	if behind > 0 {
		r.fail(Undecided, "campaign-behind", "runs whose findings it has yet to seal: %d; ask for an export after counterfoil campaigns --drain", behind)
	}
	if r.unrecorded != nil {
		r.fail(Undecided, "withheld-without-record", "runs whose items are withheld with no record of pruning: %d, such as %s", len(r.unrecorded), r.unrecorded[0])
	}
}

// noteClaims says what the rules read that only the issuer vouches for, and what they could not read.
func (r *Report) noteClaims(c *campaign) {
	t := &c.terms
	window := "that its cause and window are the true ones"
	if since := c.latest.Since; !since.IsZero() {
		window += "; it leaves out the runs before " + since.Format(time.RFC3339)
	}
	r.leaveOpen("cause-claimed", "%s", window)
	if t.Asset != "" {
		r.leaveOpen("lineage-claimed", "that its lineage is true: %s", describeLineage(t))
	}
	if t.Reach != nil && (len(t.Sources) > 0 || !t.RebuiltAt.IsZero()) && slices.ContainsFunc(t.Changes, func(each materiality.Cause) bool { return each.Fault() && !each.Until.IsZero() }) {
		r.leaveOpen("rebuilds-claimed", "that the tables downstream were rebuilt when it says")
	}
	if len(t.ColumnKeys) > 0 || t.Recall != nil && t.Recall.Key != "" {
		r.leaveOpen("digests-claimed", "that its digests are those of its cause, under the key that made the runs' own")
	}
	if r.Early > 0 {
		r.leaveOpen("recording-claimed", "that runs were recorded before the start that they claim: %d", r.Early)
	}
	if r.Pruned > 0 {
		r.leaveOpen("pruned-runs", "runs that were pruned: %d; findings that lead through them: %d", r.Pruned, r.ThroughPruned)
	}
	if r.Unknown > 0 {
		r.leaveOpen("unknown-runs", "runs that need no finding, and whose receipts do not show whether they used the cause: %d", r.Unknown)
	}
}

func describeLineage(t *materiality.Terms) string {
	text := fmt.Sprintf("%d downstream", len(t.Sources))
	switch {
	case t.Outage:
		return text + ", and the catalog could not be read"
	case t.Reach == nil:
		return "none was followed"
	case t.Reach.NamesOnly:
		text = "there was no catalog"
	}
	if len(t.Reach.SourceTables) > 0 {
		text += fmt.Sprintf(", and the tables %.200q are built from no other", strings.Join(t.Reach.SourceTables, " "))
	}
	return text
}
