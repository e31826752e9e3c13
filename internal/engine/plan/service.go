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
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A Service keeps plans in a ledger, takes decisions on them and runs them.
type Service struct {
	Ledger  *ledger.Ledger
	Keyring *keyring.Keyring
	// Policy stands in for a Keyring that is nil. The service can then tell the states of
	// plans and compare them with the log, but has no text and changes nothing.
	Policy *trust.Policy
	// Executors are by the kind of plan.
	Executors map[string]Executor
	// Approvers is the fewest that any plan needs, whatever it asks for.
	Approvers int
	// Aliases give, for a name, the other names of the same person.
	Aliases map[string][]string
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

// journal is the part of a stored plan that changes. Where the log says more, the log counts.
type journal struct {
	// Closed is why the plan can never run.
	Closed *Refusal `json:"closed,omitzero"`
	// Run is set when the plan starts. From then on its approvals are used.
	Run *Run `json:"run,omitzero"`
}

// A Run is the one execution of a plan.
type Run struct {
	Started   time.Time `json:"started"`
	Approvals []string  `json:"approvals"`
	// Approvers is how many people had to approve.
	Approvers int   `json:"approvers,omitzero"`
	Steps     []int `json:"steps"`
	Finished  bool  `json:"finished"`
}

// A Record is a plan as the ledger has it.
type Record struct {
	*File
	ID      string
	Created time.Time
	State   string
	// Obstacle says why the plan cannot start now. It is nil if it is Approved.
	Obstacle *Refusal
	// Decisions are those that count today or, once it has started or ended, did then.
	Decisions []Review
	// Approvals are those among them that hold, one for each person, of the Needed.
	Approvals []*Review
	Needed    int
	Run       *Run

	journal  journal
	history  history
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

// policy returns the one for receipts that are judged on their own.
func (s *Service) policy() (*trust.Policy, error) {
	if s.Keyring == nil {
		admission := *s.Policy
		admission.RequireLog = false
		return &admission, nil
	}
	keys, err := s.Keyring.Keys()
	if err != nil {
		return nil, err
	}
	return keys.Admission, nil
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
		r, err := s.store(ctx, f)
		if err != nil {
			return nil, err
		}
		if r.journal.Closed != nil || r.State == Finished {
			continue
		}
		if len(r.Held) > 0 || len(f.Held) == 0 {
			return r, nil
		}
		// The request brings back text that was lost.
		r.Held = f.Held
		return r, s.Ledger.Write(ctx, func(tx db.Session) error { return s.putTexts(tx, digest(r.ID), f.Held, true) })
	}
}

func (s *Service) store(ctx context.Context, f *File) (*Record, error) {
	keys, err := s.Keyring.Keys()
	if err != nil {
		return nil, err
	}
	h, err := historyOf(ctx, s.Ledger, f.Plan.ID())
	if err != nil {
		return nil, err
	}
	if err := s.Ledger.Write(ctx, func(tx db.Session) error { return s.addPlan(tx, f, h, keys.Admission) }); err != nil {
		return nil, err
	}
	return s.Find(ctx, f.Plan.ID())
}

var (
	errUnknown = errors.New("there is no plan")
	errDamaged = errors.New("is damaged")
)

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
		return nil, s.explainUnknown(ctx, digits)
	case len(found) > 1:
		return nil, fmt.Errorf("%s starts the ids of several plans; give more digits", digits)
	}
	return found[0], nil
}

func (s *Service) explainUnknown(ctx context.Context, digits string) error {
	decisions, err := allDecisions(ctx, s.Ledger)
	if err != nil {
		return err
	}
	for id, h := range decisions {
		if !strings.HasPrefix(digest(id), digits) {
			continue
		}
		if h.rejection() != nil {
			return fmt.Errorf("%w %s stored here, and the log says that it was rejected", errUnknown, digits)
		}
		return fmt.Errorf("%w %s stored here, though the log has decisions on it; make the same request again to store it", errUnknown, digits)
	}
	return fmt.Errorf("%w %s; see counterfoil plans", errUnknown, digits)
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
		r := &Record{ID: idPrefix + row.Digest, Created: row.Created, revision: row.Revision}
		f := cached
		if f == nil {
			f, err = s.parse(&row)
		}
		if err := cmp.Or(err, json.Unmarshal(row.Journal, &r.journal)); err != nil {
			return nil, fmt.Errorf("the stored %s %w: %w; run counterfoil doctor --repair", r.ID, errDamaged, err)
		}
		r.File = &File{Plan: f.Plan}
		if r.Held, err = s.heldText(ctx, &row, f); err != nil {
			return nil, err
		}
		unstarted := r.journal.Run == nil
		if err := s.weigh(ctx, r); err != nil {
			return nil, err
		}
		// A run that began since the row was read must not be taken for one that the row lost.
		if unstarted && r.Run != nil && s.moved(ctx, r) {
			return s.List(ctx, digits, limit)
		}
		records[i] = r
	}
	return records, nil
}

func (s *Service) moved(ctx context.Context, r *Record) bool {
	rows, _ := readPlans(ctx, s.Ledger, digest(r.ID), 1, false) // In doubt, r stays as it is: finished.
	return len(rows) == 1 && rows[0].Revision != r.revision
}

// Admit puts a signed decision into the log, and returns the plan as it then is.
func (s *Service) Admit(ctx context.Context, id string, signed []byte) (*Record, error) {
	return s.AdmitWithReason(ctx, id, signed, nil)
}

// AdmitWithReason is Admit that also keeps the opening of the decision's reason, unless that is nil.
func (s *Service) AdmitWithReason(ctx context.Context, id string, signed []byte, reason *receipt.Opening) (*Record, error) {
	if err := s.change(ctx, id, func(r *Record) error { return s.admit(ctx, r, signed, reason) }); err != nil {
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

func (s *Service) admit(ctx context.Context, r *Record, signed []byte, reason *receipt.Opening) error {
	keys, err := s.Keyring.Keys()
	if err != nil {
		return err
	}
	a, result, err := judge(signed, &r.Plan, keys.Admission)
	if err != nil {
		return err
	}
	people, err := s.directory(ctx)
	if err != nil {
		return err
	}
	switch err := admissible(a, &r.Plan, people); {
	case err != nil || slices.ContainsFunc(r.history.decisions, func(d *loggedDecision) bool { return d.receipt.ID() == a.ID }):
		return err
	case r.State == Rejected || r.State == Superseded:
		return r.Obstacle
	case r.Run != nil:
		return Refusef("approval-used", "the plan started at %s under the approvals that it had then, and no later decision changes that",
			r.Run.Started.Format(time.RFC3339))
	case a.Decision == statement.Reject:
		r.journal.Closed = rejectedBy(a.By)
	}
	entry, err := ledger.NewEntry(result)
	if err != nil {
		return err
	}
	change := update{Journal: Canonical(r.journal), Entries: []*ledger.Entry{entry}}
	if reason != nil {
		note, err := s.sealReason(r, a.By, result.Receipt, reason)
		if err != nil {
			return err
		}
		change.Notes = []storedNote{note}
	}
	return s.commit(ctx, r, change)
}

// Supersede ends a plan that has not started, because another has taken its place.
func (s *Service) Supersede(ctx context.Context, id string, why *Refusal) error {
	err := s.change(ctx, id, func(r *Record) error {
		if r.Run != nil || r.journal.Closed != nil {
			return nil //nolint:nilerr // A plan that has ended needs no ending.
		}
		return s.close(ctx, r, why)
	})
	if errors.Is(err, errUnknown) {
		return nil // Only the log knows it, and a plan without its body cannot run.
	}
	return err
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

// Unsuccessful reports whether the step failed, or was skipped with its work left undone.
func (p Progress) Unsuccessful() bool {
	if p.Status == Skipped && p.Outcome != nil {
		return unsuccessful(p.Status, statement.ReadOutcome(p.Outcome.Header()).Cause)
	}
	return unsuccessful(p.Status, "")
}

// Unsuccessful reports whether any step was, when the plan was read.
func (r *Record) Unsuccessful() bool {
	steps, _ := r.history.run()
	return slices.ContainsFunc(steps, func(o *loggedOutcome) bool { return unsuccessful(o.Status, o.Cause) })
}

func unsuccessful(status, cause string) bool {
	return status == Failed || status == Skipped && cause != AlreadySettled
}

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
	h, err := historyOf(ctx, s.Ledger, r.ID)
	if err != nil {
		return nil, err
	}
	steps := h.withStarted(lines)
	var ids []string
	for _, line := range steps {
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
	for _, line := range steps {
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
