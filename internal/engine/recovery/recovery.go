// Package recovery plans and executes the ways out of quarantine: replay the
// agent, link a successor that ran elsewhere, or accept the decision as it
// stands. Package plan gets them approved. No receipt is ever changed.
package recovery

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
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
	// Reason is the held text of an acceptance, and State the worst that it accepts.
	Reason string            `json:"reason,omitempty"`
	State  materiality.State `json:"state,omitempty"`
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

// An Executor is a [plan.Batcher]. Its zero value can describe steps.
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
	*ledger.Record
	standing *impact.Standing
	parsed   *receipt.Receipt
}

// Parse reads the receipt once it is needed, which for an acceptance is never.
func (r *run) Parse() (_ *receipt.Receipt, err error) {
	if r.parsed == nil {
		r.parsed, err = r.Record.Parse()
	}
	return r.parsed, err
}

func (x *Executor) find(ctx context.Context, id string) (*run, error) {
	record, err := x.Sealer.Ledger.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	return x.assess(ctx, record)
}

func (x *Executor) assess(ctx context.Context, record *ledger.Record) (*run, error) {
	runs, err := x.assessAll(ctx, []*ledger.Record{record})
	return runs[record.ID], err
}

// findAll returns runs by their whole ids.
func (x *Executor) findAll(ctx context.Context, ids []string) (map[string]*run, error) {
	records, err := x.Sealer.Ledger.Get(ctx, ids...)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if records[id] == nil {
			return nil, fmt.Errorf("%s: %w", id, ledger.ErrNotFound)
		}
	}
	return x.assessAll(ctx, slices.Collect(maps.Values(records)))
}

func (x *Executor) assessAll(ctx context.Context, records []*ledger.Record) (map[string]*run, error) {
	standings, err := impact.Standings(ctx, x.Sealer.Ledger, records)
	if err != nil {
		return nil, err
	}
	runs := make(map[string]*run, len(records))
	for _, record := range records {
		if standings[record.ID] == nil {
			return nil, fmt.Errorf("%s is not the receipt of a run", record.ID)
		}
		runs[record.ID] = &run{Record: record, standing: standings[record.ID]}
	}
	return runs, nil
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

// stateIn returns the worst of the run's findings in some campaigns.
func (r *run) stateIn(campaigns []string) materiality.State {
	for _, f := range r.standing.Findings {
		if f.Quarantined && slices.Contains(campaigns, f.Campaign) {
			return f.State
		}
	}
	return materiality.Unaffected
}

// canSucceed refuses unless next can stand in for r.
func (r *run) canSucceed(next *run) error {
	old, err := r.Parse()
	if err != nil {
		return err
	}
	successor, err := next.Parse()
	if err != nil {
		return err
	}
	if next.ID == r.ID || successor.Header().Started.Before(old.Header().Started) {
		return plan.Refusef("successor-unfit", "%s did not run after the decision that it would replace", next.ID)
	}
	return next.canBeSuccessor(successor.Header())
}

// canBeSuccessor refuses a run that can stand in for no other.
func (r *run) canBeSuccessor(h dbom.Header) error {
	switch {
	case h.Status == dbom.StatusError:
		return plan.Refusef("successor-unfit", "%s is a run that failed", r.ID)
	case slices.Contains(h.Gaps, "missing-parent") || slices.Contains(h.Gaps, "unreadable-spans"):
		return plan.Refusef("successor-unfit", "%s is not a whole run", r.ID)
	case r.standing.State != materiality.Unaffected:
		return plan.Refusef("successor-affected", "%s is itself %s; see counterfoil status", r.ID, r.standing.State)
	}
	return nil
}
