package audit_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
	"pgregory.net/rapid"

	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func body(t *testing.T, h *lt.Home, id string) *receipt.Receipt {
	return rt.Must(rt.Must(h.Ledger.Find(t.Context(), id)).Parse())
}

type edit func(t *testing.T, h *lt.Home, ids []string)

type logEdit struct {
	edit edit
	// want has a pattern for each problem, in order.
	want []string
}

// logEdits are for a log of 37 runs.
func logEdits() map[string]logEdit {
	sql := func(statements ...string) edit {
		return func(t *testing.T, h *lt.Home, _ []string) {
			for _, statement := range statements {
				h.Exec(t, statement)
			}
		}
	}
	swap := func(a, b int) edit {
		return sql(fmt.Sprintf(`UPDATE receipts SET seq = 999 WHERE seq = %d`, a), fmt.Sprintf(`UPDATE receipts SET seq = %d WHERE seq = %d`, a, b),
			fmt.Sprintf(`UPDATE receipts SET seq = %d WHERE seq = 999`, b))
	}
	setBody := func(change func(*receipt.Receipt) []byte) edit {
		return func(t *testing.T, h *lt.Home, ids []string) {
			h.Exec(t, `UPDATE receipts SET body = $1 WHERE seq = 5`, change(body(t, h, ids[5])))
		}
	}
	replace := func(old, with string) edit {
		return setBody(func(r *receipt.Receipt) []byte { return bytes.Replace(r.Bytes(), []byte(old), []byte(with), 1) })
	}
	return map[string]logEdit{
		"row deleted":       {sql(`DELETE FROM receipts WHERE seq = 17`), []string{`position 17 .*row-deleted`}},
		"last rows deleted": {sql(`DELETE FROM receipts WHERE seq >= 30`), []string{`positions 30 to 36 .*row-deleted`}},
		"item edited":       {replace("gpt-4o", "gpt-5o"), []string{`position 5 .*root-mismatch.*row-edited`}},
		"header edited":     {replace("renewals", "refunds"), []string{`position 5 .*id-mismatch.*row-edited`}},
		"row emptied":       {setBody(func(*receipt.Receipt) []byte { return []byte{} }), []string{`position 5 .*row-edited`}},
		"row laid out anew": {replace(`,"id"`, `, "id"`), []string{`position 5 .* its body .*row-edited`}},
		"signature edited": {setBody(func(r *receipt.Receipt) []byte {
			return slices.Concat(r.Bytes()[:len(r.Bytes())-4-128], bytes.Repeat([]byte("0"), 128), []byte(`"}]}`))
		}), []string{`position 5 .*bad-signature.*row-edited`}},
		"another's body":    {sql(`UPDATE receipts SET body = (SELECT body FROM receipts WHERE seq = 6) WHERE seq = 5`), []string{`position 5 .* its id, trace_id .*row-edited`}},
		"columns edited":    {sql(`UPDATE receipts SET kind = 'verdict', started = 1, span_id = NULL WHERE seq = 8`), []string{`position 8 .* its span_id, kind, started .*row-edited`}},
		"rows reordered":    {swap(17, 19), []string{`positions 16 to 31 .*log-mismatch`}},
		"tail reordered":    {swap(33, 34), []string{`positions 32 to 35 .*log-mismatch`}},
		"row inserted":      {sql(`INSERT INTO receipts SELECT 37, trace_id, trace_id, span_id, kind, started, recorded, token, fingerprint, body FROM receipts WHERE seq = 0`), []string{`position 37 .*row-inserted`}},
		"items withheld":    {setBody(func(r *receipt.Receipt) []byte { return rt.Must(r.Disclose(0)).Bytes() }), []string{`position 5 .*bad-index`, `position 5 .*unlogged-prune`}},
		"index row gone":    {sql(`DELETE FROM terms WHERE seq = 9 AND term = 'orders'`), []string{`position 9 .*bad-index`}},
		"index row added":   {sql(`INSERT INTO terms VALUES (1, 'other', 36), (1, 'other', 37)`), []string{`outside the log: 1 .*bad-index`, `position 36 .*bad-index`}},
		"node edited":       {sql(`UPDATE log_nodes SET hash = (SELECT id FROM receipts WHERE seq = 0) WHERE level = 4 AND idx = 1`), []string{`positions 16 to 31 .*bad-node`}},
		"node deleted":      {sql(`DELETE FROM log_nodes WHERE level = 5`), []string{`positions 0 to 31 .*bad-node`}},
		"node added":        {sql(`INSERT INTO log_nodes SELECT 4, 2, hash FROM log_nodes WHERE level = 5`), []string{`outside the tree: 1 .*bad-node`}},
		"head deleted":      {sql(`DELETE FROM log_head`), []string{`bad-head`}},
		"head hashes":       {sql(`UPDATE log_head SET frontier = NULL`), []string{`bad-head`}},
		"head size":         {sql(`UPDATE log_head SET size = 99999999999`), []string{`size 99999999999, .* 37 .*bad-head`}},
		"checkpoint edited": {sql("UPDATE log_head SET checkpoint = replace(checkpoint, '\n37\n', '\n36\n')"), []string{`bad-checkpoint-signature`}},
		"stranger's receipt": {func(t *testing.T, h *lt.Home, _ []string) {
			keys := h.Keys()
			keys.Admission = rt.Policy()
			h.AddAs(t, keys, rt.Issuer, h.NextRun(1))
		}, []string{`position 37 .*unknown-issuer`}},
	}
}

func TestDoctorNamesEveryEdit(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		original := lt.New(t, database)
		ids := original.Fill(t, 37)
		var undo string
		for _, table := range logTables {
			original.Exec(t, fmt.Sprintf(`CREATE TABLE old_%s AS SELECT * FROM %[1]s`, table))
			undo += fmt.Sprintf(`DELETE FROM %s; INSERT INTO %[1]s SELECT * FROM old_%[1]s;`, table)
		}
		for name, c := range logEdits() {
			t.Run(name, func(t *testing.T) {
				h := lt.Open(t, original.Home)
				defer h.Exec(t, undo)
				c.edit(t, h, ids)
				var got []string
				for _, line := range clitest.Lines[struct{ Check, Result, Detail string }](t, h.Fails(t, 1, "failed", "doctor", "--json").Stdout) {
					if line.Check == "audit" && line.Result == "failed" && strings.HasSuffix(line.Detail, "]") {
						got = append(got, line.Detail)
					}
				}
				if !slices.EqualFunc(got, c.want, func(got, want string) bool { return regexp.MustCompile(want).MatchString(got) }) {
					t.Errorf("got %q, want %q", got, c.want)
				}
			})
		}
		// Undoing the stranger's receipt has rolled the log back.
		original.OK(t, "key", "accept-head")
		original.OK(t, "doctor")
	})
}

func TestAuditAllowsForAppendsAndPrunesMeanwhile(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.New(t, database)
		h.OK(t, "doctor")
		ids := h.Fill(t, 600)
		for i, gentle := range []bool{true, false} {
			pages := 0
			report := rt.Must(audit.Run(t.Context(), h.Ledger, audit.Options{Policy: h.Config.ReadPolicy, Gentle: gentle, Progress: func(int) {
				// One has been read whole, and the other will be read without its items.
				pages++
				if pages == 1 {
					h.OK(t, "prune", ids[i], ids[500+i])
					h.Fill(t, 20)
				}
			}}))
			if report.Err() != nil || report.Receipts != int64(600+21*i) || report.Pruned != int64(1+2*i) {
				t.Errorf("%+v", report)
			}
		}
	})
}

func TestManyProblemsAreCounted(t *testing.T) {
	t.Parallel()
	h := lt.New(t, "")
	h.Fill(t, 70)
	h.Exec(t, `UPDATE receipts SET started = 0`)
	h.Fails(t, 1, "and 20 more", "doctor")
}

func TestServeAuditsOnASchedule(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.New(t, database)
		h.Fill(t, 20)
		s := servetest.StartIn(t, h.Home, "--audit-interval", "200ms")
		servetest.Eventually(t, "a clean audit", func() bool { return strings.Contains(h.Run("doctor", "--quick").Stdout, "serve found nothing wrong") })
		h.Exec(t, `DELETE FROM receipts WHERE seq = 3`)
		servetest.Eventually(t, "the gauge and the log to tell", func() bool {
			return strings.Contains(s.Get(t, "/metrics").Body, "\ncounterfoil_audit_problems 1\n") && strings.Contains(s.Logs(), "position 3 has been deleted")
		})
		h.Fails(t, 1, "serve found 1 problem", "doctor", "--quick")
	})
}

func TestLogAgreesWithSumDB(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h, oracle := lt.New(t, database), new(rt.Log)
		verifier := rt.Must(note.NewVerifier(h.Keys().Policy.Logs[0].Key))
		// Each case grows the same log, so that it gets past several stored levels.
		rapid.Check(t, func(c *rapid.T) {
			for _, id := range h.Fill(t, rapid.IntRange(1, 24).Draw(c, "batch")) {
				oracle.Append(body(t, h, id))
			}
			size := len(oracle.Receipts)
			opened, err := note.Open(rt.Must(h.Ledger.Checkpoint(t.Context())), note.VerifierList(verifier))
			if want := fmt.Sprintf("%s\n%d\n%s\n", verifier.Name(), size, tlog.Hash(oracle.Head(size).Root)); err != nil || opened.Text != want {
				t.Fatalf("the checkpoint is %v, %v; want %q", opened, err, want)
			}
			earlier := 1 + int(rapid.Uint32().Draw(c, "earlier"))*7919%size
			if rt.Must(h.Ledger.RootAt(t.Context(), int64(earlier))) != oracle.Head(earlier).Root {
				t.Fatalf("the root at %d of %d differs", earlier, size)
			}
			for n := int64(1); n <= int64(earlier); n *= 2 {
				start := (int64(earlier)/n - 1) * n
				if rt.Must(h.Ledger.RangeHash(t.Context(), start, n)) != rt.Must(oracle.Hash(start, n)) {
					t.Fatalf("the hash of %d from %d differs", n, start)
				}
			}
		})
		h.OK(t, "doctor")
	})
}
