package impact_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// allSources lets a world with no catalog clear the readers of other tables.
const allSources = `catalog: {source_tables: ["*"]}`

func table(name, database string, columns ...string) dbom.Item {
	return dbom.Item{Type: dbom.TypeDependency, Via: "db-span", State: "observed", Table: name, Database: database, Columns: columns, ColumnCoverage: "complete"}
}

var badTotals = impact.RecallRequest{Asset: orders, Fields: []string{"net_total"}}

func TestWithNoCatalogOnlySourceTablesAreCleared(t *testing.T) {
	const doubted, cleared = "unknown-origin", "not-a-dependency"
	for settings, want := range map[string][5]string{
		"":         {doubted, doubted, doubted, doubted, doubted},
		allSources: {cleared, cleared, cleared, cleared, cleared},
		`catalog: {source_tables: [shop.public.*]}`:                    {cleared, doubted, cleared, doubted, doubted},
		`catalog: {source_tables: [shop.public.RAW_*, "*.customers"]}`: {doubted, cleared, doubted, doubted, cleared},
	} {
		w := quietWorld(t, "", settings)
		c := w.expectRecall(badTotals, map[string]string{
			w.add(w.turn(1, table("orders", "", "net_total"))):           "name-match",
			w.add(w.turn(1, table("orders", "", "id"))):                  "field-unused",
			w.add(w.turn(1, table("public.prices", "", "id"))):           want[0],
			w.add(w.turn(1, table("raw_prices", "", "id"))):              want[1],
			w.add(w.turn(1, table("prices", "shop|public", "id"))):       want[2],
			w.add(w.turn(1, table("marts.prices", "shop|public", "id"))): want[3],
			w.add(w.run(1, customers, "id")):                             want[4],
		})
		var sealed []string
		for _, item := range rt.Must(rt.Must(w.ledger.Find(t.Context(), c.Receipt)).Parse()).Items() {
			if reach := statement.ReadReach(item); reach != nil {
				sealed = reach.SourceTables
			}
		}
		require.Equal(t, w.app().Config.Catalog.SourceTables, sealed)
	}
}

func TestEachCureReachesAnOpenCampaign(t *testing.T) {
	for name, cure := range map[string]func(*world){
		"source tables": func(w *world) { w.configure("", allSources) },
		"a catalog":     func(w *world) { w.DataHub = w.hub.URL },
	} {
		w := quietWorld(t, "")
		other := w.add(w.run(-1, customers, "id"))
		require.Equal(t, 1, w.apply(retyped(orders, "net_total"))[0].Counts.Unknown, name)
		w.expect(other, "unknown", "")
		cure(w)
		require.Zero(t, w.apply()[0].Counts.Unknown, name)
		// A command that is given no catalog takes nothing back.
		w.DataHub = ""
		require.Empty(t, w.apply(), name)
		w.expect(other, "unaffected", "")
	}
}
