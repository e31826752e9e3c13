package ledgertest

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/ordered"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// ArchiveTables is the number of tables that the runs of an archive use, in turn.
const ArchiveTables = 2000

// ArchiveTable returns the name of the one table that the nth run of an archive uses.
func ArchiveTable(n int) string { return fmt.Sprint("archive.t", n%ArchiveTables) }

// ArchiveRef returns the application's ref for the nth run of an archive.
func ArchiveRef(n int) string { return fmt.Sprintf("order-%08d", n) }

// NewArchive returns a SQLite home with at least so many receipts, which are runs that
// are as small as a useful one can be, so that millions take minutes. If
// COUNTERFOIL_TEST_ARCHIVE names a folder, the home is kept there under its size.
func NewArchive(t testing.TB, receipts int) *Home {
	t.Helper()
	dir := &clitest.Home{Dir: t.TempDir()}
	if kept := os.Getenv("COUNTERFOIL_TEST_ARCHIVE"); kept != "" {
		dir.Dir = filepath.Join(kept, strconv.Itoa(receipts))
	}
	dir.OK(t, "init")
	h := Open(t, dir)
	h.Grow(t, receipts)
	return h
}

// Grow appends an archive's runs until the ledger has so many receipts. Each run has the
// number of its position. The runs are signed and indexed as any are, and not verified.
func (h *Home) Grow(t testing.TB, receipts int) {
	t.Helper()
	const batch = 50_000
	defer debug.SetGCPercent(debug.SetGCPercent(300))
	keys := h.Keys()
	var entries []*ledger.Entry
	sealing := ordered.New(func(n int) *ledger.Entry {
		sealed := rt.Must(receipt.Seal(archivedRun(n, keys.Commitment), keys.Issuer))
		return rt.Must(ledger.NewEntry(verify.Result{Verdict: verify.Valid, Receipt: sealed}))
	}, func(e *ledger.Entry) error {
		entries = append(entries, e)
		return nil
	})
	for from := int(rt.Must(h.Ledger.Size(t.Context()))); from < receipts; from += batch {
		entries = nil
		for n := from; n < min(from+batch, receipts); n++ {
			rt.Must(0, sealing.Add(n, 0))
		}
		rt.Must(0, sealing.Flush())
		rt.Must(0, h.Ledger.Update(t.Context(), keys, func(tx *ledger.Tx) error {
			// A batch touches every page of the indexes of ids and refs.
			if err := tx.Exec(`PRAGMA cache_size = -600000`); err != nil {
				return err
			}
			_, err := tx.Append(entries...)
			return err
		}))
	}
}

// archivedRun reads the column id of its table. The first eight million start before [Noon].
func archivedRun(n int, key *dbom.CommitmentKey) *dbom.Document {
	doc := rt.Run(n, 0)
	h := &doc.Header
	h.Agent, h.Refs, h.Gaps = fmt.Sprint("agent-", n%40), []string{key.Ref(ArchiveRef(n))}, nil
	h.Started = Noon.AddDate(0, 0, -100).Add(time.Duration(n) * time.Second)
	h.Ended = h.Started
	table := ArchiveTable(n)
	doc.Items = []dbom.Item{{
		Type: dbom.TypeDependency, Salt: h.TraceID, Table: table, URN: Table(table),
		State: "observed", Via: "tool-sql", Role: "input", Columns: []string{"id"}, ColumnCoverage: "complete",
	}}
	return doc
}
