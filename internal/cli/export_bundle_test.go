package cli_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"github.com/secure-systems-lab/go-securesystemslib/signerverifier"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestTamperedBundlesAreNamed(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.New(t, database)
		h.Fails(t, 1, "no receipt yet", "export", "--out", "-")
		h.Fails(t, 1, "no receipt yet", "checkpoint")
		ids := h.Fill(t, 21)
		policy, whole := h.Out(t, "trust", "export"), h.Out(t, "export")
		h.OK(t, "verify", "--trust", policy, "--complete", whole)
		lines, one := lt.Lines(whole), lt.Lines(h.Out(t, "export", ids[5]))
		genuine := h.OK(t, "show", "--json", h.Fill(t, 1)[0])
		for code, bundles := range map[string][][]string{
			"bundle-too-short": {slices.Concat(lines[:4], lines[5:]), lines[:10], append(lines[:9:9], lines[9][:99])},
			"bundle-too-long":  {slices.Concat(lines[:4], []string{genuine}, lines[4:])},
			"log-mismatch":     {slices.Concat(lines[:4], []string{lines[5], lines[4]}, lines[6:]), slices.Concat(lines[:4], []string{genuine}, lines[5:])},
			"bad-stub":         {slices.Concat(one[:1], []string{one[2], one[1]}, one[3:])},
		} {
			for _, bundle := range bundles {
				h.Fails(t, 1, code, "verify", "--trust", policy, lt.File(t, bundle...))
				h.Fails(t, 1, code, "import", lt.File(t, bundle...))
			}
		}
		h.Fails(t, 1, "incomplete", "verify", "--complete", lt.File(t, one...))
	})
}

func TestSelectionsBringWhatBearsOnThem(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.New(t, database)
		h.Fill(t, 18)
		odd := h.NextRun(2)
		odd.Header.Agent = "refunds"
		run := h.Add(t, odd)[0]
		h.Fill(t, 4)
		kept := h.Out(t, "checkpoint")
		rest := h.Fill(t, 600)
		later := func(kind string, shape func(*dbom.Document)) string {
			doc := h.NextRun(1)
			if kind != dbom.KindRun {
				doc = &dbom.Document{Header: dbom.Header{Kind: kind, Started: time.Now(), Ended: time.Now()}}
			}
			shape(doc)
			return h.Add(t, doc)[0]
		}
		amendment := later(dbom.KindRun, func(d *dbom.Document) { d.Header.Amends = []string{run} })
		campaign := later(dbom.KindCampaign, func(d *dbom.Document) {
			d.Items = []dbom.Item{{Type: "finding", State: "stale", Extra: map[string][]byte{"receipt": []byte(strconv.Quote(amendment))}}}
		})
		outcome := later(dbom.KindOutcome, func(d *dbom.Document) {
			d.Header.Status = dbom.StatusOK
			d.Header.Extra = map[string][]byte{"supersedes": []byte(strconv.Quote(amendment))}
		})
		story := []string{run, amendment, campaign, outcome}
		for _, c := range []struct{ args, want []string }{
			{[]string{run[12:22]}, story},
			{[]string{"--agent", "refunds"}, story},
			{[]string{rest[7], "--kind", "outcome", rest[7]}, []string{rest[7], outcome}},
			{nil, slices.Concat(rest, story[1:])},
		} {
			bundle := h.Out(t, append([]string{"export", "--since", kept}, c.args...)...)
			if got := h.IDs(t, "verify", "--since", kept, bundle); !slices.Equal(got, c.want) {
				t.Errorf("export %q has %d receipts, want %d", c.args, len(got), len(c.want))
			}
		}
		if got := h.IDs(t, "verify", h.Out(t, "export", "--table", "orders")); len(got) != 622 {
			t.Errorf("by table: %d receipts", len(got))
		}
		h.Fails(t, 1, "stub-straddles", "verify", "--since", kept, h.Out(t, "export", run))
		latest := h.Out(t, "checkpoint")
		h.OK(t, "verify", "--since", latest, h.Out(t, "export", "--since", latest))
	})
}

func TestLargeReceiptsSpanPages(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	h := lt.New(t, "")
	var docs []*dbom.Document
	for range 5 {
		doc := h.NextRun(1)
		doc.Items[0].Label = strings.Repeat("x", 3<<20)
		docs = append(docs, doc)
	}
	if ids := h.Add(t, docs...); !slices.Equal(h.IDs(t, "verify", h.Out(t, "export", "--agent", "renewals")), ids) {
		t.Error("the export lacks receipts")
	}
	h.OK(t, "doctor")
}

func TestFailedExportsLeaveFilesAlone(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.New(t, database)
		ids, out := h.Fill(t, 40), lt.File(t, "earlier")
		h.Fails(t, 1, "no receipt matches", "export", "--agent", "nobody", "--out", out)
		h.Fails(t, 2, "no such receipt", "export", "0000000000", "--out", out)
		h.Fails(t, 2, "bundle or dsse", "export", "--format", "zip", "--out", out)
		h.Fails(t, 2, "a file that counterfoil checkpoint wrote", "export", "--since", lt.File(t, "junk"), "--out", out)
		h.Fails(t, 2, "a part of the home", "export", "--out", filepath.Join(h.Dir, "keys", "log.pem"))
		h.Fails(t, 2, "--out", "export")
		h.Exec(t, `DELETE FROM receipts WHERE seq = 3`)
		h.Fails(t, 2, "position 3 has been deleted", "export", "--out", out)
		h.Exec(t, `UPDATE log_nodes SET hash = (SELECT id FROM receipts WHERE seq = 0)`)
		h.Fails(t, 2, "run counterfoil doctor", "export", ids[39], "--out", out)
		if entries := rt.Must(os.ReadDir(filepath.Dir(out))); len(entries) != 1 || lt.Read(out) != "earlier" {
			t.Errorf("the folder has %v", entries)
		}
	})
}

func TestEnvelopesVerifyWithADSSELibrary(t *testing.T) {
	t.Parallel()
	h := lt.New(t, "")
	ids := h.Fill(t, 3)
	key := rt.Must(signerverifier.NewED25519SignerVerifierFromSSLibKey(&signerverifier.SSLibKey{
		KeyID:   h.Keys().Listed.Key.String(),
		KeyType: signerverifier.ED25519KeyType, KeyVal: signerverifier.KeyVal{Public: hex.EncodeToString(h.Keys().Issuer.Public().(ed25519.PublicKey))},
	}))
	var got []string
	for _, envelope := range clitest.Lines[dsse.Envelope](t, h.OK(t, "export", "--format", "dsse", "--out", "-")) {
		if _, err := rt.Must(dsse.NewEnvelopeVerifier(key)).Verify(t.Context(), &envelope); err != nil {
			t.Error(err)
		}
		got = append(got, fmt.Sprintf("dbom:sha256:%x", sha256.Sum256(rt.Must(envelope.DecodeB64Payload()))))
	}
	if !slices.Equal(got, ids) {
		t.Errorf("got %q, want %q", got, ids)
	}
}
