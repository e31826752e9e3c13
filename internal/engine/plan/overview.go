package plan

import (
	"context"
	"encoding/hex"
)

// A Stamp stands for a stored plan, and changes whenever anything is done to it.
type Stamp struct {
	ID        string
	Revision  int64
	Decisions int
	Dismissed bool
}

// Stamps returns those of all plans, the newest first. It reads no plan.
func (s *Service) Stamps(ctx context.Context) (stamps []Stamp, err error) {
	decisions, err := allDecisions(ctx, s.Ledger)
	if err != nil {
		return nil, err
	}
	var id []byte
	var revision, dismissals int64
	err = s.Ledger.Read(ctx).Each(`SELECT id, revision, (SELECT count(*) FROM plan_notes n WHERE n.plan = p.id AND n.about = ?) FROM plans p ORDER BY created DESC, id`,
		[]any{Dismissal}, func() error {
			whole := idPrefix + hex.EncodeToString(id)
			stamps = append(stamps, Stamp{whole, revision, len(decisions[whole].decisions), dismissals > 0})
			return nil
		}, &id, &revision, &dismissals)
	return stamps, err
}

// Granted returns the numbers of the steps that every approval covers, once there are enough.
func (r *Record) Granted() []int {
	if r.grant == nil {
		return nil
	}
	return r.grant.steps
}

// NotApproved is the cause of a [Leftover] that the run left out.
const NotApproved = "not-approved"

// A Leftover is a step whose work a finished plan has not done.
type Leftover struct {
	Step  int
	Cause string
}

// Leftovers returns them in order, or nil if the plan has not finished.
func (r *Record) Leftovers() (left []Leftover) {
	if r.State != Finished {
		return nil
	}
	outcomes, _ := r.history.run()
	ended := map[int]*loggedOutcome{}
	for _, o := range outcomes {
		ended[*o.Step] = o
	}
	for n := 1; n <= len(r.Plan.Steps); n++ {
		switch o := ended[n]; {
		case o == nil:
			left = append(left, Leftover{n, NotApproved})
		case o.Status == Failed, o.Status == Skipped && o.Cause != AlreadySettled:
			left = append(left, Leftover{n, o.Cause})
		}
	}
	return left
}

// Conclusion returns the status of a supervised run as a whole, or "".
func (r *Record) Conclusion() string {
	if _, whole := r.history.run(); whole != nil {
		return whole.Status
	}
	return ""
}
