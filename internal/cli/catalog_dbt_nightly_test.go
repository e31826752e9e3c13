//go:build integration && nightly

package cli_test

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

// A warehouse is PostgreSQL with a dbt project, and three homes that each hear of it in another way.
type warehouse struct {
	t                     *testing.T
	url, project          string
	env                   []string
	results, file, pushed *clitest.Home
	runs                  int
}

func newWarehouse(t *testing.T) *warehouse {
	require.NotEmpty(t, os.Getenv("COUNTERFOIL_TEST_DBT_BIN"), "source scripts/setup/nightly/dbt.sh first")
	w := &warehouse{t: t, url: dbtest.Postgres(t), project: t.TempDir(), results: clitest.New(t, ""), file: clitest.New(t, ""), pushed: clitest.New(t, "")}
	require.NoError(t, os.CopyFS(w.project, os.DirFS(artifact("project"))))
	w.sql(text(artifact("project", "raw.sql")))
	server := servetest.StartIn(t, w.pushed)
	token := strings.TrimSpace(w.pushed.OK(t, "token", "create", "dbt", "--scope", "changes"))
	config := write(t, w.project, "openlineage.yml", fmt.Sprintf(`transport: {type: composite, continue_on_failure: false, transports: [
  {type: file, log_file_path: %q, append: true}, {type: http, url: %q, auth: {type: api_key, apiKey: %q}}]}`, w.path("events.jsonl"), server.API, token))
	database := rt.Must(url.Parse(w.url))
	password, _ := database.User.Password()
	w.env = append(os.Environ(), "PATH="+os.Getenv("COUNTERFOIL_TEST_DBT_BIN")+":"+os.Getenv("PATH"), "OPENLINEAGE_CONFIG="+config,
		"PGPORT="+database.Port(), "PGUSER="+database.User.Username(), "PGPASSWORD="+password, "PGDATABASE="+path.Base(database.Path),
		"DO_NOT_TRACK=1", "DBT_SEND_ANONYMOUS_USAGE_STATS=false", "DBT_VERSION_CHECK=false", "NO_PROXY=127.0.0.1")
	return w
}

func (w *warehouse) path(name string) string { return filepath.Join(w.project, name) }

func (w *warehouse) sql(script string) { execute(w.t, "pgx", w.url, script) }

func (w *warehouse) catalog(h *clitest.Home) []string {
	return map[*clitest.Home][]string{
		w.results: {"--catalog", w.path("target"), "--catalog", w.url},
		w.file:    {"--catalog", w.path("events.jsonl")},
	}[h]
}

// dbt runs a command, which posts its events itself, and gives its reports to the other two homes.
func (w *warehouse) dbt(passes bool, args ...string) {
	cmd := exec.CommandContext(w.t.Context(), filepath.Join(os.Getenv("COUNTERFOIL_TEST_DBT_BIN"), "dbt-ol"), args...)
	cmd.Dir, cmd.Env = w.project, w.env
	out, err := cmd.CombinedOutput()
	require.Equal(w.t, passes, err == nil, "%s", out)
	for h, report := range map[*clitest.Home]string{w.results: "target/run_results.json", w.file: "events.jsonl"} {
		result := h.Run(append([]string{"changes", "apply", w.path(report)}, w.catalog(h)...)...)
		require.Less(w.t, result.Status, 2, result.Stderr)
	}
}

// agent runs a query, and seals its trace in each home.
func (w *warehouse) agent(query string) (ref string) {
	w.runs++
	database := path.Base(rt.Must(url.Parse(w.url)).Path)
	spans := write(w.t, w.project, "trace.json", strings.Replace(trace(w.runs, time.Now(), query), `"shop"`, `"`+database+`"`, 1))
	w.sql(query)
	for _, h := range []*clitest.Home{w.results, w.file, w.pushed} {
		h.OK(w.t, append([]string{"compile", spans}, w.catalog(h)...)...)
	}
	return fmt.Sprint("run-", w.runs)
}

func TestRealDbtFlagsTheRunsFromTheLastPassToTheRebuild(t *testing.T) {
	const price = "select price from analytics.mart_prices"
	w, want := newWarehouse(t), map[string]string{}
	testSource := []string{"test", "--select", "source:raw"}

	w.dbt(true, "build")
	want[w.agent(price)] = "unaffected"
	w.dbt(true, testSource...)
	want[w.agent(price)] = "at-risk"
	w.sql(`INSERT INTO raw.prices VALUES ('c', NULL, true, '', now())`)
	w.dbt(true, "run")
	want[w.agent(price)] = "at-risk"
	ofSeed, ofSource := w.agent("select name from analytics.regions"), w.agent("select price from raw.prices")
	w.dbt(false, testSource...)
	want[w.agent(price)] = "at-risk"
	w.sql(`UPDATE raw.prices SET price = 30 WHERE sku = 'c'`)
	w.dbt(true, testSource...)
	want[w.agent(price)] = "at-risk"
	want[w.agent("select price from analytics.stg_prices")] = "unaffected" // A view is right when its source is.
	w.dbt(true, "run")
	want[w.agent(price)] = "unaffected"

	for name, h := range map[string]*clitest.Home{"dbt's results": w.results, "a file of events": w.file, "posted events": w.pushed} {
		t.Run(name, func(t *testing.T) {
			h.Run(append([]string{"campaigns", "--drain"}, w.catalog(h)...)...)
			// No event describes a seed, and with no catalog.json none has the source's columns.
			want[ofSeed] = map[*clitest.Home]string{w.results: "unaffected", w.file: "unknown", w.pushed: "unknown"}[h]
			want[ofSource] = map[*clitest.Home]string{w.results: "stale", w.file: "at-risk", w.pushed: "at-risk"}[h]
			got := map[string]string{}
			for ref := range want {
				result := h.Run(append([]string{"status", "--ref", ref, "--json"}, w.catalog(h)...)...)
				got[ref] = clitest.Lines[struct {
					State string `json:"state"`
				}](t, result.Stdout)[0].State
			}
			require.Equal(t, want, got)
		})
	}
}
