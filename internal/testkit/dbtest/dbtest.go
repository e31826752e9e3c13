// Package dbtest runs a test on each database that a ledger can use.
package dbtest

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver
)

// Each runs test on SQLite, where database is empty, and under the integration
// tag also on a new PostgreSQL database, where it is that database's URL.
func Each(t *testing.T, test func(t *testing.T, database string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, "") })
	if integration {
		t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
	}
}

// Postgres returns the URL of a database that is dropped after the test.
func Postgres(t testing.TB) string {
	t.Helper()
	server, err := url.Parse(os.Getenv("COUNTERFOIL_TEST_DATABASE_URL"))
	if err != nil || server.Scheme == "" {
		t.Fatal("COUNTERFOIL_TEST_DATABASE_URL is not set; run the tests through scripts/integration")
	}
	admin, err := sql.Open("pgx", server.String())
	if err != nil {
		t.Fatal(err)
	}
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
