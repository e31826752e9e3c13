//go:build integration

package recovery_test

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/sandboxtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

func TestFromTraceToResolvedIncident(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		s := newShop(t, database)
		runs := s.decide(1)
		original := s.OK(t, "show", "--json", runs[0])
		s.roundTotals(runs)
		s.expect(runs[0], quarantined)

		plan := s.plan(append([]string{"recover"}, s.replay(runs[0], s.inputs())...)...).Plan
		if shown := s.OK(t, "plans", plan); !strings.Contains(shown, "may reach "+s.model) || !strings.Contains(shown, "image sha256:") {
			t.Errorf("the approver sees %s", shown)
		}
		s.Fails(t, 1, "no-approval", "apply", plan)
		s.OK(t, "approve", plan, "--key", s.approver)
		s.OK(t, "apply", plan, "--dry-run")
		if s.asked.Load() != 1 {
			t.Fatal("the agent ran before it was meant to")
		}
		done := s.plan("apply", plan).Steps[0]
		s.expectClosure(plan, runs)
		if got := s.comparison(done.Outcome); done.Answer != "changed" || !strings.Contains(got, "run_sql:same/changed") {
			t.Errorf("the answer is %s, and the calls are %s", done.Answer, got)
		}
		isolation := s.items(done.Outcome, "isolation")[0]
		if seen := isolation["observed"].(map[string]any); !strings.HasPrefix(isolation["name"].(string), "runc ") || seen["root"] != "read-only" {
			t.Errorf("the host attests %v", isolation)
		}

		bundle := s.OK(t, "export", "--out", "-")
		if s.OK(t, "show", "--json", runs[0]) != original {
			t.Error("the first receipt has changed")
		}
		said := s.OK(t, "verify", "--json", "--complete", s.write("bundle.jsonl", []byte(bundle)))
		if !strings.Contains(said, `"code":"superseded"`) || !strings.Contains(said, `"kind":"approval"`) {
			t.Errorf("the auditor is told %s", said)
		}

		s.server.Stop(t)
		rt.Must(0, filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && bytes.Contains(rt.Must(os.ReadFile(path)), []byte("Halvorsen")) {
				t.Errorf("%s holds the question", path)
			}
			return err
		}))
	})
}

func TestReplayRefusals(t *testing.T) {
	t.Parallel()
	s := newShop(t, "")
	runs := s.decide(1)
	s.roundTotals(runs)
	run := runs[0]

	inputs := s.inputs()
	plan := s.approved(s.replay(run, inputs)...)
	s.write(filepath.Join(inputs, "question.txt"), []byte("What has anyone spent?"))
	s.Fails(t, 1, "input-changed", "apply", plan)
	s.write(filepath.Join(inputs, "unchanged", "note.txt"), []byte("The run never saw this."))
	s.Fails(t, 1, "input-changed", append([]string{"recover"}, s.replay(run, inputs)...)...)

	plan = s.approved(s.replay(run, s.inputs())...)
	bare := exec.CommandContext(t.Context(), servetest.Binary(t), append(s.Flags(), "apply", plan)...)
	bare.Env = []string{"PATH=" + t.TempDir()}
	if printed, _ := bare.CombinedOutput(); bare.ProcessState.ExitCode() != 2 || !strings.Contains(string(printed), "apt install runc") {
		t.Errorf("with no runtime: %v, %s", bare.ProcessState, printed)
	}

	// The tag moves to another image.
	genuine := s.image + ".genuine"
	rt.Must(0, os.Rename(s.image, genuine))
	rt.Must(0, os.Rename(sandboxtest.LayoutOf(t, s.write("other", []byte("another program"))), s.image))
	s.Fails(t, 1, "image-changed", "apply", plan)
	s.image = genuine
	if s.asked.Load() != 1 {
		t.Fatal("a refused replay ran")
	}
	s.expectReceipts("outcome", 0)

	// With no relay, the agent cannot reach the model at its real address.
	plan = s.approved(run, "--image", "oci:"+s.image, "--inputs", s.inputs(),
		"--env", "DATABASE_URL="+s.url.String(), "--env", "OPENAI_BASE_URL=http://"+s.model+"/v1")
	s.Fails(t, 1, "replay-failed", "apply", plan)
	if s.asked.Load() != 1 {
		t.Error("the agent reached a listener that the plan does not name")
	}
	s.expectReceipts("outcome", 1)
	s.expect(run, quarantined)
	s.expectIncident("ACTIVE")
}

func TestEffectsMustBePlannedAndApproved(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "")
	run := m.compile(m.trace(before))
	m.retype("net_total", changedAt)
	replay := []string{"recover", run, "--image", sandboxtest.LayoutOf(t, m.write("agent", []byte("never run"))), "--inputs", t.TempDir()}
	m.Fails(t, 1, "effects-not-allowed", replay...)
	plan := m.plan(append(replay, "--allow-effects")...).Plan
	if refused := m.Home.Run("approve", plan, "--key", m.approver); refused.Status == 0 || !strings.Contains(refused.Stderr, "unknown-effects") {
		t.Errorf("approving without --allow-effects gave %+v", refused)
	}
	m.OK(t, "approve", plan, "--key", m.approver, "--allow-effects")
	m.OK(t, "apply", plan, "--dry-run")
}
