package query_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func appOf(t testing.TB, h *clitest.Home) *app.App {
	a := rt.Must(app.Open(h.Dir, "--database="+h.Database, "--datahub="+cmp.Or(h.DataHub, "none")))
	t.Cleanup(func() { a.Close() })
	return a
}

func serviceOf(t testing.TB, h *clitest.Home) *query.Service {
	return rt.Must(appOf(t, h).Query(t.Context()))
}

var (
	orders, customers = datahubtest.Orders, datahubtest.Customers
	events            = datahubtest.OrderEvents
	noon              = ledgertest.Noon
)

// A world is a home whose catalog has orders downstream of events.
type world struct {
	*ledgertest.Home
	t    testing.TB
	runs int
}

func newWorld(t testing.TB, database string) *world {
	w := &world{Home: ledgertest.New(t, database), t: t}
	config := fmt.Sprintf("catalog:\n  files: [%q]\n", testenv.Path("examples", "catalog.json"))
	rt.Must(0, os.WriteFile(filepath.Join(w.Dir, "config.yaml"), []byte(config), 0o600))
	return w
}

func (w *world) service() *query.Service { return serviceOf(w.t, w.Home.Home) }

// run returns a run that started some minutes before noon and used just these columns.
func (w *world) run(agent string, minutes int, asset string, columns ...string) *dbom.Document {
	w.runs++
	doc := datahubtest.Run(agent, w.runs, asset)
	doc.Header.Started = noon.Add(-time.Duration(minutes) * time.Minute)
	doc.Header.Ended = doc.Header.Started.Add(time.Second)
	use := &doc.Items[0]
	use.Via, use.Table, use.Columns, use.ColumnCoverage = "db-span", query.ShortName(asset), columns, "complete"
	return doc
}

func opaque(doc *dbom.Document) *dbom.Document {
	doc.Header.Gaps = []string{"opaque-tool"}
	return doc
}

// retype makes a real change at noon, and returns its campaign.
func (w *world) retype(asset, field string) impact.Campaign {
	set := rt.Must(change.NewSet(change.Change{Asset: asset, Kind: change.FieldRetyped, Field: field, OccurredAt: noon}))
	rt.Must(feed.AddSets(w.t.Context(), w.Ledger, "test", set))
	return clitest.Lines[impact.Campaign](w.t, w.Run("--json", "campaigns", "--drain").Stdout)[0]
}

// resolve has a plan to recover a run approved and applied.
func (w *world) resolve(id string, how ...string) {
	key := filepath.Join(w.t.TempDir(), "approver.pem")
	w.OK(w.t, "key", "add", "--generate", key, "--name", "risk-team", "--role", "approver")
	plan := clitest.Lines[struct{ Plan string }](w.t, w.OK(w.t, append([]string{"--json", "recover", id}, how...)...))[0].Plan
	w.OK(w.t, "approve", plan, "--key", key)
	w.OK(w.t, "apply", plan)
}

// every follows cursors to the end, and counts the pages that the bound on work cut short.
func every[T any](t *testing.T, limit int, ask func(query.Paging) ([]T, query.Page)) (all []T, incomplete int) {
	t.Helper()
	for paging, pages := (query.Paging{Limit: limit}), 0; ; pages++ {
		some, page := ask(paging)
		require.LessOrEqual(t, len(some), limit)
		require.Equal(t, page.Next != "", page.Truncated)
		require.Less(t, pages, 2000, "the cursor does not advance")
		all, paging.Cursor = append(all, some...), page.Next
		if !page.ScanComplete {
			incomplete++
		}
		if !page.Truncated {
			return all, incomplete
		}
	}
}

func each[T, U any](values []T, of func(T) U) (mapped []U) {
	for _, value := range values {
		mapped = append(mapped, of(value))
	}
	return mapped
}
