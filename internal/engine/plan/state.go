package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/trust"
)

const codeRejected = "rejected"

var errNotItsID = Refusef("plan-changed", "the stored plan is not the one that has this id; run counterfoil doctor")

// run returns the outcomes of the run that used the plan's approvals: one for each step
// that has ended, and that of the whole run if there is one.
func (h history) run() (steps []*loggedOutcome, whole *loggedOutcome) {
	first := slices.IndexFunc(h.outcomes, func(o *loggedOutcome) bool {
		return o.Step != nil && slices.ContainsFunc(h.decisions, func(d *loggedDecision) bool {
			return d.seq < o.seq && slices.Contains(o.Approvals, d.receipt.ID())
		})
	})
	if first < 0 {
		return nil, nil
	}
	seen := map[int]bool{}
	for _, o := range h.outcomes[first:] {
		switch {
		case !o.Started.Equal(h.outcomes[first].Started):
		case o.Step == nil:
			return steps, o
		case !seen[*o.Step] && slices.Equal(o.Approvals, h.outcomes[first].Approvals):
			seen[*o.Step] = true
			steps = append(steps, o)
		}
	}
	return steps, nil
}

// ended returns the rows of plan_steps that the log accounts for, by number.
func (h history) ended() map[int]storedStep {
	rows := map[int]storedStep{}
	steps, whole := h.run()
	for _, o := range steps {
		rows[*o.Step] = storedStep{*o.Step, o.Status, o.id}
	}
	if whole != nil {
		rows[wholeRun] = storedStep{wholeRun, whole.Status, whole.id}
	}
	return rows
}

// withStarted adds to them the other stored steps as started. Only the log can end a step.
func (h history) withStarted(stored []storedStep) map[int]storedStep {
	rows := h.ended()
	for _, line := range stored {
		if _, ended := rows[line.Number]; !ended {
			rows[line.Number] = storedStep{Number: line.Number, Status: Started}
		}
	}
	return rows
}

func (h history) rejection() *loggedDecision {
	for _, d := range h.decisions {
		if d.Decision == statement.Reject {
			return d
		}
	}
	return nil
}

// reconcile adds to a stored journal what the log says and the journal does not.
func (s *Service) reconcile(j journal, p *Plan, h history, policy *trust.Policy) journal {
	steps, whole := h.run()
	rejection := h.rejection()
	if len(steps) > 0 && (rejection == nil || steps[0].seq < rejection.seq) {
		j = journal{Run: s.reconcileRun(j.Run, p, steps, whole != nil)}
		if j.Run.Finished {
			return j
		}
	}
	if rejection != nil && !j.rejected() {
		signer, _ := rejection.signer(policy, rejection.seq)
		j.Closed = rejectedBy(cmp.Or(rejection.By(signer), "an approver"))
	}
	return j
}

func (s *Service) reconcileRun(stored *Run, p *Plan, steps []*loggedOutcome, concluded bool) *Run {
	first, last := steps[0], steps[len(steps)-1]
	logged := &Run{Started: first.Started, Approvals: first.Approvals, Approvers: first.Approvers, Finished: true}
	for _, o := range steps {
		logged.Steps = append(logged.Steps, *o.Step)
	}
	// Only the journal knows what a run had left to do, so one that it lacks is over.
	if stored == nil || !stored.Started.Equal(first.Started) || !slices.Equal(stored.Approvals, first.Approvals) {
		return logged
	}
	if !concluded && !last.endsRun && *last.Step != len(p.Steps) {
		return stored
	}
	_, supervised := s.Executors[p.Kind].(Supervisor)
	run := *stored
	run.Steps = logged.Steps
	run.Finished = stored.Finished || concluded || !supervised
	return &run
}

func (j journal) rejected() bool { return j.Closed != nil && j.Closed.Code == codeRejected }

func rejectedBy(name string) *Refusal {
	return Refusef(codeRejected, "%s rejected the plan; to ask again, make a new one", name)
}

// weigh works out a plan's state. Decisions and outcomes are read from the log each time,
// so no journal can approve a plan, lift its rejection or let it run twice.
func (s *Service) weigh(ctx context.Context, r *Record) error {
	policy, err := s.policy()
	if err != nil {
		return err
	}
	if r.history, err = historyOf(ctx, s.Ledger, r.ID); err != nil {
		return err
	}
	people, err := s.directory(ctx)
	if err != nil {
		return err
	}
	r.journal = s.reconcile(r.journal, &r.Plan, r.history, policy)
	r.Run, r.Obstacle = r.journal.Run, r.journal.Closed
	if r.Obstacle == nil && r.Plan.ID() != r.ID {
		r.Obstacle = errNotItsID
	}
	at := time.Now()
	if r.Run != nil {
		at = r.Run.Started
	}
	approvals := r.readDecisions(policy, people)
	r.Approvals, _ = latest(approvals, at, people)
	r.Needed = max(r.Plan.Approvers, s.Approvers)
	r.grant, err = tally(&r.Plan, approvals, r.Needed, at, people)
	shortfall, _ := errors.AsType[*Refusal](err)
	switch {
	case r.journal.rejected():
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

// readDecisions fills in Decisions, and returns the approvals that count. Only an active
// key can let a step run. Once a plan has started or ended, those who decided on it keep
// their names whatever becomes of their keys.
func (r *Record) readDecisions(policy *trust.Policy, people *directory) (approvals []*Review) {
	for _, d := range r.history.decisions {
		id := d.receipt.ID()
		if r.Run != nil && d.Decision == statement.Approve && !slices.Contains(r.Run.Approvals, id) {
			continue
		}
		a, _, err := judge(d.receipt.Bytes(), &r.Plan, policy)
		counts := err == nil && (r.Run != nil && r.Run.Finished || admissible(a, &r.Plan, people) == nil)
		if counts {
			r.Decisions = append(r.Decisions, *a)
			if a.Decision == statement.Approve {
				approvals = append(approvals, a)
			}
			continue
		}
		signer, valid := d.signer(policy, d.seq)
		if valid && (r.Run != nil || r.journal.Closed != nil) {
			r.Decisions = append(r.Decisions, Review{Approval: d.Approval, ID: id, By: d.By(signer)})
		}
	}
	return approvals
}

// InForce reports whether enough approvals hold at a time. For a plan that has run, they
// are those that it ran under.
func (r *Record) InForce(at time.Time) bool {
	return r.grant != nil && !slices.ContainsFunc(r.grant.approvals, func(id string) bool { return !at.Before(r.Decision(id).Expires) })
}
