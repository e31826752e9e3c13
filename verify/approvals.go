package verify

import (
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

var approvalsNotChecked = Reason{"approvals-not-checked", "whether the approvals that it cites exist and cover it"}

// citedApprovals returns what an outcome rests on. A member of another form
// cites one approval that cannot be found.
func citedApprovals(h *dbom.Header) []string {
	member := strictjson.Value(h.Extra["approvals"])
	if h.Kind != dbom.KindOutcome || member == nil {
		return nil
	}
	if ids, ok := member.Texts(); ok {
		return ids
	}
	return []string{""}
}

// An approval is what a valid one allows.
type approval struct {
	// plan is empty if it allows nothing.
	plan    string
	expires time.Time
	steps   []int64
	hazards []string
}

// isAttested reports whether an approval's signer speaks for someone else.
func isAttested(h *dbom.Header) bool {
	return h.Kind == dbom.KindApproval && h.Extra["attested"] != nil
}

// readApproval takes the policy's name for the signer.
func readApproval(h *dbom.Header, approver string) (a approval) {
	member := func(name string) strictjson.Value { return h.Extra[name] }
	if isAttested(h) {
		approver = member("approver").Text()
		if !member("approver").IsString() || approver == "" {
			return a
		}
	}
	if member("decision").Text() != "approve" || member("requester").IsString() && member("requester").Text() == approver {
		return a
	}
	a.plan = member("plan").Text()
	a.expires, _ = member("expires").Time()
	a.hazards, _ = member("hazards").Texts()
	for element := range member("scope").Elements() {
		if step, ok := element.Int(); ok {
			a.steps = append(a.steps, step)
		}
	}
	slices.Sort(a.steps)
	return a
}

func (a *approval) covers(outcome *dbom.Header) bool {
	member := func(name string) strictjson.Value { return outcome.Extra[name] }
	step, numbered := member("step").Int()
	_, inScope := slices.BinarySearch(a.steps, step)
	hazards, listed := member("hazards").Texts()
	return a.plan != "" && a.plan == member("plan").Text() && numbered && inScope && outcome.Started.Before(a.expires) &&
		(listed || member("hazards") == nil) && !slices.ContainsFunc(hazards, func(h string) bool { return !slices.Contains(a.hazards, h) })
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
		if a.seen == nil {
			a.seen = map[string]approval{}
		}
		a.seen[result.ID] = readApproval(&h, result.Signers[0])
	}
	for _, id := range citedApprovals(&h) {
		switch cited, ok := a.seen[id]; {
		case !ok && a.missing == nil:
			a.missing = []any{result.ID, id}
		case ok && !cited.covers(&h) && a.uncovered == nil:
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
