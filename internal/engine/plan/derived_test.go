package plan_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/derivedtest"
)

func (o *office) find(r *plan.Record) *plan.Record {
	o.Helper()
	found, err := o.Find(o.Context(), r.ID)
	o.check(err)
	return found
}

// ended returns a plan that was rejected after an approval, and one that ran in part.
func (o *office) ended() (rejected, used *plan.Record) {
	rejected, used = o.propose(1, steps("a")), o.propose(1, steps("b", "c"))
	o.approve(rejected, "ops")
	o.check(o.decideAt(rejected, "risk", plan.Terms{Reject: true}, time.Now()))
	o.approve(used, "ops")
	o.check(o.apply(used, 1))
	return rejected, used
}

func TestEditedRowsLiftNoRejectionAndFreeNoApproval(t *testing.T) {
	eachOffice(t, func(o *office) {
		rejected, used := o.ended()
		run := o.find(used).Run
		widened := plan.Canonical(map[string]any{"run": plan.Run{Started: run.Started, Approvals: run.Approvals, Steps: []int{1, 2}}})
		require.Empty(o, derivedtest.Differences(o, o.Derived()))
		for _, edit := range []string{
			`UPDATE plans SET journal = '` + string(widened) + `'`,
			`UPDATE plans SET journal = '{}'`,
			`DELETE FROM plan_steps`,
			`UPDATE plan_steps SET status = 'started', outcome = ''`,
		} {
			derivedtest.Edit(o, o.home, edit)
			o.refused("rejected", o.decideAt(rejected, "risk", plan.Terms{}, time.Now()))
			o.refused("rejected", o.apply(rejected))
			o.refused("approval-used", o.apply(used))
			o.executed("b")
			require.NotEmpty(o, derivedtest.Differences(o, o.Derived()), edit)
			derivedtest.Repair(o, o.Derived())
		}
		for _, edit := range []string{`DELETE FROM plans`, `UPDATE plans SET journal = 'x'`, `UPDATE plan_texts SET sealed = 'x'`} {
			derivedtest.Edit(o, o.home, edit)
			require.NotEmpty(o, derivedtest.Differences(o, o.Derived()), edit)
			derivedtest.Repair(o, o.Derived())
			require.Equal(o, []string{plan.Rejected, plan.Finished}, []string{o.find(rejected).State, o.find(used).State})
		}
		for _, edit := range []string{`DELETE FROM plan_bodies`, `UPDATE plan_bodies SET body = 'x'`} {
			derivedtest.Edit(o, o.home, edit)
			require.NotEmpty(o, derivedtest.Differences(o, o.Derived()), edit)
			derivedtest.Repair(o, o.Derived())
			require.NotEqual(o, rejected.ID, o.propose(1, steps("a")).ID)
			o.refused("rejected", o.apply(rejected))
		}
	})
}

func TestAnEndingThatTheLogLacksIsRepaired(t *testing.T) {
	eachOffice(t, func(o *office) {
		r := o.propose(1, steps("a"))
		o.approve(r, "ops")
		for _, journal := range []string{`{"closed":{"code":"rejected"}}`, `{"run":{"finished":true}}`} {
			derivedtest.Edit(o, o.home, `UPDATE plans SET journal = '`+journal+`'`)
			require.NotEmpty(o, derivedtest.Differences(o, o.Derived()), journal)
			derivedtest.Repair(o, o.Derived())
			require.Equal(o, plan.Approved, o.find(r).State)
		}
	})
}

func TestARunThatWasCutShortIsNoDifference(t *testing.T) {
	eachOffice(t, func(o *office) {
		r := o.propose(1, steps("a", "b"))
		o.approve(r, "ops")
		o.script.execute = map[string]error{"b": errors.New("the disk is full")}
		require.Error(o, o.apply(r))
		require.Empty(o, derivedtest.Differences(o, o.Derived()))
	})
}

func TestImportedDecisionsAndRunsCount(t *testing.T) {
	eachOffice(t, func(o *office) {
		rejected, used := o.ended()
		approved := o.propose(1, steps("d"))
		o.approve(approved, "ops")
		o.home = derivedtest.Imported(o, o.home)
		o.Service = o.newService()
		require.ErrorContains(o, o.apply(rejected), "was rejected")

		o.refused("no-approval", o.apply(o.propose(1, steps("a"))))
		o.refused("no-approval", o.apply(o.propose(1, steps("b", "c"))))
		o.refused("rejected", o.apply(rejected))
		o.refused("approval-used", o.apply(used))
		require.Equal(o, plan.Approved, o.propose(1, steps("d")).State)
		require.Empty(o, derivedtest.Differences(o, o.Derived()))
		o.executed("b")
	})
}

// A hook is an executor that calls a function while it evaluates.
type hook struct {
	*script
	evaluating func()
}

func (h hook) Evaluate(context.Context, *plan.File, plan.Step) error {
	h.evaluating()
	return nil
}

func TestARejectionThatArrivesDuringTheEvaluationStopsTheRun(t *testing.T) {
	eachOffice(t, func(o *office) {
		r := o.propose(1, steps("a"))
		o.approve(r, "ops")
		o.Executors["test"] = hook{o.script, func() { o.enterDecision(r, "risk", plan.Terms{Reject: true}) }}
		o.refused("rejected", o.apply(r))
		o.executed()
	})
}

func TestAPlansLockBlocksNoOther(t *testing.T) {
	eachOffice(t, func(o *office) {
		long, other := o.propose(1, steps("long")), o.propose(1, steps("a"))
		for n := 0; other.ID[:13] != long.ID[:13]; n++ {
			other = o.propose(1, steps(fmt.Sprint(n)))
		}
		o.approve(long, "ops")
		o.approve(other, "ops")
		second := o.newService()
		o.Executors["test"] = hook{o.script, sync.OnceFunc(func() {
			ctx, cancel := context.WithTimeout(o.Context(), 20*time.Second)
			defer cancel()
			_, err := second.Apply(ctx, other.ID, plan.Options{})
			o.check(err)
		})}
		o.check(o.apply(long))
		o.executed(other.Plan.Steps[0].Subject, "long")
	})
}

func TestEndedPlansKeepTheirNames(t *testing.T) {
	eachOffice(t, func(o *office) {
		rejected, used := o.ended()
		o.home.OK(o, "key", "rotate", "ops", "--grace", "0s")
		o.home.OK(o, "key", "revoke", "risk")
		o.Service = o.newService()
		var names []string
		for _, d := range append(o.find(rejected).Decisions, o.find(used).Decisions...) {
			names = append(names, d.Decision+" "+d.By)
		}
		require.Equal(o, []string{"approve ops", "reject risk", "approve ops"}, names)
	})
}

func TestReceiptsSayHowManyWereNeededAndWhoAsked(t *testing.T) {
	eachOffice(t, func(o *office) {
		r, err := o.Propose(o.Context(), &plan.File{Plan: plan.Plan{Kind: "test", Requester: "r", Authenticated: "account:ci", Steps: steps("a")}}, false)
		o.check(err)
		o.approve(r, "ops")
		o.approve(r, "risk")
		o.Approvers = 2
		o.check(o.apply(r))
		progress, err := o.Progress(o.Context(), r)
		o.check(err)
		approval := o.find(r).Decisions[0]
		require.Equal(o, []any{1, "account:ci", 2}, []any{approval.Approvers, approval.RequesterAuthenticated, statement.ReadOutcome(progress[0].Outcome.Header()).Approvers})
	})
}

func TestEveryNameOfAPersonIsCompared(t *testing.T) {
	eachOffice(t, func(o *office) {
		o.Aliases = map[string][]string{"Olive Park": {"ops", "opark-gh"}}
		request := func(requester string, approvers int) *plan.Record {
			r, err := o.Propose(o.Context(), &plan.File{Plan: plan.Plan{Kind: "test", Requester: requester, Approvers: approvers, Steps: steps("a")}}, false)
			o.check(err)
			return r
		}
		for _, name := range []string{"ops@acme.test", " OPS+ci@acme.test", `ACME\ops`, "@ops", "opark-gh", "olive park"} {
			o.refused("self-approval", o.decideAt(request(name, 1), "ops", plan.Terms{}, time.Now()))
		}
		o.approve(request("devops@acme.test", 1), "ops")
		other, err := o.Person(o.Context(), "pat@other.test")
		require.NoError(o, err)
		require.False(o, other.Requested(request("pat@acme.test", 1)))

		r := request("someone", 2)
		o.approve(r, "ops")
		o.approve(r, "risk")
		o.Aliases["risk"] = []string{"opark-gh"}
		o.refused("too-few-approvers", o.apply(r))

		imported := request("ops@acme.test", 1)
		o.enterDecision(imported, "ops", plan.Terms{})
		o.refused("no-approval", o.apply(imported))
	})
}
