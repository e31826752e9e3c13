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

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/verify"
)

func vectorPath(name string) string { return testenv.Path("testdata", "vectors", "campaigns", name) }

func vectorFile(name string) []byte { return rt.Must(os.ReadFile(vectorPath(name))) }

// Given the vectors' keys, runs and changes, the engine must seal their very bytes.
func TestTheEngineSealsTheVectors(t *testing.T) {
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
	lines := slices.Collect(bytes.Lines(vectorFile("bundle-flagged.jsonl")))[1:]
	for _, run := range lines[:2] {
		rt.Must(w.ledger.Append(t.Context(), w.keys, rt.Must(ledger.NewEntry(verify.Receipt(run, w.keys.Admission)))))
	}
	for i, happened := range []change.Change{failing(0, false), failing(2, true)} {
		happened.Field = "net_total"
		got := rt.Must(w.ledger.Find(t.Context(), w.apply(happened)[0].LatestReceipt)).Body
		if want := bytes.TrimSpace(lines[2+i]); !bytes.Equal(got, want) {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
