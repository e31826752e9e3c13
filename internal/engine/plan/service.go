package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A Service keeps plans in a ledger, takes decisions on them and runs them.
type Service struct {
	Ledger  *ledger.Ledger
	Keyring *keyring.Keyring
	// Executors are by the kind of plan.
	Executors map[string]Executor
	// Approvers is the fewest that any plan needs, whatever it asks for.
	Approvers int
	// Assess takes the changes that have come into the campaigns. It is called before a
	// plan is evaluated again, which must see them.
	Assess func(context.Context) error
	// Cache, if set, keeps large plans parsed, by digest. Their files must not be changed.
	Cache *lru.Cache[string, *File]
}

// A TextStore is an executor that stores its plans' held text itself.
type TextStore interface {
	// Kept returns a plan's held text, or nil if that has expired.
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
	// Run is set when the plan starts. From then on its approvals are used.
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

// Decision returns the one with an id, or the zero Review if the policy does not accept it.
func (r *Record) Decision(id string) Review {
	if i := slices.IndexFunc(r.Decisions, func(d Review) bool { return d.ID == id }); i >= 0 {
		return r.Decisions[i]
	}
	return Review{}
}

func digest(id string) string { return strings.TrimPrefix(id, idPrefix) }

// Propose stores a plan. If the same request is still open, it returns that one.
// A dry run stores nothing, and gives the plan no state.
func (s *Service) Propose(ctx context.Context, f *File, dryRun bool) (*Record, error) {
	f.Plan.Version, f.Plan.Approvers = version, max(f.Plan.Approvers, s.Approvers, 1)
	if err := f.Plan.validate(); err != nil {
		return nil, fmt.Errorf("the plan cannot be used: %w", err)
	}
	f.Plan.Serial = 1
	if dryRun {
		return &Record{File: f, ID: f.Plan.ID()}, nil
	}
	for ; ; f.Plan.Serial++ {
		row := storedPlan{Digest: digest(f.Plan.ID()), Created: time.Now(), Body: Canonical(f), Journal: []byte("{}")}
		if err := addPlan(ctx, s.Ledger, &row); err != nil {
			return nil, err
		}
		r, err := s.Find(ctx, row.Digest)
		if err != nil || r.journal.Closed == nil && r.State != Finished {
			return r, err
		}
	}
}

// Find returns the plan with an id, which may be shortened.
func (s *Service) Find(ctx context.Context, id string) (*Record, error) {
	digits, err := hashid.Parse(id, "plan")
	if err != nil {
		return nil, err
	}
	found, err := s.List(ctx, digits, 2)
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
func (s *Service) List(ctx context.Context, digits string, limit int) ([]*Record, error) {
	cached := s.cached(digits)
	rows, err := readPlans(ctx, s.Ledger, digits, limit, cached == nil)
	if err != nil {
		return nil, err
	}
	records := make([]*Record, len(rows))
	for i, row := range rows {
		r := &Record{File: cached, ID: idPrefix + row.Digest, Created: row.Created, revision: row.Revision}
		if cached == nil {
			r.File, err = s.parse(&row)
		}
		if err := cmp.Or(err, json.Unmarshal(row.Journal, &r.journal)); err != nil {
			return nil, fmt.Errorf("the stored %s is damaged: %w", r.ID, err)
		}
		if store, ok := s.Executors[r.Plan.Kind].(TextStore); ok {
			r.File = &File{Plan: r.Plan}
			if r.Held, err = store.Kept(ctx, r.ID); err != nil {
				return nil, err
			}
		}
		if err := s.weigh(ctx, r); err != nil {
			return nil, err
		}
		records[i] = r
	}
	return records, nil
}

// weigh works out a plan's state. Decisions are verified again each time, so the
// journal alone can approve nothing, and a key that is revoked stops counting.
func (s *Service) weigh(ctx context.Context, r *Record) error {
	keys, err := s.Keyring.Keys()
	if err != nil {
		return err
	}
	stored, err := s.Ledger.Get(ctx, r.journal.Decisions...)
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
	grant, err := tally(&r.Plan, approvals, max(r.Plan.Approvers, s.Approvers), at)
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
func (s *Service) Admit(ctx context.Context, id string, signed []byte) (*Record, error) {
	if err := s.change(ctx, id, func(r *Record) error { return s.admit(ctx, r, signed) }); err != nil {
		return nil, err
	}
	return s.Find(ctx, id)
}

// change calls do with a plan as it is now, and again if another process changed it first.
func (s *Service) change(ctx context.Context, id string, do func(*Record) error) error {
	for {
		r, err := s.Find(ctx, id)
		if err != nil {
			return err
		}
		if err := do(r); !errors.Is(err, errMoved) {
			return err
		}
	}
}

func (s *Service) admit(ctx context.Context, r *Record, signed []byte) error {
	keys, err := s.Keyring.Keys()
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
	return s.commit(ctx, r, update{Journal: Canonical(r.journal), Entries: []*ledger.Entry{entry}})
}

// Supersede ends a plan that has not started, because another has taken its place.
func (s *Service) Supersede(ctx context.Context, id string, why *Refusal) error {
	return s.change(ctx, id, func(r *Record) error {
		if r.Run != nil || r.journal.Closed != nil {
			return nil
		}
		return s.close(ctx, r, why)
	})
}

func (s *Service) close(ctx context.Context, r *Record, why *Refusal) error {
	r.journal.Closed = why
	return s.commit(ctx, r, update{Journal: Canonical(r.journal)})
}

// commit makes a change on top of the revision that r was read at.
func (s *Service) commit(ctx context.Context, r *Record, change update) error {
	keys, err := s.Keyring.Keys()
	if err != nil {
		return err
	}
	change.Digest = digest(r.ID)
	change.Revision = r.revision
	if err := changePlan(ctx, s.Ledger, keys, &change); err != nil {
		return err
	}
	r.revision++
	return nil
}

// A Progress is how far one step has come.
type Progress struct {
	Number int
	// Status is empty for a step that has not been started.
	Status string
	// Outcome is nil until the step has ended.
	Outcome *receipt.Receipt
}

// Unsuccessful reports whether the step failed or was skipped.
func (p Progress) Unsuccessful() bool { return p.Status == Failed || p.Status == Skipped }

// Progress returns the state of each of a plan's steps.
func (s *Service) Progress(ctx context.Context, r *Record) ([]Progress, error) {
	return s.ProgressOf(ctx, r, 1, len(r.Plan.Steps))
}

// ProgressOf is Progress that reads the outcomes of only the steps first to last.
func (s *Service) ProgressOf(ctx context.Context, r *Record, first, last int) ([]Progress, error) {
	lines, err := readSteps(ctx, s.Ledger, digest(r.ID))
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, line := range lines {
		if line.Number >= first && line.Number <= last {
			ids = append(ids, line.Outcome)
		}
	}
	outcomes, err := s.Ledger.Get(ctx, ids...)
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

// Describe says what a step will do, given the executors by kind.
func Describe(executors map[string]Executor, f *File, step Step) ([]string, error) {
	if executors[f.Plan.Kind] == nil {
		return nil, fmt.Errorf("this Counterfoil does not know plans of the kind %.40q; upgrade it", f.Plan.Kind)
	}
	return executors[f.Plan.Kind].Describe(f, step)
}
