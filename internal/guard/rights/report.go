package rights

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/markup"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights/connector"
)

// A Report is the evidence about one plan, as it was stored.
type Report struct {
	Plan  string `json:"plan"`
	State string `json:"state"`
	// Status is not_started or running until there is an outcome.
	Status     string         `json:"status"`
	Reasons    []string       `json:"residual_reasons"`
	Receipt    string         `json:"receipt,omitempty"`
	Ended      time.Time      `json:"ended,omitzero"`
	Undoes     string         `json:"undoes,omitempty"`
	Event      *Event         `json:"event"`
	Approvals  []Approval     `json:"approvals"`
	Assets     []*AssetReport `json:"assets"`
	Disclaimer string         `json:"disclaimer"`
}

// An Approval is one that the run started under. By is empty if the trust policy
// no longer accepts its key.
type Approval struct {
	Receipt string `json:"receipt"`
	By      string `json:"by"`
}

// An AssetReport joins the decision on an asset to what became of it. The source
// and the replacement's branches have no decision.
type AssetReport struct {
	URN      string            `json:"urn"`
	Status   string            `json:"status"`
	Reasons  []string          `json:"residual_reasons"`
	Actions  []string          `json:"actions"`
	Rule     string            `json:"rule,omitempty"`
	Priority int               `json:"priority,omitzero"`
	Paths    [][]string        `json:"paths"`
	Missing  []string          `json:"missing_evidence"`
	Steps    []StepResult      `json:"steps"`
	Probes   []connector.Probe `json:"probes"`
}

// NewReport reads the ledger and nothing else, so an old run shows what it saw then.
func NewReport(ctx context.Context, plans *plan.Service, r *plan.Record) (*Report, error) {
	if r.Plan.Kind != Kind {
		return nil, fmt.Errorf("%s is not a rights plan; see counterfoil plans", r.ID)
	}
	d, err := readDetails(r.File)
	if err != nil {
		return nil, err
	}
	report := &Report{Plan: r.ID, State: r.State, Status: NotStarted, Undoes: d.Undoes, Event: d.event(), Disclaimer: Disclaimer}
	if r.Run != nil {
		report.Status = plan.Running
		for _, id := range r.Run.Approvals {
			report.Approvals = append(report.Approvals, Approval{Receipt: id, By: r.Decision(id).By})
		}
	}
	assets := []*AssetOutcome{{URN: d.event().Source, Status: report.Status}}
	for _, each := range d.decisions() {
		assets = append(assets, &AssetOutcome{URN: each.URN, Status: report.Status})
	}
	o, err := OutcomeOf(ctx, plans, r)
	if err != nil {
		return nil, err
	}
	if o != nil {
		report.Status, report.Reasons, report.Receipt, report.Ended, assets = o.Status, o.Reasons, o.ID, o.Ended, o.Assets
	}
	for _, a := range assets {
		row := &AssetReport{URN: a.URN, Status: a.Status, Reasons: a.Reasons, Steps: a.Steps, Probes: a.Probes}
		if each := d.byURN[a.URN]; each != nil {
			row.Actions = each.Actions
			row.Rule = each.Rule
			row.Priority = each.Priority
			row.Paths = d.Paths(each)
			row.Missing = each.Missing
		}
		report.Assets = append(report.Assets, row)
	}
	return report, nil
}

// Markdown returns the report for people. Whatever others wrote is in a code span.
func (r *Report) Markdown() string {
	var b strings.Builder
	e := r.Event
	fmt.Fprintf(&b, "# Rights event %s, version %d: %s\n\n%s\n\n", code(e.ID), e.Version, r.Status, r.Disclaimer)
	item := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&b, "- %s: %s\n", name, value)
		}
	}
	item("Source", code(e.Source))
	item("Replacement", code(e.Replacement))
	item("Licence before", code(e.Prior.describe()))
	item("Licence after", code(e.New.describe()))
	item("Effective", e.EffectiveAt.Format(timeLayout))
	item("Reason", code(e.Reason))
	item("Evidence", code(e.EvidenceRef))
	item("Requester", code(e.Requester))
	item("Plan", code(r.Plan)+", "+r.State)
	item("Undoes", code(r.Undoes))
	for _, approval := range r.Approvals {
		item("Approved by", cmp.Or(code(approval.By), "a key that is no longer trusted")+" in "+code(approval.Receipt))
	}
	if r.Receipt != "" {
		item("Outcome", code(r.Receipt)+", probed at "+r.Ended.UTC().Format(timeLayout))
	}
	item("Left because of", codes(r.Reasons, ", "))
	for _, a := range r.Assets[1:] {
		fmt.Fprintf(&b, "\n## %s: %s\n\n", code(a.URN), a.Status)
		if a.Actions != nil {
			item("Decision", fmt.Sprintf("%s under %s, priority %d", codes(a.Actions, ", "), code(a.Rule), a.Priority))
		}
		for _, path := range a.Paths {
			item("Path", codes(path, " → "))
		}
		item("Missing evidence", codes(a.Missing, ", "))
		for _, s := range a.Steps {
			item(fmt.Sprintf("Step %d", s.Step), strings.Join(strings.Fields(code(s.Action)+" "+s.Status+" "+code(s.Cause)+" "+code(s.Receipt)), " "))
		}
		for _, p := range a.Probes {
			item("Probe", fmt.Sprintf("%s %s: %s", p.Connector, map[bool]string{true: "passed", false: "**failed**"}[p.Passed], code(p.Observed)))
		}
		if r.Receipt != "" && a.Probes == nil {
			item("Probe", "none was made")
		}
		item("Left because of", codes(a.Reasons, ", "))
	}
	return b.String()
}

// code keeps text from acting as Markdown or HTML. The JSON has a long text whole.
func code(text string) string {
	if text == "" {
		return ""
	}
	return markup.CodeSpan(text)
}

func codes(texts []string, separator string) string {
	spans := make([]string, len(texts))
	for i, text := range texts {
		spans[i] = code(text)
	}
	return strings.Join(spans, separator)
}
