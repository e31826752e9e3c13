package verify

import (
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

var approvalsNotChecked = Reason{"approvals-not-checked", "whether the approvals that it cites exist and cover it"}

// citedApprovals returns what an outcome rests on. A member of another form
// cites one approval that cannot be found.
func citedApprovals(o statement.Outcome) []string {
	if slices.Contains(o.Malformed, "approvals") {
		return []string{""}
	}
	return o.Approvals
}

// An approval is a valid one, with the policy's name for its signer.
type approval struct {
	statement.Approval
	signer string
}

// approvalAudit follows the approvals and outcomes of a bundle that would be
// valid if the log vouched for them.
type approvalAudit struct {
	seen map[string]approval
	// missing and uncovered name the first outcome with each fault, and its approval.
	missing, uncovered []any
}

func (a *approvalAudit) add(result *Result) {
	h := result.Receipt.Header()
	if h.Kind == dbom.KindApproval {
		a.seen[result.ID] = approval{statement.ReadApproval(h), result.Signers[0]}
	}
	outcome := statement.ReadOutcome(h)
	for _, id := range citedApprovals(outcome) {
		switch cited, ok := a.seen[id]; {
		case !ok && a.missing == nil:
			a.missing = []any{result.ID, id}
		case ok && (!cited.Allows(cited.signer) || !cited.Covers(&outcome)) && a.uncovered == nil:
			a.uncovered = []any{result.ID, id}
		}
	}
}

func (a *audit) checkApprovals() {
	if fault := a.approvals.missing; fault != nil {
		a.fail(Untrusted, "approval-missing", "the outcome %s cites %.80q, which is not a valid approval before it in the bundle", fault...)
	}
	if fault := a.approvals.uncovered; fault != nil {
		a.fail(Untrusted, "approval-mismatch", "the outcome %s cites %s, which does not approve that step of that plan at that time", fault...)
	}
}
