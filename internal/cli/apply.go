package cli

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/action"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
)

func applyCommand(e *env) *cobra.Command {
	var options plan.Options
	var approvals []string
	var showOutput bool
	cmd := &cobra.Command{
		Use:   "apply PLAN",
		Short: "Run the approved steps of a plan, once",
		Long: `Checks the approvals, evaluates the plan again, and runs its approved steps. Each
ends in a signed outcome. If it is cut short, apply the plan again to go on. A run
that has been settled since the plan was made is skipped.

Exit status: 0 if every step succeeded or was settled already, 1 if the plan is refused,
a step failed or a rights plan leaves anything uncontained, 2 if it could not go on.`,
		Args: takes(1, 1, "the id of one plan"),
		RunE: e.action(func(ctx context.Context, args []string) error {
			var debug io.Writer
			if showOutput {
				debug = e.stderr
			}
			service, err := e.app.Plans(ctx, debug)
			if err != nil {
				return err
			}
			for _, path := range approvals {
				signed, err := os.ReadFile(path)
				if err != nil {
					return e.refused(err)
				}
				if _, err := service.Admit(ctx, args[0], signed); err != nil {
					return e.refused(err)
				}
			}
			return e.refused(apply(ctx, e, service, args[0], options))
		}),
	}
	cmd.Flags().IntSliceVar(&options.Steps, "step", nil, "run only the steps with these `numbers`; the others then need a new plan")
	cmd.Flags().StringArrayVar(&approvals, "approval", nil, "first enter the decision in a `file` that was signed elsewhere")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "make every check, and execute nothing")
	cmd.Flags().BoolVar(&showOutput, "show-output", false, "show what a replayed agent or a job prints, which can hold content")
	packFlag(cmd.Flags())
	cmd.MarkFlagsMutuallyExclusive("dry-run", "approval")
	return cmd
}

func apply(ctx context.Context, e *env, service *plan.Service, id string, options plan.Options) error {
	r, err := service.Find(ctx, id)
	if err != nil {
		return err
	}
	// A run that was cut short after its last step has not told DataHub yet.
	if r.State == plan.Finished && !options.DryRun {
		if _, err := e.app.CatchUp(ctx); err != nil {
			return err
		}
	}
	options.Ended = func(progress plan.Progress, refusal *plan.Refusal) {
		step := newStepJSON(&r.Plan, progress)
		if !e.json {
			e.printf("step %d, %s %s: %s", step.Step, safe(step.Action), subjectName(step.Subject), step.result())
		}
		if refusal != nil {
			e.notef("Step %d: %s", step.Step, safe(refusal.Error()))
		}
	}
	steps, err := service.Apply(ctx, r.ID, options)
	if errors.Is(err, action.ErrAgentApplies) {
		e.notef("The plan is approved, and there is nothing to apply: the agent makes the call when it next asks.")
		return e.printPlan(r, nil)
	}
	if err != nil {
		return err
	}
	if left := len(r.Plan.Steps) - len(steps); left > 0 {
		e.notef("Left out %s that the approvals or --step do not cover.", count(left, "step"))
	}
	if options.DryRun {
		e.notef("Dry run: %s would run, and nothing was executed.", count(len(steps), "step"))
		return e.printPlan(r, nil)
	}
	return concludePlan(ctx, e, service, r.ID)
}

// subjectName shortens a receipt's id, or the URN of an asset.
func subjectName(subject string) string {
	if urn.Valid(subject) {
		return safe(gate.Name(subject))
	}
	return shortID(subject)
}

// concludePlan tells DataHub of the outcomes, and returns the exit status.
func concludePlan(ctx context.Context, e *env, service *plan.Service, id string) error {
	pending, err := e.app.CatchUp(ctx)
	if err != nil {
		return err
	}
	for _, cause := range pending {
		e.notef("Still pending, and left to counterfoil serve or the next apply: %s", safe(cause))
	}
	r, err := service.Find(ctx, id)
	if err != nil {
		return err
	}
	if e.json {
		progress, err := service.Progress(ctx, r)
		if err != nil {
			return err
		}
		if err := e.printPlan(r, progress); err != nil {
			return err
		}
	}
	if r.Plan.Kind == rights.Kind {
		return concludeRights(ctx, e, service, r)
	}
	if r.Unsuccessful() {
		return answerNo
	}
	return nil
}
