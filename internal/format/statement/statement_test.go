package statement_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// header takes names and their JSON in turn.
func header(kind string, members ...string) dbom.Header {
	h := dbom.Header{Kind: kind, Extra: map[string][]byte{}}
	for member := range slices.Chunk(members, 2) {
		h.Extra[member[0]] = []byte(member[1])
	}
	return h
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	verdict := statement.Verdict{
		Request: "call", Actor: "pat", Operation: "drop", Effect: "remove", Verdict: "deny", Severity: "high", Rules: []string{"a"},
		Policy: "policy", Score: new(0), Plan: "plan", Shadow: true, Authenticated: "ci",
	}
	same(t, statement.ReadVerdict(dbom.Header{Kind: dbom.KindVerdict, Extra: statement.Members(verdict)}), verdict)

	approval := statement.Approval{
		Plan: "plan", Decision: statement.Approve, Scope: []int{1, 3}, Hazards: []string{"irreversible"}, Expires: noon, Requester: "pat",
		Approver: "dana", Attested: "link", Approvers: 2, Authenticated: "dana@example.org", RequesterAuthenticated: "ci",
	}
	same(t, statement.ReadApproval(dbom.Header{Kind: dbom.KindApproval, Extra: statement.Members(approval)}), approval)

	for _, ids := range []statement.IDs{{"one"}, {"one", "two"}} {
		outcome := statement.Outcome{
			Status: "superseded", Started: noon, Plan: "plan", Approvals: []string{"a"}, Approvers: 2, Step: new(1), Hazards: []string{"h"}, Cause: "c",
			Settlement: statement.Settlement{Supersedes: ids, Successor: "new", Answer: "same", Accepts: "run", Campaigns: []string{"c"}},
		}
		same(t, statement.ReadOutcome(outcome.Header(noon)), outcome)
	}
}

func TestMembersOfTheWrongFormAreNamed(t *testing.T) {
	approval := statement.ReadApproval(header(dbom.KindApproval, "scope", `[2,"x",1]`, "approvers", "0", "attested", "null", "expires", `"soon"`))
	same(t, slices.Compact(slices.Sorted(slices.Values(approval.Malformed))), []string{"approvers", "attested", "expires", "scope"})
	same(t, approval.Scope, []int{1, 2})
	same(t, approval.IsAttested(), true)
	same(t, statement.ReadVerdict(header(dbom.KindVerdict, "score", `"1"`)), statement.Verdict{Malformed: []string{"score"}})
}

func TestAnotherKindStatesNothing(t *testing.T) {
	h := header(dbom.KindRun, "plan", `"plan"`, "accepts", `"run"`)
	h.Status = "accepted"
	same(t, statement.ReadOutcome(h), statement.Outcome{})
	same(t, statement.ReadVerdict(h), statement.Verdict{})
	same(t, statement.ReadApproval(h).Plan, "")
}

func TestWhichOutcomesNeedApproval(t *testing.T) {
	for _, name := range []string{"step", "approvers", "accepts", "successor", "supersedes"} {
		for _, value := range []string{"1", `"x"`, "null"} {
			if !statement.ReadOutcome(header(dbom.KindOutcome, name, value)).NeedsApproval() {
				t.Errorf("%s: %s needs none", name, value)
			}
		}
	}
	for status, want := range map[string]bool{"accepted": true, "superseded": true, "pruned": false, "failed": false} {
		same(t, statement.Outcome{Status: status, Plan: "plan"}.NeedsApproval(), want)
	}
}

func TestWhoMayApprove(t *testing.T) {
	yes := statement.Approval{Plan: "plan", Decision: statement.Approve, Requester: "pat", RequesterAuthenticated: "ci", Approver: "pat"}
	for signer, want := range map[string]bool{"dana": true, "pat": false, "ci": false} {
		same(t, yes.Allows(signer), want)
	}
	yes.Attested = "link"
	same(t, yes.Allows("console"), false)
}
