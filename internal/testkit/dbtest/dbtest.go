// Package dbtest runs a test on each database that a ledger can use.
package dbtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// Each runs test on SQLite, where database is empty, and under the integration
// tag also on a new PostgreSQL database, where it is that database's URL.
func Each(t *testing.T, test func(t *testing.T, database string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, "") })
	if hasIntegrationTag() {
		t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
	}
}

// hasIntegrationTag asks at run time. A file behind the tag would have every test that
// imports this package compiled twice.
func hasIntegrationTag() bool {
	build, _ := debug.ReadBuildInfo() // Every program in a module has it.
	return slices.ContainsFunc(build.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-tags" && slices.Contains(strings.Split(s.Value, ","), "integration")
	})
}

// Postgres returns the URL of a database that is dropped after the test.
func Postgres(t testing.TB) string {
	t.Helper()
	server, err := url.Parse(os.Getenv("COUNTERFOIL_TEST_DATABASE_URL"))
	if err != nil || server.Scheme == "" {
		t.Fatal("COUNTERFOIL_TEST_DATABASE_URL is not set; run the tests through scripts/integration")
	}
	admin, err := sql.Open("pgx", server.String())
	require.NoError(t, err)
	name := "test_" + strings.ToLower(rand.Text())
	if _, err := admin.Exec("CREATE DATABASE " + name); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _, err := admin.Exec("DROP DATABASE " + name + " WITH (FORCE)"); err != nil {
			t.Error(err)
		}
		admin.Close()
	})
	server.Path = "/" + name
	return server.String()
}

var emptySQLite = sync.OnceValue(func() []byte {
	dir := rt.Must(os.MkdirTemp("", "counterfoil-empty"))
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "ledger.db")
	rt.Must(0, rt.Must(db.OpenSQLite(context.Background(), path)).Close())
	return rt.Must(os.ReadFile(path))
})

// Migrated puts an empty SQLite ledger in a folder. Copying one is much quicker than migrating it.
func Migrated(t testing.TB, dir string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "ledger.db"), emptySQLite(), 0o600))
}

// Ledger opens the ledger in a folder, or in the database if that is given, until the test ends.
func Ledger(t testing.TB, dir, database string) *ledger.Ledger {
	t.Helper()
	open := func() (*db.DB, error) { return db.OpenSQLite(t.Context(), filepath.Join(dir, "ledger.db")) }
	if database != "" {
		open = func() (*db.DB, error) {
			return db.OpenPostgres(t.Context(), func() (string, error) { return database, nil })
		}
	}
	l := rt.Must(ledger.Open(t.Context(), rt.Must(open())))
	t.Cleanup(func() { l.Close() })
	return l
}
