package plan_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
)

// An overtaken script has another process change the plan while a step first runs.
type overtaken struct{ *office }

func (o overtaken) Describe(f *plan.File, step plan.Step) ([]string, error) {
	return o.script.Describe(f, step)
}

func (o overtaken) Evaluate(context.Context, *plan.File, plan.Step) error { return nil }

func (o overtaken) Execute(ctx context.Context, f *plan.File, step plan.Step, again bool) (*plan.Result, error) {
	if !again {
		_, err := o.home.SQL(o.T).Exec(`UPDATE plans SET revision = revision + 1`)
		o.check(err)
	}
	return o.script.Execute(ctx, f, step, again)
}

// Without the lock, the revision still stops whoever comes second.
func TestAChangeOnAnOldRevisionIsRefused(t *testing.T) {
	eachOffice(t, func(o *office) {
		o.Executors["test"] = overtaken{o}
		r := o.propose(1, steps("a"))
		o.approve(r, "ops")
		require.NoError(o, o.apply(r))
		require.Equal(o, []string{"a", "a", "(again)"}, o.script.executed, "the first result must not be recorded")
	})
}
