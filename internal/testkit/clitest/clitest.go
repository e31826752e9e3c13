// Package clitest runs the counterfoil command inside a test, in a home of its own.
package clitest

import (
	"context"
	"database/sql"
	"encoding/json"
	"flag"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	_ "github.com/counterfoil-dev/counterfoil/internal/base/gcpace" // A test's server uses memory as the program does.
	"github.com/counterfoil-dev/counterfoil/internal/cli"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// The developer's own settings stay out of the tests.
func init() {
	// Many tests wait for a server's timers, so more of them can run at once than there are cores.
	testing.Init()
	_ = flag.Set("test.parallel", strconv.Itoa(3*runtime.GOMAXPROCS(0)))
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "DATAHUB_GMS_") || strings.HasPrefix(name, "COUNTERFOIL_") && !strings.HasPrefix(name, "COUNTERFOIL_TEST_") {
			os.Unsetenv(name)
		}
	}
}

// A Home is a folder with keys, and the flags that select it.
type Home struct {
	Dir string
	// Database is a PostgreSQL URL, or empty for SQLite.
	Database string
	// DataHub is a URL. If it is empty, no server is used.
	DataHub string
}

// New creates a home.
func New(t testing.TB, database string) *Home {
	t.Helper()
	h := &Home{Dir: testenv.HomeDir(t), Database: database}
	if database == "" {
		dbtest.Migrated(t, h.Dir)
	}
	h.OK(t, "init")
	return h
}

// Flags returns the flags that select the home, its ledger and its DataHub.
func (h *Home) Flags() []string {
	if h.DataHub == "" {
		return []string{"--home", h.Dir, "--database", h.Database, "--datahub", "none"}
	}
	return []string{"--home", h.Dir, "--database", h.Database, "--datahub", h.DataHub}
}

// A Result is what a command gave.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Run runs a command.
func (h *Home) Run(args ...string) Result {
	var stdout, stderr strings.Builder
	status := cli.Run(context.Background(), slices.Concat(h.Flags(), args), strings.NewReader(""), &stdout, &stderr)
	return Result{status, stdout.String(), stderr.String()}
}

// OK runs a command that must succeed, and returns its standard output.
func (h *Home) OK(t testing.TB, args ...string) string {
	t.Helper()
	result := h.Run(args...)
	if result.Status != 0 {
		t.Fatalf("counterfoil %s: exit status %d\n%s%s", strings.Join(args, " "), result.Status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// Fails runs a command that must end with a status and say something.
func (h *Home) Fails(t testing.TB, status int, saying string, args ...string) Result {
	t.Helper()
	result := h.Run(args...)
	if result.Status != status || !strings.Contains(result.Stdout+result.Stderr, saying) {
		t.Fatalf("counterfoil %s: want exit status %d and %q, got %d\n%s%s", strings.Join(args, " "), status, saying, result.Status, result.Stdout, result.Stderr)
	}
	return result
}

// Lines decodes the output of --json.
func Lines[T any](t testing.TB, output string) []T {
	t.Helper()
	var values []T
	for line := range strings.Lines(output) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			t.Fatalf("%v in %q", err, line)
		}
		values = append(values, value)
	}
	return values
}

// IDs runs a command with --json and returns the id on each line.
func (h *Home) IDs(t testing.TB, args ...string) []string {
	t.Helper()
	var ids []string
	for _, line := range Lines[struct{ ID string }](t, h.OK(t, append([]string{"--json"}, args...)...)) {
		ids = append(ids, line.ID)
	}
	return ids
}

// SQL opens the ledger's database behind its back.
func (h *Home) SQL(t testing.TB) *sql.DB {
	t.Helper()
	driver, name := "sqlite", filepath.Join(h.Dir, "ledger.db")+"?_pragma=busy_timeout(30000)"
	if h.Database != "" {
		address, err := url.Parse(h.Database)
		require.NoError(t, err)
		// Named statements would not work behind PgBouncer.
		address.RawQuery = strings.TrimPrefix(address.RawQuery+"&default_query_exec_mode=cache_describe", "&")
		driver, name = "pgx", address.String()
	}
	db, err := sql.Open(driver, name)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}
