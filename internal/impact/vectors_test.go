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
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/change"
	"github.com/counterfoil-dev/counterfoil/internal/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/ledger"
	rt "github.com/counterfoil-dev/counterfoil/internal/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testenv"
	"github.com/counterfoil-dev/counterfoil/verify"
)

func vectorPath(name string) string { return testenv.Path("testdata", "vectors", "campaigns", name) }

func vectorFile(name string) []byte { return rt.Must(os.ReadFile(vectorPath(name))) }

func TestCampaignVectors(t *testing.T) {
	var manifest struct {
		Vectors []struct {
			Policy, Input, Verdict string
			Reasons, Later         []string
			NotChecked             []string `json:"not_checked"`
			Valid                  int      `json:"valid_receipts"`
		}
	}
	check(t, json.Unmarshal(vectorFile("manifest.json"), &manifest, json.MatchCaseInsensitiveNames(true)))
	sums, h := string(vectorFile("SHA256SUMS")), clitest.New(t, "")
	if len(manifest.Vectors)+1 != strings.Count(sums, "\n") {
		t.Fatalf("%d vectors for these files:\n%s", len(manifest.Vectors), sums)
	}
	for _, v := range manifest.Vectors {
		for _, name := range []string{v.Policy, v.Input} {
			if !strings.Contains(sums, fmt.Sprintf("%x  %s\n", sha256.Sum256(vectorFile(name)), name)) {
				t.Errorf("%s has changed", name)
			}
		}
		var reasons, unchecked, later []string
		verdict, valid := "valid", 0
		for _, line := range clitest.Lines[struct {
			Subject, Verdict string
			Reasons          []string
			NotChecked       []string `json:"not_checked"`
			Later            []struct{ Code string }
		}](t, h.Run("verify", "--json", "--trust", vectorPath(v.Policy), vectorPath(v.Input)).Stdout) {
			if reasons, unchecked = append(reasons, line.Reasons...), append(unchecked, line.NotChecked...); line.Verdict != "valid" {
				verdict = line.Verdict
			} else if line.Subject == "receipt" {
				valid++
			}
			for _, notice := range line.Later {
				later = append(later, notice.Code)
			}
		}
		same := func(got, want []string) bool {
			return want == nil || slices.Equal(slices.Compact(slices.Sorted(slices.Values(got))), want)
		}
		if verdict != v.Verdict || valid != v.Valid || !same(reasons, v.Reasons) || !same(unchecked, v.NotChecked) || !same(later, v.Later) {
			t.Errorf("%s with %d valid, %q, %q and %q; want %+v", verdict, valid, reasons, unchecked, later, v)
		}
	}
}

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
