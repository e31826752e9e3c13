package impact_test

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

func vectorPath(name string) string { return testenv.Path("testdata", "vectors", "campaigns", name) }

func vectorFile(name string) []byte { return rt.Must(os.ReadFile(vectorPath(name))) }

// vectorWorld has the keys of the vectors, and returns the receipts of their bundle.
func vectorWorld(t *testing.T) (*world, [][]byte) {
	keys := t.TempDir()
	signer := func(name string) []byte {
		return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: rt.Must(x509.MarshalPKCS8PrivateKey(rt.Key(name)))})
	}
	for file, data := range map[string][]byte{
		keyfile.Issuer: signer("issuer"), keyfile.Log: signer("log"),
		keyfile.Commitment: fmt.Appendf(nil, "%x", sha256.Sum256([]byte("dbom test commitment key"))),
	} {
		check(t, os.WriteFile(filepath.Join(keys, file), data, 0o600))
	}
	w := newWorld(t, "", "keys: "+keys, "trust: "+vectorPath("trust.json"))
	w.hub.Put("urn:li:dataset:(urn:li:dataPlatform:postgres,marts.revenue,PROD)", "upstreamLineage", `{"upstreams":[{"dataset":"`+orders+`","type":"VIEW"}]}`)
	return w, slices.Collect(bytes.Lines(vectorFile("bundle-flagged.jsonl")))[1:]
}

func (w *world) addSealed(lines ...[]byte) {
	for _, line := range lines {
		rt.Must(w.ledger.Append(w.t.Context(), w.keys, rt.Must(ledger.NewEntry(verify.Receipt(line, w.keys.Admission)))))
	}
}

// A campaign keeps the rules that it was opened with. Given the vectors' first part and the
// end of its cause, the engine must seal what their second part states.
func TestTheEngineSealsTheVectors(t *testing.T) {
	w, lines := vectorWorld(t)
	w.DataHub = ""
	w.addSealed(lines[:3]...)
	read := func(data []byte) (h dbom.Header, findings []dbom.Item) {
		r := rt.Must(receipt.Parse(bytes.TrimSpace(data)))
		for _, item := range r.Items() {
			if statement.ReadLineage(item) == nil {
				findings = append(findings, item)
			}
		}
		h = r.Header()
		h.Size, h.Root, h.Gaps = 0, "", nil
		delete(h.Extra, "log_size")
		delete(h.Extra, "downstream")
		delete(h.Extra, "previous")
		return h, findings
	}
	ended := failing(2, true)
	ended.Field = "net_total"
	gotHeader, gotFindings := read(rt.Must(w.ledger.Find(t.Context(), w.apply(ended)[0].LatestReceipt)).Body)
	wantHeader, wantFindings := read(lines[3])
	require.Equal(t, wantHeader, gotHeader)
	require.Equal(t, wantFindings, gotFindings)
}

// The vectors' parts do not state their lineage, so the catalog is asked for it again.
func TestRebuildFromPartsWithoutLineage(t *testing.T) {
	w, lines := vectorWorld(t)
	w.hub.Put(downstream, "upstreamLineage", `{"upstreams":[{"dataset":"`+orders+`","type":"VIEW"}]}`)
	w.addSealed(lines[:3]...)
	late := w.add(w.run(1, downstream, "total"))
	c := w.apply()[0]
	require.Empty(t, c.Gaps)
	require.Equal(t, 3, c.Quarantined)
	w.expect(late, "at-risk", "at-risk!")
	w.OK(t, "doctor")
}
