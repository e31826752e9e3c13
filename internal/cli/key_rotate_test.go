package cli_test

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyadmin"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

func TestANewKeySignsOnlyRuns(t *testing.T) {
	t.Parallel()
	h, path := lt.New(t, ""), filepath.Join(t.TempDir(), "agent.pem")
	h.OK(t, "key", "add", "--generate", path, "--name", "agent")
	private, policy := rt.Must(keyfile.ReadSigner(path)), h.Keys().Policy
	for kind, want := range map[string]verify.Verdict{dbom.KindRun: verify.Valid, dbom.KindCampaign: verify.Untrusted, dbom.KindOutcome: verify.Untrusted} {
		doc := h.NextRun(1)
		doc.Header.Kind = kind
		if got := verify.Receipt(rt.Must(receipt.Seal(doc, private)).Bytes(), policy); got.Verdict != want {
			t.Errorf("a %s is %s %v", kind, got.Verdict, got.Reasons)
		}
	}
	if err := policy.MayIssue(rt.Must(trust.KeyOf(private)), time.Now()); err != nil {
		t.Errorf("the SDK would refuse the key: %v", err)
	}

	h.OK(t, "key", "add", "--generate", filepath.Join(h.Config.Keys, "cosigner-weak.pem"), "--name", "weak")
	h.Fails(t, 2, "may sign only runs", "init")
}

func TestANameCanBeRotatedAgain(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	h := lt.New(t, "")
	for i := range 3 {
		h.OK(t, "key", "add", rt.Must(trust.KeyOf(rt.Key(string(rune('a'+i))))).String(), "--name", "ci")
		h.OK(t, "key", "rotate", "ci")
	}
	h.Fails(t, 2, "retired already", "key", "rotate", keys(t, h)[2].Key)

	h.OK(t, "key", "rotate", "console")
	h.OK(t, "key", "rotate", "console")
	var statuses []trust.Status
	for _, key := range keys(t, h) {
		if key.Name == "console" {
			statuses = append(statuses, key.Status)
		}
	}
	if !slices.Equal(statuses, []trust.Status{trust.StatusRetired, trust.StatusRetired, trust.StatusActive}) {
		t.Errorf("the console's keys are %v", statuses)
	}
	if _, err := h.Config.ReadAttester(h.Keys().Policy); err != nil {
		t.Error(err)
	}
}

func TestARunFromTheFarFutureDoesNotKeepAKeyValid(t *testing.T) {
	t.Parallel()
	h, agent := lt.New(t, ""), rt.Key("agent")
	h.OK(t, "key", "add", rt.Must(trust.KeyOf(agent)).String(), "--name", "agent")
	fast, future := h.NextRun(1), h.NextRun(1)
	fast.Header.Ended = time.Now().Add(3 * time.Hour)
	future.Header.Ended = time.Now().AddDate(70, 0, 0)
	ids := h.AddAs(t, h.Keys(), agent, fast, future)

	change := clitest.Lines[keyadmin.Replacement](t, h.OK(t, "key", "rotate", "agent", "--json"))[0]
	if time.Until(change.NotAfter) > 5*time.Hour || change.Untrusted != 1 {
		t.Errorf("%+v", change)
	}
	h.OK(t, "verify", h.Out(t, "export", ids[0]))
	h.Fails(t, 1, "outside-key-window", "verify", h.Out(t, "export", ids[1]))
	h.Fails(t, 0, ids[1], "doctor")
}

func TestAnAdoptedKeyIsNotValidIntoTheFarFuture(t *testing.T) {
	t.Parallel()
	h, source := lt.New(t, ""), lt.New(t, "")
	future := source.NextRun(1)
	future.Header.Ended = time.Now().AddDate(70, 0, 0)
	source.Add(t, source.NextRun(1), future)
	h.Fails(t, 1, "outside-key-window", "import", source.Out(t, "export"), "--trust", source.Config.Trust, "--add-keys")
}
