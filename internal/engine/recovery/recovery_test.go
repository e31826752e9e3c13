package recovery_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/sandboxtest"
)

var (
	before    = time.Now().Add(-3 * time.Hour)
	changedAt = before.Add(time.Hour)
	after     = changedAt.Add(time.Hour)
)

func TestIncidentClosesWithItsLastFinding(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		m := newTeam(t, database)
		first, second, third := m.compile(m.trace(before)), m.compile(m.trace(before)), m.compile(m.trace(before))
		m.Fails(t, 1, "not-quarantined", "recover", first, "--accept", "Fine.")
		campaign := m.retype("net_total", changedAt)
		m.expect(first, quarantined)

		const reason = "Halvorsen's price is the same either way."
		plan := m.plan("recover", first[12:20], "--accept", reason, "--requester", "ops").Plan
		m.Fails(t, 1, "no-approval", "apply", plan)
		if shown := m.OK(t, "plans", plan); !strings.Contains(shown, reason) || !strings.Contains(shown, campaign) {
			t.Errorf("the plan does not show all that it does: %s", shown)
		}
		m.OK(t, "approve", plan, "--key", m.approver)
		m.OK(t, "apply", plan, "--dry-run")
		m.expect(first, quarantined)
		outcome := m.plan("apply", plan).Steps[0].Outcome
		m.expect(first, accepted)
		m.expectIncident("ACTIVE")
		if m.document(first)["counterfoil.quarantined"] != "false" || m.document(outcome) == nil {
			t.Errorf("DataHub has %v and %v", m.document(first), m.document(outcome))
		}

		// An approval of one of the campaign's two other runs settles only that one.
		plan = m.plan("recover", campaign, "--accept", "Checked.").Plan
		m.OK(t, "approve", plan, "--key", m.approver, "--step", "1")
		m.Fails(t, 1, "out-of-scope", "apply", plan, "--step", "2")
		m.OK(t, "apply", plan)
		m.Fails(t, 1, "approval-used", "apply", plan)
		m.expect(second, accepted)
		m.expect(third, quarantined)
		m.expectIncident("ACTIVE")

		m.OK(t, "apply", m.approved(campaign, "--accept", "Checked."))
		m.expectIncident("RESOLVED")
		if bundle := m.OK(t, "export", "--out", "-"); strings.Contains(bundle, "Halvorsen") {
			t.Error("a receipt holds the reason")
		}

		// The bundle for one run brings what is needed to follow its acceptance.
		bundle := m.write("bundle.jsonl", []byte(m.OK(t, "export", first, "--out", "-")))
		if said := m.OK(t, "verify", "--json", bundle); !strings.Contains(said, `"code":"accepted"`) || !strings.Contains(said, `"kind":"approval"`) ||
			strings.Contains(said, "not-understood") {
			t.Errorf("got %s", said)
		}

		m.retype("customer_id", changedAt.Add(time.Minute))
		m.expect(first, quarantined)
		m.expectIncident("ACTIVE")
		m.OK(t, "doctor")
	})
}

func TestLink(t *testing.T) {
	m := newTeam(t, "")
	old, alsoStale := m.compile(m.trace(before)), m.compile(m.trace(before.Add(time.Minute)))
	rerun := m.trace(after, "48211.37", "48211.4", "lookup_dataset", "describe_dataset")
	next := m.compile(rerun)
	m.retype("net_total", changedAt)
	m.Fails(t, 1, "successor-affected", "recover", old, "--link", alsoStale)
	m.Fails(t, 1, "successor-unfit", "recover", alsoStale, "--link", old)

	stored := m.OK(t, "show", "--json", old)
	rival := m.approved(old, "--accept", "Fine.")
	done := m.plan("apply", m.approved(old, "--link", next, "--traces", rerun)).Steps[0]
	if got := m.comparison(done.Outcome); done.Answer != "same" || done.Successor != next ||
		got != "gpt-4o:same/same run_sql:same/changed lookup_dataset:removed/removed describe_dataset:added/added" {
		t.Errorf("got %+v with %s", done, got)
	}
	m.expect(old, superseded)
	if said := m.Home.Run("status", old).Stdout; !strings.Contains(said, "succeeded by "+next) || m.OK(t, "show", "--json", old) != stored {
		t.Errorf("got %s", said)
	}
	if outcome := m.OK(t, "show", "--json", done.Outcome); corpus.Named(t, "vercel-ai5-basic").Leak([]byte(outcome)) != "" {
		t.Errorf("the outcome holds content: %s", outcome)
	}
	m.Fails(t, 1, "plan-changed", "apply", rival)

	// Without the successor's spans there is nothing to compare.
	done = m.plan("apply", m.approved(alsoStale, "--link", next)).Steps[0]
	if got := m.comparison(done.Outcome); done.Answer != "unknown" || !strings.Contains(got, "run_sql:unknown/unknown") {
		t.Errorf("got %+v with %s", done, got)
	}
	m.expectIncident("RESOLVED")
}

func TestChangedAnswerAndChangedFindings(t *testing.T) {
	m := newTeam(t, "")
	old := m.compile(m.trace(before))
	rerun := m.trace(after, "7.5 percent", "5 percent")
	next := m.compile(rerun)
	m.retype("net_total", changedAt)
	plan := m.approved(old, "--link", next, "--traces", rerun)
	if shown := m.OK(t, "plans", plan); !strings.Contains(shown, "answer: changed") {
		t.Errorf("got %s", shown)
	}
	m.retype("customer_id", after.Add(time.Minute))
	m.Fails(t, 1, "plan-changed", "apply", plan)
	if state := m.plan("plans", plan).State; state != "superseded" {
		t.Errorf("the plan is %s", state)
	}
	m.expect(old, quarantined)
}

func TestApproverWithNoHome(t *testing.T) {
	m := newTeam(t, "")
	old := m.compile(m.trace(before))
	m.retype("net_total", changedAt)
	plan := m.plan("recover", old, "--accept", "Fine.", "--requester", "ops").Plan
	dir := t.TempDir()
	file, approval, opening := filepath.Join(dir, "plan.json"), filepath.Join(dir, "approval.json"), filepath.Join(dir, "opening.json")
	m.OK(t, "plans", plan, "--out", file)

	laptop := &clitest.Home{Dir: filepath.Join(dir, "absent")}
	shown := laptop.OK(t, "plans", file)
	if !strings.Contains(shown, plan) || !strings.Contains(shown, "because: Fine.") {
		t.Errorf("got %s", shown)
	}
	laptop.OK(t, "approve", file, "--key", m.approver, "--out", approval, "--reason", "Agreed.", "--opening", opening)
	laptop.Fails(t, 2, "no home", "approve", file, "--key", m.approver)

	reworded := m.write("plan.json", []byte(strings.Replace(read(t, file), "Fine.", "Other.", 1)))
	laptop.Fails(t, 2, "has been changed", "approve", reworded, "--key", m.approver, "--out", approval)

	laptop.Fails(t, 2, "--key", "approve", file, "--out", approval)
	m.OK(t, "approve", plan, "--from", approval)
	kept := m.write("checkpoint", []byte(m.OK(t, "checkpoint")))
	m.OK(t, "apply", plan, "--approval", approval)
	// What is new since then rests on an approval from before.
	m.OK(t, "verify", "--since", kept, m.write("new.jsonl", []byte(m.OK(t, "export", "--since", kept, "--out", "-"))))
	m.expect(old, accepted)
	m.OK(t, "verify", "--opening", opening, approval)

	self := m.compile(m.trace(before))
	plan = m.plan("recover", self, "--accept", "Fine.", "--requester", "Risk").Plan
	m.Fails(t, 1, "self-approval", "approve", plan, "--key", m.approver)
	m.Fails(t, 1, "wrong-role", "approve", plan, "--key", filepath.Join(m.Dir, "keys", "issuer.pem"))
	m.Fails(t, 1, "plan-changed", "apply", plan, "--approval", approval)
	m.OK(t, "reject", plan, "--key", m.approver)
	m.Fails(t, 1, "[rejected]", "apply", plan)
}

func TestAToolThatWritesHasAnEffectWhateverItDeclares(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "")
	m.write(filepath.Join(m.Dir, "config.yaml"), []byte("tools:\n  lookup_dataset: {effect: read}\n  run_sql: {effect: read}\n"))
	reads := m.compile(m.trace(before))
	updates := m.compile(m.trace(before, "SELECT o.customer_id", "UPDATE commerce.orders SET net_total = net_total + 1; SELECT o.customer_id"))
	m.retype("net_total", changedAt)
	replay := []string{"--image", sandboxtest.LayoutOf(t, m.write("agent", []byte("never run"))), "--inputs", t.TempDir()}
	m.OK(t, append([]string{"recover", reads}, replay...)...)
	m.Fails(t, 1, "effects-not-allowed", append([]string{"recover", updates}, replay...)...)
}
