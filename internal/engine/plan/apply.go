package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/ordered"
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

// A refusal with one of these codes skips its step, and leaves the rest of the plan good.
const (
	// AlreadySettled means that what the step was for has come about in another way.
	AlreadySettled = "already-settled"
	// RunAmended means that another receipt has taken the place of the step's subject.
	RunAmended = "run-amended"
	// FindingWorsened means that the step would let more stand than it did when it was planned.
	FindingWorsened = "finding-worsened"
)

func (r *Refusal) skips() bool {
	return r.Code == AlreadySettled || r.Code == RunAmended || r.Code == FindingWorsened
}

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

// Refused returns the result of a step that an executor has refused.
func Refused(why *Refusal) *Result {
	if why.skips() {
		return &Result{Status: Skipped, Refusal: why}
	}
	return &Result{Status: Failed, Refusal: why}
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
	left := slices.DeleteFunc(slices.Clone(steps), func(n int) bool { return progress[n-1].Status != "" && progress[n-1].Status != Started })
	ended := func(results ...*Result) {
		for i, result := range results {
			if options.Ended != nil {
				options.Ended(progress[left[i]-1], result.Refusal)
			}
		}
		left = left[len(results):]
	}
	for len(left) > 0 {
		if err := s.runNext(ctx, r, executor, progress, left, ended); err != nil {
			return nil, fmt.Errorf("step %d: %w; apply the plan again to go on from there", left[0], err)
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

// outdated evaluates every step again, and says why the plan must not run, or returns nil.
func outdated(ctx context.Context, r *Record, executor Executor, steps []int) (*Refusal, error) {
	var skipped []*Refusal
	for left := steps; len(left) > 0; {
		refusals, err := evaluateNext(ctx, r, executor, left)
		if err != nil {
			return nil, err
		}
		for i, changed := range refusals {
			switch {
			case changed == nil:
			case changed.skips():
				skipped = append(skipped, changed)
			default:
				return Refusef(changed.Code, "step %d is not what was approved: %s; make a new plan", left[i], changed.Detail), nil
			}
		}
		left = left[len(refusals):]
	}
	if len(skipped) == len(steps) {
		return Refusef("plan-changed", "every step would be skipped: %s", skipped[0].Detail), nil
	}
	return nil, nil
}

// start uses the approvals up, unless the plan is out of date.
func (s *Service) start(ctx context.Context, r *Record, executor Executor, steps []int, dryRun bool) error {
	why, err := outdated(ctx, r, executor, steps)
	switch {
	case err != nil:
		return err
	case why != nil && dryRun:
		return why
	case why != nil:
		return cmp.Or[error](s.close(ctx, r, why), why)
	case dryRun:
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

func (s *Service) runStep(ctx context.Context, r *Record, executor Executor, progress []Progress, n int) (*Result, error) {
	result, err := s.attempt(ctx, r, executor, progress, n)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		result, err = Refused(refusal), nil
	}
	if err != nil {
		return nil, err
	}
	err = s.conclude(ctx, r, progress, n, result)
	if errors.Is(err, errReplaced) {
		result = Refused(Refusef("plan-changed", "%s was replaced while the step ran", r.Plan.Steps[n-1].Subject))
		err = s.conclude(ctx, r, progress, n, result)
	}
	return result, err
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
	if err := s.commit(ctx, r, update{Steps: []storedStep{{Number: n, Status: Started}}}); err != nil {
		return nil, err
	}
	return executor.Execute(ctx, r.File, step, again)
}

// conclude ends a step with its outcome.
func (s *Service) conclude(ctx context.Context, r *Record, progress []Progress, n int, result *Result) error {
	c, err := s.sealSteps(ctx, r, []int{n}, []*Result{result})
	if err != nil {
		return err
	}
	return s.commitSteps(ctx, r, progress, c)
}

// A conclusion is the results of some steps with their outcomes, which count for nothing
// until they are committed.
type conclusion struct {
	steps    []int
	results  []*Result
	outcomes []*receipt.Receipt
	change   update
	// last says that the run has no later step.
	last   bool
	sealed time.Time
}

func (s *Service) sealSteps(ctx context.Context, r *Record, steps []int, results []*Result) (c *conclusion, err error) {
	endings := make([]ending, len(steps))
	for i, n := range steps {
		endings[i] = ending{n, results[i], r.outcome(n, results[i])}
	}
	final := endings[len(endings)-1]
	c = &conclusion{steps: steps, results: results, last: final.step == slices.Max(r.Run.Steps)}
	if c.last && final.step < len(r.Plan.Steps) {
		final.doc.Items = append(final.doc.Items, endOfRun)
	}
	c.outcomes, err = s.sealOutcomes(ctx, &c.change, endings...)
	if err != nil {
		return nil, err
	}
	c.sealed = time.Now()
	return c, nil
}

// commitSteps ends all of a conclusion's steps, or none.
func (s *Service) commitSteps(ctx context.Context, r *Record, progress []Progress, c *conclusion) error {
	if _, supervised := s.Executors[r.Plan.Kind].(Supervisor); c.last && !supervised {
		r.Run.Finished = true
		c.change.Journal = Canonical(r.journal)
	}
	if err := s.commit(ctx, r, c.change); err != nil {
		r.Run.Finished = false
		return err
	}
	for i, n := range c.steps {
		progress[n-1] = Progress{Number: n, Status: c.results[i].Status, Outcome: c.outcomes[i]}
	}
	return nil
}

// endOfRun is the last item of a run's last outcome, if the run leaves out the plan's last
// step. The log then shows that the approvals have nothing left to allow.
var endOfRun = statement.Step{Action: "end-of-run", Params: []byte("{}")}.Item()

// An ending is a step's result, with the outcome that states it.
type ending struct {
	step   int
	result *Result
	doc    *dbom.Document
}

// sealOutcomes seals outcomes on every core, and adds them to a change with all that their
// steps made.
func (s *Service) sealOutcomes(ctx context.Context, change *update, endings ...ending) (outcomes []*receipt.Receipt, err error) {
	keys, err := s.Keyring.Keys()
	if err != nil {
		return nil, err
	}
	type sealed struct {
		ending
		entry *ledger.Entry
		err   error
	}
	sealing := ordered.New(func(e ending) sealed {
		entry, err := keys.Seal(ctx, e.doc)
		return sealed{e, entry, err}
	}, func(e sealed) error {
		if e.err != nil {
			return e.err
		}
		outcomes = append(outcomes, e.entry.Receipt())
		change.add(e.step, e.result, e.entry)
		return nil
	})
	for _, e := range endings {
		if err := sealing.Add(e, 0); err != nil {
			return nil, err
		}
	}
	if err := sealing.Flush(); err != nil {
		return nil, err
	}
	// Steps can share a successor, and one statement cannot write its job twice.
	slices.SortFunc(change.Work.Pending, func(a, b jobs.Job) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	change.Work.Pending = slices.CompactFunc(change.Work.Pending, func(a, b jobs.Job) bool { return a.Kind == b.Kind && a.Name == b.Name })
	return outcomes, nil
}

func (c *update) add(step int, result *Result, outcome *ledger.Entry) {
	id := outcome.Receipt().ID()
	c.Steps = append(c.Steps, storedStep{Number: step, Status: result.Status, Outcome: id})
	c.Entries = append(append(c.Entries, result.Entries...), outcome)
	if result.Standing != "" {
		c.Standing = append(c.Standing, result.Standing)
	}
	if result.Pending != nil {
		c.Work.Pending = append(c.Work.Pending, result.Pending(id)...)
	}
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
