package cli_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/trust"
)

type imported struct{ Added, Known, Skipped int }

func importing(t *testing.T, h *lt.Home, want imported, args ...string) {
	t.Helper()
	if got := clitest.Lines[imported](t, h.OK(t, append([]string{"import", "--json"}, args...)...))[0]; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// sameKeys returns a home with the keys of another, and a ledger of its own.
func sameKeys(t *testing.T, h *lt.Home, database string) *clitest.Home {
	twin := &clitest.Home{Dir: testenv.HomeDir(t), Database: database}
	rt.Must(0, os.CopyFS(filepath.Join(twin.Dir, "keys"), os.DirFS(h.Config.Keys)))
	rt.Must(0, os.WriteFile(filepath.Join(twin.Dir, "trust.json"), []byte(lt.Read(h.Config.Trust)), 0o600))
	return twin
}

func TestImportFromAnotherHome(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		theirs, ours := lt.New(t, ""), lt.New(t, database)
		ours.Fill(t, 2)
		ids := theirs.Fill(t, 5)
		theirs.OK(t, "prune", ids[1])
		bundle, policy, before := theirs.Out(t, "export"), theirs.Config.Trust, lt.Read(ours.Config.Trust)
		ours.Fails(t, 1, "--trust", "import", bundle)
		ours.Fails(t, 1, "--add-keys", "import", "--trust", policy, bundle)
		ours.Fails(t, 1, "bundle-too-short", "import", "--trust", policy, "--add-keys", lt.File(t, lt.Lines(bundle)[:4]...))
		ours.Fails(t, 2, "not a bundle", "import", lt.File(t, lt.Lines(bundle)[1]))
		if ours.Count(t, "receipts") != 2 || lt.Read(ours.Config.Trust) != before {
			t.Fatal("a refused import changed the home")
		}
		importing(t, ours, imported{Added: 6}, "--trust", policy, "--add-keys", bundle)
		next := theirs.NextRun(1)
		next.Header.Ended = time.Now().Add(time.Hour)
		theirs.Add(t, next)
		importing(t, ours, imported{Added: 1, Known: 6}, "--trust", policy, "--add-keys", theirs.Out(t, "export"))
		ours.OK(t, "doctor")
		ours.OK(t, "verify", "--complete", "--allow-withheld-items", ours.Out(t, "export"))
		// Each home has an issuer and the console's key, which signed nothing in the bundle.
		if keys := ours.Keys().Policy.Keys; len(theirs.Keys().Policy.Keys) != 2 || len(keys) != 3 || keys[2].Status != trust.StatusRetired {
			t.Error("the foreign key belongs in our policy alone, as retired")
		}
	})
}

func TestImportIsAllOrNothing(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		source := lt.New(t, "")
		target := lt.Open(t, sameKeys(t, source, database))
		source.Fill(t, 700)
		good := source.Out(t, "export")
		checkpoint := source.OK(t, "checkpoint")
		source.OK(t, "key", "add", rt.Must(trust.KeyOf(rt.Issuer)).String(), "--name", "other")
		source.AddAs(t, source.Keys(), rt.Issuer, source.NextRun(1))
		target.Fails(t, 1, "unknown-issuer", "import", "--trust", source.Config.Trust, source.Out(t, "export"))
		if n := target.Count(t, "receipts") + target.Count(t, "terms") + target.Count(t, "log_nodes"); n != 0 {
			t.Fatalf("%d rows were left behind", n)
		}
		importing(t, target, imported{Added: 700}, good)
		if target.OK(t, "checkpoint") != checkpoint {
			t.Error("a complete bundle did not give the same log")
		}
	})
}

func restore(t *testing.T, h *lt.Home, backup string) *lt.Home {
	twin := sameKeys(t, h, "")
	rt.Must(0, os.WriteFile(filepath.Join(twin.Dir, "ledger.db"), []byte(lt.Read(backup)), 0o600))
	return lt.Open(t, twin)
}

func TestRestoreFromAnOldBackup(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.New(t, database)
		h.Fill(t, 20)
		backup := h.Out(t, "backup")
		if entries := rt.Must(os.ReadDir(filepath.Dir(backup))); len(entries) != 1 {
			t.Errorf("the backup left %v", entries)
		}
		h.Fill(t, 5)
		kept, bundle := h.Out(t, "checkpoint"), h.Out(t, "export")

		forked := restore(t, h, backup)
		forked.OK(t, "doctor")
		forked.Fails(t, 1, "rolled-back", "doctor", "--since", kept)
		forked.Fails(t, 1, "bundle-too-old", "verify", "--since", kept, forked.Out(t, "export"))
		for range 6 {
			forked.Add(t, forked.NextRun(2))
		}
		forked.Fails(t, 1, "[fork]", "doctor", "--since", kept)
		forked.Fails(t, 1, "fork", "verify", "--since", kept, forked.Out(t, "export"))
		forked.Fails(t, 1, "history has forked", "export", "--since", kept, "--out", "-")

		mended := restore(t, h, backup)
		importing(t, mended, imported{Added: 5, Known: 20}, bundle)
		mended.OK(t, "doctor", "--since", kept)
	})
}

func TestBackupWhileOthersWrite(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.New(t, database)
		h.Fill(t, 300)
		checkpoint, backup := h.OK(t, "checkpoint"), lt.File(t)
		rt.Must(0, h.Ledger.CopyTo(t.Context(), backup, func(int) { h.Fill(t, 20) }))
		restored := restore(t, h, backup)
		restored.OK(t, "doctor")
		if restored.OK(t, "checkpoint") != checkpoint {
			t.Error("the backup is not of one moment")
		}
	})
}
