package plan_test

import (
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// enter appends a receipt as an import does, past the checks of the service.
func (o *office) enter(signed *receipt.Receipt) *receipt.Receipt {
	o.Helper()
	keys, err := o.Keyring.Keys()
	o.check(err)
	entry, err := ledger.NewEntry(verify.Receipt(signed.Bytes(), keys.Admission))
	o.check(err)
	_, err = o.Ledger.Append(o.Context(), keys, entry)
	o.check(err)
	return signed
}

func (o *office) enterDecision(r *plan.Record, by string, terms plan.Terms) string {
	o.Helper()
	terms.Lifetime = time.Hour
	signed, _, err := plan.Decide(&r.Plan, terms, o.keys[by], time.Now())
	o.check(err)
	return o.enter(signed).ID()
}

func (o *office) enterOutcome(r *plan.Record, step int, started time.Time, approvers string, approvals ...string) *receipt.Receipt {
	o.Helper()
	header := statement.Outcome{Status: "done", Started: started, Plan: r.ID, Step: &step, Approvals: approvals}.Header(started.Add(time.Since(started).Abs()))
	if approvers != "" {
		header.Extra["approvers"] = []byte(approvers)
	}
	signed, err := receipt.Seal(&dbom.Document{Header: header}, o.keys["ci"])
	o.check(err)
	return o.enter(signed)
}

func (o *office) holds(want bool, what string, outcome *receipt.Receipt) {
	o.Helper()
	keys, err := o.Keyring.Keys()
	o.check(err)
	got, err := plan.OutcomeHolds(o.Context(), o.Ledger, keys.Policy, outcome)
	o.check(err)
	if got != want {
		o.Errorf("an outcome %s: holds is %v", what, got)
	}
}

func TestOutcomeHoldsOnlyUnderItsApprovals(t *testing.T) {
	eachOffice(t, func(o *office) {
		now := time.Now()
		approved := func(subject, by string, scope ...int) (*plan.Record, string) {
			r := o.propose(1, steps(subject, "other"))
			return r, o.enterDecision(r, by, plan.Terms{Steps: scope})
		}
		r, yes := approved("a", "ops")
		o.holds(false, "that cites nothing", o.enterOutcome(r, 1, now, ""))
		first := o.enterOutcome(r, 1, now, "", yes)
		o.holds(true, "that does not say how many were needed", first)
		o.holds(true, "of the next step", o.enterOutcome(r, 2, now, "1", yes))
		o.holds(false, "of the same step again", o.enterOutcome(r, 1, now, "1", yes))
		o.enterDecision(r, "risk", plan.Terms{Reject: true})
		o.holds(true, "before a rejection", first)

		r, yes = approved("b", "ops")
		o.enterOutcome(r, 1, now, "", yes)
		o.holds(false, "of a second run", o.enterOutcome(r, 2, now.Add(time.Millisecond), "", yes))
		r, own := approved("c", "ops", 1)
		o.holds(false, "under another plan's approval", o.enterOutcome(r, 1, now, "", yes))
		o.holds(false, "out of scope", o.enterOutcome(r, 2, now, "", own))
		r, yes = approved("d", "requester")
		o.holds(false, "that its requester approved", o.enterOutcome(r, 1, now, "", yes))
		r, yes = approved("e", "ops")
		o.holds(false, "with one person twice", o.enterOutcome(r, 1, now, "2", yes, o.enterDecision(r, "ops", plan.Terms{})))
		r, yes = approved("f", "ops")
		o.holds(false, "after the approval expired", o.enterOutcome(r, 1, now.Add(2*time.Hour), "", yes))
		r, yes = approved("g", "ops")
		o.enterDecision(r, "risk", plan.Terms{Reject: true})
		o.holds(false, "after a rejection", o.enterOutcome(r, 1, now, "", yes))
	})
}

func TestOutcomeOutlivesItsApproversKey(t *testing.T) {
	eachOffice(t, func(o *office) {
		r := o.propose(2, steps("a"))
		o.approve(r, "ops")
		o.approve(r, "risk")
		o.check(o.apply(r))
		progress, err := o.Progress(o.Context(), r)
		o.check(err)
		unused := o.propose(1, steps("b"))
		yes := o.enterDecision(unused, "risk", plan.Terms{})

		o.home.OK(o, "key", "rotate", "ops", "--grace", "0s")
		o.home.OK(o, "key", "revoke", "risk")
		o.Service = o.newService()
		o.holds(true, "from before a rotation, and within a revoked key's pin", progress[0].Outcome)
		o.holds(false, "from after a revocation", o.enterOutcome(unused, 1, time.Now(), "", yes))
	})
}
