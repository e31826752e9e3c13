package cli_test

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/format/cosignature"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/evidence"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/trust"
)

func cosignHead(t *testing.T, h *lt.Home, at time.Time, witnesses ...rt.Witness) {
	signed := rt.Must(h.Ledger.Checkpoint(t.Context()))
	var cosignatures []*cosignature.Cosignature
	for _, w := range witnesses {
		cosignatures = append(cosignatures, w.Cosign(signed, at))
	}
	require.NoError(t, h.Ledger.Write(t.Context(), func(tx db.Session) error {
		return evidence.Add(tx, h.Keys().Policy, signed, cosignatures, nil)
	}))
}

// hoursOf verifies a bundle, and returns the hour by which each receipt existed.
func hoursOf(t *testing.T, h *lt.Home, bundle string) (hours []int) {
	for _, line := range clitest.Lines[struct {
		ExistedBy time.Time `json:"existed_by"`
	}](t, h.OK(t, "verify", "--json", bundle)) {
		hours = append(hours, line.ExistedBy.Hour())
	}
	return hours
}

func TestBundlesEndAtTheQuorumAndCarryTheEarliestEvidence(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.New(t, database)
		for _, w := range []rt.Witness{"a", "b", "c"} {
			h.OK(t, "witness", "add", w.Key())
		}
		h.Fails(t, 2, "two different histories", "witness", "quorum", "1")
		h.OK(t, "witness", "quorum", "2")
		hour := func(n int) time.Time { return time.Date(2026, 4, 1, n, 0, 0, 0, time.UTC) }
		ids := h.Fill(t, 1)
		h.Fails(t, 2, "no checkpoint has the quorum", "export", "--out", "-")
		cosignHead(t, h, hour(1), "a")
		ids = append(ids, h.Fill(t, 2)...)
		cosignHead(t, h, hour(2), "a", "c")
		cosignHead(t, h, hour(9), "a", "b", "c")
		ids = append(ids, h.Fill(t, 2)...)
		cosignHead(t, h, hour(3), "b", "c")
		h.Fill(t, 1)
		cosignHead(t, h, hour(4), "b")

		all := h.Run("export", "--out", "-")
		require.Contains(t, all.Stderr, "Leaving out the log's last 1 receipt")
		require.Equal(t, []int{2, 2, 2, 3, 3}, hoursOf(t, h, lt.File(t, all.Stdout)))
		require.Equal(t, []int{2, 3}, hoursOf(t, h, h.Out(t, "export", ids[1], ids[4])))
		unwitnessed := h.Out(t, "export", "--unwitnessed")
		h.Fails(t, 1, "too-few-witnesses", "verify", unwitnessed)
		h.OK(t, "import", unwitnessed)
		reads := &query.Service{Ledger: h.Ledger, Files: &h.Config.Files}
		_, own, err := reads.Verify(t.Context(), ids[0])
		require.NoError(t, err)
		require.EqualValues(t, "valid", own.Verdict)

		h.OK(t, "witness", "remove", "a")
		h.Fails(t, 2, "the quorum is 2", "witness", "remove", "b")
		require.Equal(t, []int{3}, hoursOf(t, h, h.Out(t, "export", ids[0])), "the evidence of a witness that was removed still counts")
	})
}

func TestReceiptsOfKeysRetiredBeforeAnyWitnessStayValid(t *testing.T) {
	t.Parallel()
	h, other := lt.New(t, ""), lt.New(t, "")
	agent := rt.Key("agent")
	h.OK(t, "key", "add", rt.Must(trust.KeyOf(agent)).String(), "--name", "agent")
	h.AddAs(t, h.Keys(), agent, h.NextRun(1))
	h.OK(t, "key", "rotate", "agent", "--grace", "0s")
	witness, tomorrow := rt.Witness("a"), time.Now().Add(24*time.Hour)
	h.OK(t, "witness", "add", witness.Key())
	other.Fill(t, 2)
	h.OK(t, "import", other.Out(t, "export"), "--trust", other.Config.Trust, "--add-keys")
	cosignHead(t, h, tomorrow, witness)
	h.OK(t, "verify", "--complete", h.Out(t, "export"))

	backdated := h.AddAs(t, h.Keys(), agent, h.NextRun(1))
	cosignHead(t, h, tomorrow, witness)
	h.Fails(t, 1, "the log shows only that the receipt existed by", "verify", h.Out(t, "export", backdated[0]))
}

func TestCertificatesAreReadAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	policy := rt.Must(trust.ParsePolicy(rt.Must(os.ReadFile(testenv.Path("testdata", "vectors", "witnesses", "authority.json")))))
	der := policy.TimestampAuthorities[0].Certificates[0]
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	h := lt.New(t, "")
	for _, file := range []string{string(der), "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "subject=Test root\n" + text} {
		h.OK(t, "witness", "add-authority", lt.File(t, file), "--name", "test")
		require.Equal(t, [][]byte{der}, h.Keys().Policy.TimestampAuthorities[0].Certificates)
		h.OK(t, "witness", "remove", "test")
	}
	h.Fails(t, 2, "no X.509 certificate", "witness", "add-authority", lt.File(t, text[:200]), "--name", "test")
	h.Fails(t, 2, "only the authority's certificates", "witness", "add-authority", filepath.Join(h.Config.Keys, "log.pem"), "--name", "test")
}
