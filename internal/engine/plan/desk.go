package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A Desk keeps plans in a ledger, takes decisions on them and runs them.
type Desk struct {
	Ledger  *ledger.Ledger
	Keyring *config.Keyring
	// Executors are by the kind of plan.
	Executors map[string]Executor
	// Approvers is the fewest that any plan needs, whatever it asks for.
	Approvers int
	// Memory, if set, keeps large plans parsed.
	Memory *Memory
}

// A Keeper is an executor that stores its plans' held text itself.
type Keeper interface {
	// Kept returns none if the text has expired.
	Kept(ctx context.Context, id string) (map[string]Held, error)
}

// The states of a plan.
const (
	Pending    = "pending"
	Approved   = "approved"
	Expired    = "expired"
	Rejected   = "rejected"
	Superseded = "superseded"
	Running    = "running"
	Finished   = "finished"
)

// journal is the part of a stored plan that changes.
type journal struct {
	// Decisions are ids of receipts, in the order in which they came.
	Decisions []string `json:"decisions,omitempty"`
	// Closed is why the plan can never run.
	Closed *Refusal `json:"closed,omitzero"`
	// Run is set once, which is what uses the approvals up.
	Run *Run `json:"run,omitzero"`
}

// A Run is the one execution of a plan.
type Run struct {
	Started   time.Time `json:"started"`
	Approvals []string  `json:"approvals"`
	Steps     []int     `json:"steps"`
	Finished  bool      `json:"finished"`
}

// A Record is a plan as the ledger has it.
type Record struct {
	*File
	ID      string
	Created time.Time
	State   string
	// Obstacle says why the plan cannot start now. It is nil if it is Approved.
	Obstacle *Refusal
	// Decisions are those that the policy accepts today.
	Decisions []Review
	Run       *Run

	journal  journal
	revision int64
	grant    *grant
}

func digest(id string) string { return strings.TrimPrefix(id, idPrefix) }

// Propose stores a plan. If the same request is still open, it returns that one.
// A dry run stores nothing, and gives the plan no state.
func (d *Desk) Propose(ctx context.Context, f *File, dryRun bool) (*Record, error) {
	f.Plan.Version, f.Plan.Approvers = version, max(f.Plan.Approvers, d.Approvers, 1)
	if err := f.Plan.validate(); err != nil {
		return nil, fmt.Errorf("the plan cannot be used: %w", err)
	}
	f.Plan.Serial = 1
	if dryRun {
		return &Record{File: f, ID: f.Plan.ID()}, nil
	}
	for ; ; f.Plan.Serial++ {
		row := ledger.Plan{Digest: digest(f.Plan.ID()), Created: time.Now(), Body: Canonical(f), Journal: []byte("{}")}
		if err := d.Ledger.AddPlan(ctx, &row); err != nil {
			return nil, err
		}
		r, err := d.Find(ctx, row.Digest)
		if err != nil || r.journal.Closed == nil && r.State != Finished {
			return r, err
		}
	}
}

// Find returns the plan with an id, which may be shortened.
func (d *Desk) Find(ctx context.Context, id string) (*Record, error) {
	digits, err := hashid.Parse(id, "plan")
	if err != nil {
		return nil, err
	}
	found, err := d.List(ctx, digits, 2)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, fmt.Errorf("there is no plan %s; see counterfoil plans", digits)
	case len(found) > 1:
		return nil, fmt.Errorf("%s starts the ids of several plans; give more digits", digits)
	}
	return found[0], nil
}

// List returns up to limit of the plans whose digests start so, the newest first.
func (d *Desk) List(ctx context.Context, digits string, limit int) ([]*Record, error) {
	rows, kept, err := d.read(ctx, digits, limit)
	if err != nil {
		return nil, err
	}
	records := make([]*Record, len(rows))
	for i, row := range rows {
		r := &Record{ID: idPrefix + row.Digest, Created: row.Created, revision: row.Revision}
		r.File = kept
		if kept == nil {
			r.File, err = d.Memory.parse(&row)
		}
		if err == nil {
			err = json.Unmarshal(row.Journal, &r.journal)
		}
		if err != nil {
			return nil, fmt.Errorf("the stored %s is damaged: %w", r.ID, err)
		}
		if keeper, ok := d.Executors[r.Plan.Kind].(Keeper); ok {
			r.File = &File{Plan: r.Plan}
			if r.Held, err = keeper.Kept(ctx, r.ID); err != nil {
				return nil, err
			}
		}
		if err := d.weigh(ctx, r); err != nil {
			return nil, err
		}
		records[i] = r
	}
	return records, nil
}

// weigh works out a plan's state. Decisions are verified again each time, so the
// journal alone can approve nothing, and a key that is revoked stops counting.
func (d *Desk) weigh(ctx context.Context, r *Record) error {
	keys, err := d.Keyring.Keys()
	if err != nil {
		return err
	}
	stored, err := d.Ledger.Get(ctx, r.journal.Decisions...)
	if err != nil {
		return err
	}
	var approvals []*Review
	for _, id := range r.journal.Decisions {
		if stored[id] == nil {
			continue
		}
		if a, _, err := judge(stored[id].Body, &r.Plan, keys.Admission); err == nil {
			r.Decisions = append(r.Decisions, *a)
			if a.Decision == statement.Approve {
				approvals = append(approvals, a)
			}
		}
	}
	r.Run, r.Obstacle = r.journal.Run, r.journal.Closed
	if r.Obstacle == nil && r.Plan.ID() != r.ID {
		r.Obstacle = Refusef("plan-changed", "the stored plan is not the one that has this id; run counterfoil doctor")
	}
	at := time.Now()
	if r.Run != nil {
		at = r.Run.Started
	}
	grant, err := tally(&r.Plan, approvals, max(r.Plan.Approvers, d.Approvers), at)
	shortfall, _ := errors.AsType[*Refusal](err)
	r.grant = grant
	switch {
	case r.Obstacle != nil && r.Obstacle.Code == "rejected":
		r.State = Rejected
	case r.Obstacle != nil:
		r.State = Superseded
	case r.Run != nil && r.Run.Finished:
		r.State = Finished
		r.Obstacle = Refusef("approval-used", "the plan has run, and an approval is used once; make a new plan")
	case r.Run != nil:
		r.State, r.Obstacle = Running, shortfall
	case shortfall == nil:
		r.State = Approved
	case shortfall.Code == "approval-expired":
		r.State, r.Obstacle = Expired, shortfall
	default:
		r.State, r.Obstacle = Pending, shortfall
	}
	return nil
}

// Admit puts a signed decision into the log, and returns the plan as it then is.
func (d *Desk) Admit(ctx context.Context, id string, signed []byte) (*Record, error) {
	for {
		r, err := d.Find(ctx, id)
		if err != nil {
			return nil, err
		}
		if err = d.admit(ctx, r, signed); err == nil {
			return d.Find(ctx, r.ID)
		} else if !errors.Is(err, ledger.ErrPlanMoved) {
			return nil, err
		}
	}
}

func (d *Desk) admit(ctx context.Context, r *Record, signed []byte) error {
	keys, err := d.Keyring.Keys()
	if err != nil {
		return err
	}
	a, result, err := judge(signed, &r.Plan, keys.Admission)
	switch {
	case err != nil || slices.Contains(r.journal.Decisions, a.ID):
		return err
	case r.Run != nil:
		return Refusef("approval-used", "the plan started at %s under the approvals that it had then, and no later decision changes that",
			r.Run.Started.Format(time.RFC3339))
	case r.State == Rejected || r.State == Superseded:
		return r.Obstacle
	case a.Decision == statement.Reject:
		r.journal.Closed = Refusef("rejected", "%s rejected the plan; to ask again, make a new one", a.By)
	}
	entry, err := ledger.NewEntry(result)
	if err != nil {
		return err
	}
	r.journal.Decisions = append(r.journal.Decisions, a.ID)
	return d.commit(ctx, r, ledger.PlanChange{Journal: Canonical(r.journal), Entries: []*ledger.Entry{entry}})
}

// Supersede ends a plan that has not started, because another has taken its place.
func (d *Desk) Supersede(ctx context.Context, id string, why *Refusal) error {
	for {
		r, err := d.Find(ctx, id)
		if err != nil || r.Run != nil || r.journal.Closed != nil {
			return err
		}
		r.journal.Closed = why
		if err = d.commit(ctx, r, ledger.PlanChange{Journal: Canonical(r.journal)}); !errors.Is(err, ledger.ErrPlanMoved) {
			return err
		}
	}
}

// commit makes a change on top of the revision that r was read at.
func (d *Desk) commit(ctx context.Context, r *Record, change ledger.PlanChange) error {
	keys, err := d.Keyring.Keys()
	if err != nil {
		return err
	}
	change.Digest = digest(r.ID)
	change.Revision = r.revision
	if err = d.Ledger.ChangePlan(ctx, keys, &change); err == nil {
		r.revision++
	}
	return err
}

// A Progress is how far one step has come.
type Progress struct {
	Number int
	// Status is empty for a step that has not been started.
	Status string
	// Outcome is nil until the step has ended.
	Outcome *receipt.Receipt
}

// Progress returns the state of each of a plan's steps.
func (d *Desk) Progress(ctx context.Context, r *Record) ([]Progress, error) {
	return d.ProgressOf(ctx, r, 1, len(r.Plan.Steps))
}

// ProgressOf is Progress that reads the outcomes of only the steps first to last.
func (d *Desk) ProgressOf(ctx context.Context, r *Record, first, last int) ([]Progress, error) {
	lines, err := d.Ledger.PlanSteps(ctx, digest(r.ID))
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, line := range lines {
		if line.Number >= first && line.Number <= last {
			ids = append(ids, line.Outcome)
		}
	}
	outcomes, err := d.Ledger.Get(ctx, ids...)
	if err != nil {
		return nil, err
	}
	progress := make([]Progress, len(r.Plan.Steps))
	for i := range progress {
		progress[i].Number = i + 1
	}
	for _, line := range lines {
		if line.Number < 1 || line.Number > len(progress) {
			continue
		}
		p := &progress[line.Number-1]
		p.Status = line.Status
		if outcomes[line.Outcome] != nil {
			if p.Outcome, err = outcomes[line.Outcome].Parse(); err != nil {
				return nil, err
			}
		}
	}
	return progress, nil
}
