package cli_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

const forkRefusal = "key accept-head"

// A writer is a process that has the ledger open to sign.
type writer struct {
	*app.App
	ledger *ledger.Ledger
	keys   *keyring.Keys
}

func openWriter(t testing.TB, h *clitest.Home) *writer {
	t.Helper()
	w := &writer{App: rt.Must(app.Open(h.Dir, "--database="+h.Database))}
	t.Cleanup(func() { w.Close() })
	var err error
	if w.ledger, w.keys, err = w.Writer(t.Context()); err != nil {
		t.Fatal(err)
	}
	return w
}

func (w *writer) add(t testing.TB, run int) error {
	_, err := w.ledger.Append(t.Context(), w.keys, rt.Must(w.keys.Seal(t.Context(), rt.Run(run, 1))))
	return err
}

func addRuns(t *testing.T, h *clitest.Home, runs ...int) {
	t.Helper()
	w := openWriter(t, h)
	defer w.Close()
	for _, run := range runs {
		rt.Must(0, w.add(t, run))
	}
}

func outputFile(t *testing.T, h *clitest.Home, command string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), command)
	h.OK(t, command, "--out", path)
	return path
}

// replaceLedger follows the manual. With no backup it only loses the ledger.
func replaceLedger(h *clitest.Home, backup string) {
	path := filepath.Join(h.Dir, "ledger.db")
	for _, suffix := range []string{"", "-wal", "-shm"} {
		os.Remove(path + suffix)
	}
	if backup != "" {
		rt.Must(0, os.WriteFile(path, []byte(lt.Read(backup)), 0o600))
	}
}

func headFile(h *clitest.Home) string { return filepath.Join(h.Dir, "keys", "head-sqlite.txt") }

func TestNothingIsSignedUntilALedgerHasCaughtUp(t *testing.T) {
	t.Parallel()
	h, traces := clitest.New(t, ""), corpus.Named(t, "vercel-ai5-basic").Dir
	addRuns(t, h, 1)
	backup := outputFile(t, h, "backup")
	addRuns(t, h, 2)
	some := outputFile(t, h, "export")
	addRuns(t, h, 3)
	all, kept := outputFile(t, h, "export"), outputFile(t, h, "checkpoint")

	for _, from := range []string{"", backup} {
		replaceLedger(h, from)
		h.Fails(t, 2, forkRefusal, "compile", traces)
		h.Fails(t, 2, forkRefusal, "serve", "--otlp-http", "127.0.0.1:0", "--otlp-grpc", "127.0.0.1:0", "--listen", "127.0.0.1:0")
		h.Fails(t, 2, forkRefusal, "key", "revoke", "log")
		h.Fails(t, 1, forkRefusal, "doctor")
		h.Fails(t, 0, forkRefusal, "import", some)
		h.Fails(t, 2, forkRefusal, "compile", traces)
		h.OK(t, "import", all)
		h.OK(t, "doctor", "--since", kept)
	}
	h.OK(t, "compile", traces)
}

func TestAForkIsRefusedUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	h := clitest.New(t, "")
	addRuns(t, h, 1)
	backup := outputFile(t, h, "backup")
	addRuns(t, h, 2, 3, 4)
	longer := outputFile(t, h, "backup")

	replaceLedger(h, backup)
	h.Fails(t, 0, "replaces had 4 receipts", "key", "accept-head")
	addRuns(t, h, 5)

	replaceLedger(h, longer)
	h.Fails(t, 1, "forked", "doctor")
	h.OK(t, "key", "accept-head")
	addRuns(t, h, 6)
	h.Fails(t, 0, "nothing was changed", "key", "accept-head")
}

func TestAnotherHomesBundleIsNoWayToCatchUp(t *testing.T) {
	t.Parallel()
	h, other := clitest.New(t, ""), clitest.New(t, "")
	addRuns(t, h, 1)
	addRuns(t, other, 2, 3)
	replaceLedger(h, "")
	h.Fails(t, 2, forkRefusal, "import", outputFile(t, other, "export"), "--add-keys", "--trust", filepath.Join(other.Dir, "trust.json"))
}

func TestOnlyWhatWasCommittedIsRemembered(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := clitest.New(t, database)
		w := openWriter(t, h)
		rt.Must(0, w.add(t, 1))
		undone := errors.New("undone")
		err := w.ledger.Update(t.Context(), w.keys, func(tx *ledger.Tx) error {
			rt.Must(tx.Append(rt.Must(w.keys.Seal(t.Context(), rt.Run(2, 1)))))
			return undone
		})
		if !errors.Is(err, undone) {
			t.Fatal(err)
		}
		addRuns(t, h, 3)
		rt.Must(0, w.add(t, 4))
	})
}

func TestWritersShareTheHead(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := clitest.New(t, database)
		idle, done := openWriter(t, h), make(chan error)
		for n := range 3 {
			w := openWriter(t, h)
			go func() {
				var errs []error
				for i := range 10 {
					errs = append(errs, w.add(t, 10*n+i))
				}
				done <- errors.Join(errs...)
			}()
		}
		if err := errors.Join(<-done, <-done, <-done); err != nil {
			t.Fatal(err)
		}
		files := rt.Must(filepath.Glob(filepath.Join(h.Dir, "keys", "head-*.txt")))
		if head := rt.Must(receipt.ParseCheckpoint([]byte(lt.Read(files[0])))); head.Size != 30 {
			t.Errorf("it remembers %d receipts", head.Size)
		}

		// The database goes back under a process that has signed nothing yet.
		rt.Must(h.SQL(t).Exec(`UPDATE log_head SET size = 0, checkpoint = '', frontier = ''`))
		if err := idle.add(t, 99); err == nil || !strings.Contains(err.Error(), forkRefusal) {
			t.Errorf("it signed behind the head: %v", err)
		}
	})
}

func TestAHeadThatWasNotWrittenDown(t *testing.T) {
	t.Parallel()
	h := clitest.New(t, "")
	addRuns(t, h, 1)
	earlier := lt.Read(headFile(h))
	addRuns(t, h, 2)
	// A crash after a commit leaves an earlier head, and a power cut can leave an empty file.
	for _, left := range []string{earlier, ""} {
		rt.Must(0, os.WriteFile(headFile(h), []byte(left), 0o600))
		addRuns(t, h)
	}
	// A home from an earlier release has no file, and gains one without an append.
	rt.Must(0, os.Remove(headFile(h)))
	addRuns(t, h)
	if lt.Read(headFile(h)) != lt.Read(outputFile(t, h, "checkpoint")) {
		t.Errorf("it remembers %q", lt.Read(headFile(h)))
	}

	rt.Must(0, os.WriteFile(headFile(h), []byte("damaged"), 0o600))
	h.Fails(t, 1, forkRefusal, "doctor")
	h.OK(t, "key", "accept-head")
	addRuns(t, h, 3)
}

func TestReadOnlyKeysStillSign(t *testing.T) {
	t.Parallel()
	h := clitest.New(t, "")
	folder := filepath.Join(h.Dir, "keys")
	rt.Must(0, os.Chmod(folder, 0o500))
	t.Cleanup(func() { rt.Must(0, os.Chmod(folder, 0o700)) })
	addRuns(t, h, 1, 2)
	addRuns(t, h, 3)
	if _, err := os.Stat(headFile(h)); err == nil {
		t.Error("the head was written")
	}
}

func TestEachDatabaseHasItsOwnHead(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		if database == "" {
			t.Skip("this needs both databases")
		}
		shared := clitest.New(t, database)
		local := *shared
		local.Database = ""
		addRuns(t, shared, 1, 2)
		addRuns(t, &local, 3)
		addRuns(t, shared, 4)
		addRuns(t, &local, 5)
	})
}

func TestMovingALedgerDoesNotHideThatItIsBehind(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		if database == "" {
			t.Skip("this needs both databases")
		}
		h := clitest.New(t, "")
		addRuns(t, h, 1)
		backup := outputFile(t, h, "backup")
		addRuns(t, h, 2)
		all := outputFile(t, h, "export")
		replaceLedger(h, backup)
		h.OK(t, "move", "--to", database)
		h.Database = database
		h.Fails(t, 1, forkRefusal, "doctor")
		h.OK(t, "import", all)
		addRuns(t, h, 3)
	})
}

// BenchmarkAppend appends with and without the file in turn, so that both meet the same disk.
func BenchmarkAppend(b *testing.B) {
	w := openWriter(b, clitest.New(b, ""))
	memories, spent := []ledger.HeadMemory{nil, w.ledger.Memory}, make([]time.Duration, 2)
	for run := 0; b.Loop(); {
		for i, memory := range memories {
			w.ledger.Memory = memory
			started := time.Now()
			rt.Must(0, w.add(b, run))
			spent[i] += time.Since(started)
			run++
		}
	}
	b.ReportMetric(float64(spent[0].Microseconds())/float64(b.N), "baseline-µs/append")
	b.ReportMetric(float64(spent[1].Microseconds())/float64(b.N), "remembered-µs/append")
}
