package app_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// firstRelease opens the home and the SQLite ledger that the first release wrote.
func firstRelease(t *testing.T) *app.App {
	dir, release := t.TempDir(), testenv.Path("testdata", "released", "v1")
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(release, "home"))))
	for _, key := range rt.Must(filepath.Glob(filepath.Join(dir, "keys", "*"))) {
		require.NoError(t, os.Chmod(key, 0o600))
	}
	zipped := bytes.NewReader(rt.Must(os.ReadFile(filepath.Join(release, "sqlite.db.gz"))))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "ledger.db"), rt.Must(io.ReadAll(rt.Must(gzip.NewReader(zipped)))), 0o600))
	a := rt.Must(app.Open(dir, "--datahub=none"))
	t.Cleanup(func() { a.Close() })
	return a
}

func TestTextOfTheFirstReleaseIsEncryptedOnUpgrade(t *testing.T) {
	a := firstRelease(t)
	onDisk := func() (all string) {
		for _, path := range rt.Must(filepath.Glob(filepath.Join(a.Config.Dir, "ledger.db*"))) {
			all += string(rt.Must(os.ReadFile(path)))
		}
		return all
	}
	before := onDisk()
	var files string
	for _, r := range rt.Must(rt.Must(a.Plans(t.Context(), nil)).List(t.Context(), "", 100)) {
		files += string(plan.Canonical(r.File))
	}
	for _, text := range []string{"ALTER TABLE billing DROP COLUMN insurer;", "Names do not matter here.", "no longer permits"} {
		found := []bool{strings.Contains(before, text), strings.Contains(files, text), strings.Contains(onDisk(), text)}
		require.Equal(t, []bool{true, true, false}, found, "%q on disk before, in the plans, and on disk after", text)
	}
}

func TestPlansOfTheFirstReleaseFollowFromItsLog(t *testing.T) {
	a, ctx := firstRelease(t), t.Context()
	derived, l := rt.Must(a.Derived(ctx)), rt.Must(a.Ledger(ctx))
	differences := func() (found []string) {
		for _, d := range derived {
			require.NoError(t, d.Check(ctx, func(detail string) { found = append(found, detail) }))
		}
		return found
	}
	require.Empty(t, differences())
	for _, table := range []string{"plans", "plan_steps", "proposal_plans", "rights_events"} {
		require.NoError(t, l.Write(ctx, func(tx db.Session) error { return tx.Exec(`DELETE FROM ` + table) }))
		require.NotEmpty(t, differences(), table)
		for _, d := range derived {
			require.NoError(t, d.Repair(ctx))
		}
		require.Empty(t, differences(), table)
	}

	policy, held := rt.Must(a.Config.ReadPolicy()), 0
	require.NoError(t, ledger.EachParsed(l.Records(ctx, ledger.Filter{Kind: dbom.KindOutcome}), func(_ int64, r *receipt.Receipt) error {
		holds, err := plan.OutcomeHolds(ctx, l, policy, r)
		require.Equal(t, statement.ReadOutcome(r.Header()).NeedsApproval(), holds)
		if holds {
			held++
		}
		return err
	}))
	require.Equal(t, 10, held)
}
