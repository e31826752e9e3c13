// Package recovery plans and executes the ways out of quarantine: replay the
// agent, link a successor that ran elsewhere, or accept the decision as it
// stands. Package plan gets them approved. No receipt is ever changed.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// Kind is the kind of the plans that this package makes.
const Kind = "recovery"

// The actions of its steps.
const (
	actionReplay = "replay"
	actionLink   = "link"
	actionAccept = "accept"
)

// params are those of a step. They go into its outcome, so text is held.
type params struct {
	// Campaigns hold the subject in quarantine.
	Campaigns []string `json:"campaigns"`
	// Reason is the held text of an acceptance.
	Reason string `json:"reason,omitempty"`
	// Successor and Comparison belong to a link.
	Successor  string        `json:"successor,omitempty"`
	Comparison *comparison   `json:"comparison,omitzero"`
	Replay     *replayParams `json:"replay,omitzero"`
}

func paramsOf(step plan.Step) (p params, err error) {
	if json.Unmarshal(step.Params, &p, json.RejectUnknownMembers(true)) != nil ||
		!slices.Contains([]string{actionReplay, actionLink, actionAccept}, step.Action) || (step.Action == actionReplay) != (p.Replay != nil) {
		err = fmt.Errorf("this Counterfoil does not understand a step to %.40q; upgrade it", step.Action)
	}
	return p, err
}

// An Executor is a [plan.Executor]. Its zero value can describe steps.
type Executor struct {
	Sealer *ingest.Sealer
	Key    *dbom.CommitmentKey
	// StateDir is where a replay's container lives while it runs.
	StateDir string
	// Publish owes DataHub each outcome and successor.
	Publish bool
	// Debug, if set, gets what a replayed agent prints, which can be content.
	Debug io.Writer
}

// Describe says what a step will do.
func (x *Executor) Describe(f *plan.File, step plan.Step) ([]string, error) {
	p, err := paramsOf(step)
	if err != nil {
		return nil, err
	}
	var lines []string
	switch step.Action {
	case actionAccept:
		reason, _, err := f.Text(p.Reason)
		if err != nil {
			return nil, err
		}
		lines = []string{"accept " + step.Subject + " as it stands", "because: " + reason}
	case actionLink:
		lines = []string{"supersede " + step.Subject, "with " + p.Successor}
		if p.Comparison != nil {
			lines = append(lines, "answer: "+p.Comparison.Answer)
		}
	default:
		if lines, err = describeReplay(f, step, p.Replay); err != nil {
			return nil, err
		}
	}
	for _, campaign := range p.Campaigns {
		lines = append(lines, "settles its finding in "+campaign)
	}
	return lines, nil
}

// A run is a receipt with what the campaigns say about it.
type run struct {
	*receipt.Receipt
	standing *impact.Standing
}

func (x *Executor) find(ctx context.Context, id string) (*run, error) {
	record, err := x.Sealer.Ledger.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	return x.assess(ctx, record)
}

func (x *Executor) assess(ctx context.Context, record *ledger.Record) (*run, error) {
	standings, err := impact.Standings(ctx, x.Sealer.Ledger, []*ledger.Record{record})
	if err != nil {
		return nil, err
	}
	if standings[record.ID] == nil {
		return nil, fmt.Errorf("%s is not the receipt of a run", record.ID)
	}
	parsed, err := record.Parse()
	return &run{parsed, standings[record.ID]}, err
}

// quarantinedBy returns the sorted campaigns that hold the run.
func (r *run) quarantinedBy() (campaigns []string) {
	for _, f := range r.standing.Findings {
		if f.Quarantined && r.standing.Quarantined {
			campaigns = append(campaigns, f.Campaign)
		}
	}
	slices.Sort(campaigns)
	return campaigns
}

// canSucceed refuses unless next can stand in for r.
func (r *run) canSucceed(next *run) error {
	switch old, h := r.Header(), next.Header(); {
	case next.ID() == r.ID() || h.Started.Before(old.Started):
		return plan.Refusef("successor-unfit", "%s did not run after the decision that it would replace", next.ID())
	case h.Status == dbom.StatusError:
		return plan.Refusef("successor-unfit", "%s is a run that failed", next.ID())
	case slices.Contains(h.Gaps, "missing-parent") || slices.Contains(h.Gaps, "unreadable-spans"):
		return plan.Refusef("successor-unfit", "%s is not a whole run", next.ID())
	case next.standing.State != materiality.Unaffected:
		return plan.Refusef("successor-affected", "%s is itself %s; see counterfoil status", next.ID(), next.standing.State)
	}
	return nil
}

// Evaluate refuses a step that would not be planned the same way now.
func (x *Executor) Evaluate(ctx context.Context, f *plan.File, step plan.Step) error {
	if _, err := x.Describe(f, step); err != nil {
		return err
	}
	p, _ := paramsOf(step) // Describe has read them.
	old, err := x.find(ctx, step.Subject)
	if err != nil {
		return err
	}
	now := old.quarantinedBy()
	if step.Action == actionAccept {
		// An acceptance settles only the findings that it names.
		now = slices.DeleteFunc(now, func(campaign string) bool { return !slices.Contains(p.Campaigns, campaign) })
	}
	if !slices.Equal(now, p.Campaigns) {
		return plan.Refusef("plan-changed", "the findings about %s have changed, and it is now %s", step.Subject, old.standing.State)
	}
	switch step.Action {
	case actionLink:
		next, err := x.find(ctx, p.Successor)
		if err != nil {
			return err
		}
		return old.canSucceed(next)
	case actionReplay:
		return x.evaluateReplay(ctx, f, step, old, p.Replay)
	}
	return nil
}

// Execute does a step.
func (x *Executor) Execute(ctx context.Context, f *plan.File, step plan.Step, again bool) (result *plan.Result, err error) {
	p, err := paramsOf(step)
	if err != nil {
		return nil, err
	}
	switch step.Action {
	case actionAccept:
		result, err = accept(f, step.Subject, p)
	case actionLink:
		result = supersede(step.Subject, p.Successor, p.Comparison)
	default:
		result, err = x.replay(ctx, f, step, p.Replay, again)
	}
	if err != nil || !x.Publish || result.Refusal != nil {
		return result, err
	}
	result.Pending = func(outcome string) (batch []jobs.Job) {
		for _, id := range []string{result.Settlement.Successor, outcome} {
			if id != "" {
				batch = append(batch, jobs.Job{Kind: jobs.Publish, Name: id, Due: time.Now()})
			}
		}
		return batch
	}
	return result, nil
}

func accept(f *plan.File, subject string, p params) (*plan.Result, error) {
	_, reason, err := f.Text(p.Reason)
	if err != nil {
		return nil, err
	}
	return &plan.Result{
		Status: impact.Accepted, Standing: subject,
		Settlement: statement.Settlement{Accepts: subject, Campaigns: p.Campaigns},
		Items:      []dbom.Item{{Type: "reason", Text: reason}},
	}, nil
}

func supersede(subject, successor string, c *comparison) *plan.Result {
	if c == nil {
		c = &comparison{Answer: unknown}
	}
	return &plan.Result{
		Status: string(materiality.Superseded), Standing: subject,
		Settlement: statement.Settlement{Supersedes: statement.IDs{subject}, Successor: successor, Answer: c.Answer},
		Items:      c.items(),
	}
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[*plan.Refusal](err)
	return ok
}
