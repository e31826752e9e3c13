// Package derivedtest checks and repairs the tables that follow from the log, and gives
// a home a new ledger that has only its receipts.
package derivedtest

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// Differences returns what the checks find.
func Differences(t testing.TB, all ...audit.Derived) (found []string) {
	t.Helper()
	for _, d := range all {
		require.NoError(t, d.Check(t.Context(), func(detail string) { found = append(found, detail) }))
	}
	return found
}

// Repair repairs twice, and expects no difference to be left.
func Repair(t testing.TB, all ...audit.Derived) {
	t.Helper()
	for range 2 {
		for _, d := range all {
			require.NoError(t, d.Repair(t.Context()))
		}
		require.Empty(t, Differences(t, all...))
	}
}

// Edit runs a statement that must change a row.
func Edit(t testing.TB, home *clitest.Home, statement string) {
	t.Helper()
	result, err := home.SQL(t).Exec(statement)
	require.NoError(t, err, statement)
	rows, err := result.RowsAffected()
	require.NoError(t, err)
	require.Positive(t, rows, statement)
}

// Imported returns a home with the same keys and settings, whose new SQLite ledger has
// imported the whole log.
func Imported(t testing.TB, home *clitest.Home) *clitest.Home {
	t.Helper()
	bundle, other := filepath.Join(t.TempDir(), "bundle.jsonl"), &clitest.Home{Dir: testenv.HomeDir(t)}
	home.OK(t, "export", "--out", bundle)
	require.NoError(t, os.CopyFS(other.Dir, os.DirFS(home.Dir)))
	ledgerFiles, _ := filepath.Glob(filepath.Join(other.Dir, "ledger.db*"))
	keyFiles, _ := filepath.Glob(filepath.Join(other.Dir, "keys", "*"))
	for _, path := range ledgerFiles {
		require.NoError(t, os.RemoveAll(path))
	}
	for _, path := range keyFiles {
		if extension := filepath.Ext(path); extension == ".pem" || extension == ".key" {
			require.NoError(t, os.Chmod(path, 0o600))
		} else {
			require.NoError(t, os.RemoveAll(path))
		}
	}
	other.OK(t, "import", bundle)
	return other
}

// OnDisk reports whether any file of a home's SQLite ledger holds a text.
func OnDisk(t testing.TB, home *clitest.Home, text string) bool {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(home.Dir, "ledger.db*"))
	require.NotEmpty(t, paths)
	for _, path := range paths {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
			return true
		}
	}
	return false
}
