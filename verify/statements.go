package verify

import (
	"fmt"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// What the kinds of receipt other than a run state. docs/reference/format.md
// describes each member.
type (
	// A GateVerdict is what a gate said about an action: its Request, Actor,
	// Operation, Effect, Verdict, Severity, Rules, Policy, Score, Plan and Shadow.
	GateVerdict = statement.Verdict
	// An Approval is a person's yes or no to a plan: its Plan, Decision, Scope,
	// Hazards, Expires, Requester, Approver and Attested, how many Approvers the plan
	// needs, and who was Authenticated.
	Approval = statement.Approval
	// An Outcome says how a step ended: its Status, Plan, Step, Approvals, Approvers,
	// Hazards and Cause, and the run that it Supersedes or Accepts.
	Outcome = statement.Outcome
	// A Finding is what a campaign says about one run: its Receipt, State and
	// Reason, with the evidence.
	Finding = statement.Finding
)

// A Campaign is one part of the assessment of a set of changes: its ID, Asset,
// Changes, Part and Counts, with the findings that the receipt shows.
type Campaign struct {
	statement.Campaign
	Findings []Finding
}

// ReadVerdict reads a receipt of the kind verdict. Like the other readers it
// checks no signature, so give it the receipt of a valid [Result].
func ReadVerdict(r *receipt.Receipt) (GateVerdict, error) {
	v := statement.ReadVerdict(r.Header())
	return v, checkStatement(r, dbom.KindVerdict, v.Malformed)
}

// ReadCampaign reads a receipt of the kind campaign.
func ReadCampaign(r *receipt.Receipt) (Campaign, error) {
	c := Campaign{Campaign: statement.ReadCampaign(r.Header())}
	for _, item := range r.Items() {
		if f, ok := statement.ReadFinding(item); ok {
			c.Findings = append(c.Findings, f)
		}
	}
	return c, checkStatement(r, dbom.KindCampaign, c.Malformed)
}

// ReadApproval reads a receipt of the kind approval, which may be a rejection.
func ReadApproval(r *receipt.Receipt) (Approval, error) {
	a := statement.ReadApproval(r.Header())
	return a, checkStatement(r, dbom.KindApproval, a.Malformed)
}

// ReadOutcome reads a receipt of the kind outcome.
func ReadOutcome(r *receipt.Receipt) (Outcome, error) {
	o := statement.ReadOutcome(r.Header())
	return o, checkStatement(r, dbom.KindOutcome, o.Malformed)
}

func checkStatement(r *receipt.Receipt, kind string, malformed []string) error {
	if actual := r.Header().Kind; actual != kind {
		return fmt.Errorf("%s is of the kind %.40q, and not %s", r.ID(), actual, kind)
	}
	if len(malformed) > 0 {
		return fmt.Errorf("the member %s of %s does not have the form that the format gives it", malformed[0], r.ID())
	}
	return nil
}
