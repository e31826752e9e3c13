package recovery

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// Batches is true of every step but a replay.
func (x *Executor) Batches(step plan.Step) bool { return step.Action != actionReplay }

// Results evaluates acceptances and links, and states what each would settle.
func (x *Executor) Results(ctx context.Context, f *plan.File, steps []plan.Step) ([]*plan.Result, error) {
	all := make([]params, len(steps))
	var accepted, linked []string
	for i, step := range steps {
		p, err := paramsOf(step)
		if err != nil {
			return nil, err
		}
		all[i] = p
		if step.Action == actionLink {
			linked = append(linked, step.Subject, p.Successor)
		} else {
			accepted = append(accepted, step.Subject)
		}
	}
	runs, err := x.findToSettle(ctx, accepted, linked)
	if err != nil {
		return nil, err
	}
	results := make([]*plan.Result, len(steps))
	for i, step := range steps {
		result, err := x.settle(ctx, f, step, all[i], runs)
		if refusal, ok := errors.AsType[*plan.Refusal](err); ok {
			result, err = plan.Refused(refusal), nil
		}
		if err != nil {
			return nil, err
		}
		results[i] = x.published(result)
	}
	return results, nil
}

// findToSettle returns runs by their whole ids. An acceptance looks only at the findings, so
// its run comes without its receipt where the stored ones tell all.
func (x *Executor) findToSettle(ctx context.Context, accepted, linked []string) (map[string]*run, error) {
	held, err := impact.StoredQuarantines(ctx, x.Sealer.Ledger, accepted)
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(slices.Clone(accepted), func(id string) bool { return held[id] != nil })
	runs, err := x.findAll(ctx, append(others, linked...))
	if err != nil {
		return nil, err
	}
	for id, standing := range held {
		if runs[id] == nil {
			runs[id] = &run{Record: &ledger.Record{ID: id}, standing: standing}
		}
	}
	return runs, nil
}

func (x *Executor) settle(ctx context.Context, f *plan.File, step plan.Step, p params, runs map[string]*run) (*plan.Result, error) {
	old := runs[step.Subject]
	if err := x.checkFindings(ctx, step, p, old); err != nil {
		return nil, err
	}
	if step.Action == actionAccept {
		return accept(f, step.Subject, p)
	}
	if err := old.canSucceed(runs[p.Successor]); err != nil {
		return nil, err
	}
	return supersede(step.Subject, p.Successor, p.Comparison), nil
}

// checkFindings refuses a step that has nothing left to settle, or would settle more than
// the approver was shown.
func (x *Executor) checkFindings(ctx context.Context, step plan.Step, p params, old *run) error {
	unplanned := func(campaign string) bool { return !slices.Contains(p.Campaigns, campaign) }
	now := old.quarantinedBy()
	if step.Action == actionAccept {
		// An acceptance settles only the findings that it names.
		now = slices.DeleteFunc(now, unplanned)
	}
	if slices.ContainsFunc(now, unplanned) {
		return plan.Refusef("plan-changed", "the findings about %s have changed, and it is now %s", old.ID, old.standing.State)
	}
	if state := old.stateIn(now); p.State != "" && state.Outranks(p.State) {
		return plan.Refusef(plan.FindingWorsened, "%s was %s when the plan was made, and is now %s; it stays in quarantine", old.ID, p.State, state)
	}
	if len(now) > 0 {
		return nil
	}
	amendments, err := x.Sealer.Ledger.AmendedBy(ctx, old.ID)
	if err != nil {
		return err
	}
	if by := amendments[old.ID]; len(by) > 0 {
		return plan.Refusef(plan.RunAmended, "%s has been amended by %s, which needs a plan of its own if it is in quarantine", old.ID, by[0])
	}
	return plan.Refusef(plan.AlreadySettled, "the finding about %s has been settled since the plan was made", old.ID)
}

// Evaluate refuses a replay that would not be planned the same way now.
func (x *Executor) Evaluate(ctx context.Context, f *plan.File, step plan.Step) error {
	p, err := replayParamsOf(step)
	if err != nil {
		return err
	}
	old, err := x.find(ctx, step.Subject)
	if err != nil {
		return err
	}
	if err := x.checkFindings(ctx, step, p, old); err != nil {
		return err
	}
	return x.evaluateReplay(ctx, f, step, old, p.Replay)
}

// Execute does a replay.
func (x *Executor) Execute(ctx context.Context, f *plan.File, step plan.Step, again bool) (*plan.Result, error) {
	p, err := replayParamsOf(step)
	if err != nil {
		return nil, err
	}
	result, err := x.replay(ctx, f, step, p.Replay, again)
	if err != nil {
		return nil, err
	}
	return x.published(result), nil
}

func replayParamsOf(step plan.Step) (params, error) {
	if step.Action != actionReplay {
		return params{}, errors.New("only a replay can wait for another step; make the plan with counterfoil recover")
	}
	return paramsOf(step)
}

// published adds the jobs that tell DataHub of a step's success.
func (x *Executor) published(result *plan.Result) *plan.Result {
	if !x.Publish || result.Refusal != nil {
		return result
	}
	result.Pending = func(outcome string) (batch []jobs.Job) {
		for _, id := range []string{result.Settlement.Successor, outcome} {
			if id != "" {
				batch = append(batch, jobs.Job{Kind: jobs.Publish, Name: id, Due: time.Now()})
			}
		}
		return batch
	}
	return result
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
