package verify

import (
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

var (
	approvalsNotChecked = Reason{"approvals-not-checked", "whether the approvals that it cites exist and cover it"}
	approvalRequired    = Reason{"approval-required", "it states something that people must approve, and cites no approval"}
)

// accepts reports whether an outcome releases a run from quarantine as it is.
func accepts(o statement.Outcome) bool {
	return o.Status == "accepted" || o.Accepts != "" || slices.Contains(o.Malformed, "accepts")
}

// needsApproval makes the one exception of format version 1: under the status ok, an
// issuer may withdraw a receipt if it puts nothing in its place.
func needsApproval(o statement.Outcome) bool {
	if o.Status == dbom.StatusOK {
		o.Supersedes = nil
	}
	return o.NeedsApproval()
}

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
	// started is when its plan started under it, and steps has the outcome of each step since.
	started time.Time
	steps   map[int]string
}

// usedUp reports whether the approval has served another start, or another outcome of this step.
func (a *approval) usedUp(id string, o *statement.Outcome) bool {
	earlier, ended := a.steps[*o.Step]
	return len(a.steps) > 0 && !a.started.Equal(o.Started) || ended && earlier != id
}

// approvalAudit follows the approvals and outcomes of a bundle that would be
// valid if the log vouched for them.
type approvalAudit struct {
	seen map[string]*approval
	// rejections has a rejection of each plan that has any.
	rejections map[string]string
	// missing and uncovered name the first outcome with each fault, and its approval.
	missing, uncovered []any
}

// add takes the next entry, and makes it untrusted if it is an outcome that was not approved.
func (a *approvalAudit) add(entry *Entry) {
	id, h := entry.InLog.ID, entry.InLog.Receipt.Header()
	switch h.Kind {
	case dbom.KindApproval:
		a.addApproval(id, &approval{Approval: statement.ReadApproval(h), signer: entry.InLog.Signers[0], steps: map[int]string{}})
	case dbom.KindOutcome:
		reasons := a.addOutcome(id, statement.ReadOutcome(h))
		if reasons == nil {
			return
		}
		entry.InLog = Result{Verdict: Untrusted, ID: id, Reasons: reasons}
		if entry.Alone.Verdict == Valid {
			entry.Alone = entry.InLog
		}
	}
}

func (a *approvalAudit) addApproval(id string, stated *approval) {
	// A second copy must not make it unused again.
	if a.seen[id] == nil {
		a.seen[id] = stated
	}
	if stated.Decision == statement.Reject {
		a.rejections[stated.Plan] = id
	}
}

func (a *approvalAudit) addOutcome(id string, o statement.Outcome) []Reason {
	cited, covered := a.findCited(id, &o)
	switch {
	case !covered:
		return nil // The bundle fails instead.
	case len(cited) == 0 && needsApproval(o):
		return []Reason{approvalRequired}
	case len(cited) == 0:
		return nil
	case !enoughPeople(&o, cited):
		return []Reason{{"too-few-approvers", "the approvals that it cites are by fewer people than it or they ask for"}}
	case a.rejections[o.Plan] != "":
		return []Reason{reasonf("plan-rejected", "its plan had been rejected, in %s", a.rejections[o.Plan])}
	case slices.ContainsFunc(cited, func(c *approval) bool { return c.usedUp(id, &o) }):
		return []Reason{{"approval-reused", "an approval that it cites had been used already, for this step or for another start of the plan"}}
	}
	for _, c := range cited {
		c.started, c.steps[*o.Step] = o.Started, id
	}
	return nil
}

// findCited returns an outcome's approvals, and reports whether all are there and cover it.
func (a *approvalAudit) findCited(id string, o *statement.Outcome) (cited []*approval, covered bool) {
	ids := citedApprovals(*o)
	for _, citedID := range ids {
		switch c := a.seen[citedID]; {
		case c != nil && c.Allows(c.signer) && c.Covers(o):
			cited = append(cited, c)
		case c == nil && a.missing == nil:
			a.missing = []any{id, citedID}
		case c != nil && a.uncovered == nil:
			a.uncovered = []any{id, citedID}
		}
	}
	return cited, len(cited) == len(ids)
}

// enoughPeople goes by the approvals' own numbers too, since whoever forges an
// outcome can leave its number out.
func enoughPeople(o *statement.Outcome, cited []*approval) bool {
	needed, people := o.Approvers, map[string]bool{}
	for _, c := range cited {
		if slices.Contains(c.Malformed, "approvers") {
			return false
		}
		needed = max(needed, c.Approvers)
		people[c.By(c.signer)] = true
	}
	return len(people) >= needed && !slices.Contains(o.Malformed, "approvers")
}

func (a *audit) checkApprovals() {
	if fault := a.approvals.missing; fault != nil {
		a.fail(Untrusted, "approval-missing", "the outcome %s cites %.80q, which is not a valid approval before it in the bundle", fault...)
	}
	if fault := a.approvals.uncovered; fault != nil {
		a.fail(Untrusted, "approval-mismatch", "the outcome %s cites %s, which does not approve that step of that plan at that time", fault...)
	}
}
