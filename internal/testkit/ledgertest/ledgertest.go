// Package ledgertest fills a home's ledger for tests of the commands that read it.
package ledgertest

import (
	"crypto"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/base/ordered"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// A Home is a home with its ledger open, beside the commands' own connections.
type Home struct {
	*clitest.Home
	Config *app.Settings
	Ledger *ledger.Ledger
	runs   int
}

// New creates a home.
func New(t testing.TB, database string) *Home {
	t.Helper()
	return Open(t, clitest.New(t, database))
}

// Open opens the ledger of a home until the test ends.
func Open(t testing.TB, dir *clitest.Home) *Home {
	t.Helper()
	a := rt.Must(app.Open(dir.Dir, "--database="+dir.Database))
	t.Cleanup(func() { a.Close() })
	return &Home{Home: dir, Config: a.Config, Ledger: rt.Must(a.Ledger(t.Context()))}
}

// Keys returns the keys as the files now have them.
func (h *Home) Keys() *keyring.Keys { return rt.Must(h.Config.ReadKeys()) }

// Add seals documents with the home's keys, appends them and returns their ids.
func (h *Home) Add(t testing.TB, docs ...*dbom.Document) []string {
	t.Helper()
	keys := h.Keys()
	return h.AddAs(t, keys, keys.Issuer, docs...)
}

// AddAs is Add with another issuer, under keys that may be out of date.
func (h *Home) AddAs(t testing.TB, keys *keyring.Keys, issuer crypto.Signer, docs ...*dbom.Document) (ids []string) {
	t.Helper()
	var entries []*ledger.Entry
	sealing := ordered.New(func(doc *dbom.Document) *ledger.Entry {
		return rt.Must(ledger.NewEntry(verify.Receipt(rt.Must(receipt.Seal(doc, issuer, keys.Cosigners...)).Bytes(), keys.Admission)))
	}, func(e *ledger.Entry) error {
		entries = append(entries, e)
		ids = append(ids, e.Receipt().ID())
		return nil
	})
	for _, doc := range docs {
		rt.Must(0, sealing.Add(doc, 0))
	}
	rt.Must(0, sealing.Flush())
	if _, err := h.Ledger.Append(t.Context(), h.Keys(), entries...); err != nil {
		t.Fatal(err)
	}
	return ids
}

// NextRun returns a run with so many items that the ledger does not have yet.
func (h *Home) NextRun(items int) *dbom.Document {
	h.runs++
	return rt.Run(h.runs, items)
}

// Fill appends n runs of three items.
func (h *Home) Fill(t testing.TB, n int) []string {
	t.Helper()
	docs := make([]*dbom.Document, n)
	for i := range docs {
		docs[i] = h.NextRun(3)
	}
	return h.Add(t, docs...)
}

// Out runs a command with --out and a new file, and returns the file's path.
func (h *Home) Out(t testing.TB, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out")
	h.OK(t, slices.Concat(args, []string{"--out", path})...)
	return path
}

// Exec edits the database behind the ledger's back.
func (h *Home) Exec(t testing.TB, statement string, args ...any) {
	t.Helper()
	if _, err := h.SQL(t).Exec(statement, args...); err != nil {
		t.Fatal(err)
	}
}

// Count returns the number of rows in a table, which a WHERE clause may follow.
func (h *Home) Count(t testing.TB, rows string) (n int) {
	t.Helper()
	if err := h.SQL(t).QueryRow(`SELECT count(*) FROM ` + rows).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

// File writes a new file, and returns its path.
func File(t testing.TB, content ...string) string {
	path := filepath.Join(t.TempDir(), "file")
	rt.Must(0, os.WriteFile(path, []byte(strings.Join(content, "")), 0o600))
	return path
}

// Read returns what a file holds.
func Read(path string) string { return string(rt.Must(os.ReadFile(path))) }

// Lines returns the lines of a file, each with its newline.
func Lines(path string) []string { return slices.Collect(strings.Lines(Read(path))) }
