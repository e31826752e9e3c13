package ledger_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/store/packed"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

func allRecords(t testing.TB, h *lt.Home) (records []*ledger.Record) {
	for record, err := range h.Ledger.Records(t.Context(), ledger.Filter{}) {
		require.NoError(t, err)
		records = append(records, record)
	}
	return records
}

// storePlain leaves the bodies as the first release stored them.
func storePlain(t testing.TB, h *lt.Home) []*ledger.Record {
	records := allRecords(t, h)
	require.NoError(t, h.Ledger.Write(t.Context(), func(tx db.Session) error {
		for _, record := range records {
			if err := tx.Exec(`UPDATE receipts SET body = ? WHERE seq = ?`, record.Body, record.Seq); err != nil {
				return err
			}
		}
		return nil
	}))
	return records
}

func storedBody(t *testing.T, h *lt.Home, seq int) (body []byte) {
	rt.Must(h.Ledger.Read(t.Context()).Row(`SELECT body FROM receipts WHERE seq = ?`, []any{seq}, &body))
	return body
}

func TestCompactingResumesAndShrinks(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.New(t, database)
		h.Fill(t, 520)
		require.True(t, packed.Is(storedBody(t, h, 0)), "a new receipt is packed")
		records := storePlain(t, h)
		before := rt.Must(h.Ledger.Bytes(t.Context()))

		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		first, err := h.Ledger.Compact(ctx, func(positions int) {
			if positions == 8 {
				interrupt()
			}
		})
		require.ErrorIs(t, err, context.Canceled)
		require.Equal(t, records, allRecords(t, h), "halfway")

		var steps []int
		second := rt.Must(h.Ledger.Compact(t.Context(), func(positions int) { steps = append(steps, positions) }))
		require.Equal(t, [][]int{{512, 8}, {512, 8}}, [][]int{{first, second}, steps})
		require.NoError(t, h.Ledger.Shrink(t.Context()))
		require.Equal(t, records, allRecords(t, h))

		after := rt.Must(h.Ledger.Bytes(t.Context()))
		require.Less(t, after, before-int64(len(records)*len(records[0].Body)/2))
		if database == "" {
			require.Equal(t, after, rt.Must(os.Stat(h.Config.LedgerFile())).Size())
		}
	})
}

func TestCompactingLeavesNoPlainCopy(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("the file cannot be read while it is open")
	}
	h := lt.New(t, "")
	h.Add(t, h.NextRun(300))
	storePlain(t, h)
	plainOnDisk := func() bool {
		rt.Must(0, h.Ledger.Read(t.Context()).Exec(`PRAGMA wal_checkpoint(TRUNCATE)`))
		// Closing the file in this process would drop SQLite's locks on it.
		return strings.Contains(string(rt.Must(exec.Command("cat", h.Config.LedgerFile()).Output())), `"salt":"`)
	}
	require.True(t, plainOnDisk())
	require.Contains(t, h.OK(t, "compact", "--vacuum=false"), "Packed 1 receipt.")
	require.False(t, plainOnDisk())
}

func TestCompactingDoesNotUndoAPruning(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.New(t, database)
		ids := h.Fill(t, 2)
		storePlain(t, h)
		pruneWhatWasRead := func(positions int) {
			if positions > 0 {
				h.OK(t, "prune", ids[0])
			}
		}
		require.Equal(t, 1, rt.Must(h.Ledger.Compact(t.Context(), pruneWhatWasRead)))
		require.Zero(t, rt.Must(allRecords(t, h)[0].Parse()).Shown())
	})
}

func TestADamagedBodyIsNamed(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.New(t, database)
		ids := h.Fill(t, 3)
		body := storedBody(t, h, 1)
		body[len(body)-9] ^= 1 // This is in the signature, which parsing would not check.
		h.Exec(t, `UPDATE receipts SET body = $1 WHERE seq = 1`, body)

		said := ids[1] + " at position 1 is damaged: its packed body does not match its checksum; run counterfoil doctor"
		for _, command := range [][]string{{"show", ids[1]}, {"status", ids[1]}, {"list"}, {"export", "--out", "-"}} {
			h.Fails(t, 2, said, command...)
		}
		h.OK(t, "show", ids[2])
		h.OK(t, "compact")
		require.Regexp(t, `position 1 .*row-edited`, h.Fails(t, 1, "row-edited", "doctor").Stdout)
	})
}

func TestSkimmingGivesRunsWholeAndTheHeadsOfTheRest(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.New(t, database)
		outcome := func(items int) *dbom.Document {
			doc := &dbom.Document{Header: dbom.Header{Kind: dbom.KindOutcome, Started: lt.Noon, Ended: lt.Noon}}
			for i := range items {
				doc.Items = append(doc.Items, dbom.Item{Type: "step", Name: fmt.Sprint("step ", i)})
			}
			return doc
		}
		h.Add(t, h.NextRun(30), outcome(200), outcome(10), outcome(0))
		const head = 800
		check := func() {
			want := allRecords(t, h)
			for _, record := range want[1:] {
				record.Body = record.Body[:min(head, len(record.Body))]
			}
			slices.Reverse(want)
			require.Equal(t, want, rt.Must(h.Ledger.Skim(t.Context(), []int64{3, 2, 1, 0}, head, math.MaxInt)))
		}
		check()
		storePlain(t, h)
		check()
	})
}
