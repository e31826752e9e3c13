package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// An Executor gives the steps of one kind of plan their meaning. From any of its
// methods, a [*Refusal] is an answer, and another error means "try again".
type Executor interface {
	// Describe says exactly what a step will do, from the file alone.
	Describe(f *File, step Step) ([]string, error)
	// Evaluate looks at the world again. It refuses if the step would now be
	// planned differently, and fails if it cannot be run here.
	Evaluate(ctx context.Context, f *File, step Step) error
	// Execute does a step. Again is set if an earlier attempt may have done some
	// of it. Nothing counts until the result is committed.
	Execute(ctx context.Context, f *File, step Step, again bool) (*Result, error)
}

// The statuses of a step. An executor can give others for success.
const (
	Started = "started"
	Failed  = "failed"
	Skipped = "skipped"
)

// A Result goes into the outcome of a step.
type Result struct {
	Status string
	// Refusal says why the status is Failed or Skipped.
	Refusal *Refusal
	// Settlement and Items are added to the outcome's header and items.
	Settlement statement.Settlement
	Items      []dbom.Item
	// Entries are committed with the outcome, before it.
	Entries []*ledger.Entry
	// Standing is a receipt that nothing may have replaced by then.
	Standing string
	// Pending gives the jobs that follow from the outcome.
	Pending func(outcome string) []jobs.Job
}

// Options narrow an execution.
type Options struct {
	// Steps must all be approved. None means all that are.
	Steps []int
	// DryRun stops after the checks.
	DryRun bool
	// Ended, if set, hears of each step as it ends.
	Ended func(Progress, *Refusal)
}

// Apply runs a plan's approved steps, or goes on with a run that was cut short,
// and returns the numbers of those steps. Any number of processes may call it.
func (s *Service) Apply(ctx context.Context, id string, options Options) (steps []int, err error) {
	r, err := s.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := s.Assess(ctx); err != nil {
		return nil, err
	}
	unlock, err := s.Ledger.Lock(ctx, "apply-"+digest(r.ID))
	if err != nil {
		return nil, err
	}
	defer unlock()
	err = s.change(ctx, r.ID, func(r *Record) (err error) {
		steps, err = s.apply(ctx, r, options)
		return err
	})
	return steps, err
}

func (s *Service) apply(ctx context.Context, r *Record, options Options) ([]int, error) {
	executor := s.Executors[r.Plan.Kind]
	if executor == nil {
		return nil, fmt.Errorf("this Counterfoil cannot run a plan of the kind %.40q; upgrade it", r.Plan.Kind)
	}
	if r.Obstacle != nil {
		return nil, r.Obstacle
	}
	wanted := options.Steps
	if r.Run != nil {
		wanted = r.Run.Steps
	}
	steps, err := r.permitted(wanted)
	if err != nil {
		return nil, err
	}
	if supervisor, ok := executor.(Supervisor); ok {
		if executor, err = supervisor.Begin(ctx, r); err != nil {
			return nil, err
		}
	}
	if r.Run == nil {
		if err := s.start(ctx, r, executor, steps, options.DryRun); err != nil {
			return nil, err
		}
	}
	if options.DryRun {
		return steps, nil
	}
	progress, err := s.Progress(ctx, r)
	if err != nil {
		return nil, err
	}
	for _, n := range steps {
		if status := progress[n-1].Status; status != "" && status != Started {
			continue
		}
		refusal, err := s.runStep(ctx, r, executor, progress, n)
		if err != nil {
			return nil, fmt.Errorf("step %d: %w; apply the plan again to go on from there", n, err)
		}
		if options.Ended != nil {
			options.Ended(progress[n-1], refusal)
		}
	}
	return steps, s.finish(ctx, r, executor, progress)
}

func (r *Record) permitted(wanted []int) ([]int, error) {
	if len(wanted) == 0 {
		if len(r.grant.steps) == 0 {
			return nil, Refusef("out-of-scope", "no step is within the scope of every approval")
		}
		return r.grant.steps, nil
	}
	wanted, err := r.Plan.scope(wanted)
	for _, n := range wanted {
		if _, ok := slices.BinarySearch(r.grant.steps, n); !ok {
			return nil, Refusef("out-of-scope", "step %d is outside the scope of an approval", n)
		}
	}
	return wanted, err
}

// start evaluates every step again, and then uses the approvals up.
func (s *Service) start(ctx context.Context, r *Record, executor Executor, steps []int, dryRun bool) error {
	for _, n := range steps {
		err := executor.Evaluate(ctx, r.File, r.Plan.Steps[n-1])
		if changed, ok := errors.AsType[*Refusal](err); ok {
			why := Refusef(changed.Code, "step %d is not what was approved: %s; make a new plan", n, changed.Detail)
			if dryRun {
				return why
			}
			return cmp.Or[error](s.close(ctx, r, why), why)
		}
		if err != nil {
			return err
		}
	}
	if dryRun {
		return nil
	}
	// Evaluating takes time, in which an approval can expire or a rejection be imported.
	h, err := historyOf(ctx, s.Ledger, r.ID)
	if err != nil {
		return err
	}
	now := time.Now().UTC()
	used, _ := h.run()
	if !r.InForce(now) || h.rejection() != nil || len(used) > 0 {
		return errMoved
	}
	r.Run = &Run{Started: now, Approvals: r.grant.approvals, Approvers: max(r.Plan.Approvers, s.Approvers), Steps: steps}
	r.journal.Run = r.Run
	return s.commit(ctx, r, update{Journal: Canonical(r.journal)})
}

func (s *Service) runStep(ctx context.Context, r *Record, executor Executor, progress []Progress, n int) (*Refusal, error) {
	step, state := r.Plan.Steps[n-1], &progress[n-1]
	result, err := s.attempt(ctx, r, executor, progress, n)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		result, err = &Result{Status: Failed, Refusal: refusal}, nil
	}
	if err != nil {
		return nil, err
	}
	err = s.conclude(ctx, r, state, result)
	if errors.Is(err, errReplaced) {
		result = &Result{Status: Failed, Refusal: Refusef("plan-changed", "%s was replaced while the step ran", step.Subject)}
		err = s.conclude(ctx, r, state, result)
	}
	return result.Refusal, err
}

func (s *Service) attempt(ctx context.Context, r *Record, executor Executor, progress []Progress, n int) (*Result, error) {
	step, again := r.Plan.Steps[n-1], progress[n-1].Status == Started
	for _, needed := range step.Needs {
		if before := progress[needed-1]; before.Outcome == nil || before.Unsuccessful() {
			return &Result{Status: Skipped, Refusal: Refusef("prerequisite-failed", "step %d has not succeeded", needed)}, nil
		}
	}
	if err := executor.Evaluate(ctx, r.File, step); err != nil {
		return nil, err
	}
	if err := s.commit(ctx, r, update{Step: &storedStep{Number: n, Status: Started}}); err != nil {
		return nil, err
	}
	return executor.Execute(ctx, r.File, step, again)
}

// conclude ends a step with its outcome.
func (s *Service) conclude(ctx context.Context, r *Record, state *Progress, result *Result) (err error) {
	var change update
	doc := r.outcome(state.Number, result)
	last := state.Number == slices.Max(r.Run.Steps)
	if last && state.Number < len(r.Plan.Steps) {
		doc.Items = append(doc.Items, endOfRun)
	}
	if _, supervised := s.Executors[r.Plan.Kind].(Supervisor); last && !supervised {
		r.Run.Finished = true
		change.Journal = Canonical(r.journal)
	}
	state.Status = result.Status
	state.Outcome, err = s.commitOutcome(ctx, r, change, state.Number, result, doc)
	return err
}

// endOfRun is the last item of a run's last outcome, if the run leaves out the plan's last
// step. The log then shows that the approvals have nothing left to allow.
var endOfRun = statement.Step{Action: "end-of-run", Params: []byte("{}")}.Item()

// commitOutcome seals an outcome and commits it with a change and all that the step made.
func (s *Service) commitOutcome(ctx context.Context, r *Record, change update, n int, result *Result, doc *dbom.Document) (*receipt.Receipt, error) {
	keys, err := s.Keyring.Keys()
	if err != nil {
		return nil, err
	}
	entry, err := keys.Seal(ctx, doc)
	if err != nil {
		return nil, err
	}
	sealed := entry.Receipt()
	change.Step = &storedStep{Number: n, Status: result.Status, Outcome: sealed.ID()}
	change.Entries = append(slices.Clip(result.Entries), entry)
	change.Standing = result.Standing
	if result.Pending != nil {
		change.Work.Pending = result.Pending(sealed.ID())
	}
	return sealed, s.commit(ctx, r, change)
}

// outcome gives the run's start as its own, since that is when the approvals had to hold.
func (r *Record) outcome(n int, result *Result) *dbom.Document {
	step := r.Plan.Steps[n-1]
	stated := statement.Outcome{
		Status: result.Status, Started: r.Run.Started, Plan: r.ID, Approvals: r.Run.Approvals, Step: &n, Hazards: step.Hazards, Settlement: result.Settlement,
		Approvers: max(r.Run.Approvers, r.Plan.Approvers),
	}
	if result.Refusal != nil {
		stated.Cause = result.Refusal.Code
	}
	done := statement.Step{Action: step.Action, Subject: step.Subject, Params: step.Params}
	return &dbom.Document{Header: stated.Header(r.Run.now()), Items: append([]dbom.Item{done.Item()}, result.Items...)}
}
