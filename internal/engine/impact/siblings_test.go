package impact_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// pair gives a table a dbt node as its sibling.
func (w *world) pair(name string) (table, node string) {
	table, node = ledgertest.Table(name), "urn:li:dataset:(urn:li:dataPlatform:dbt,"+name+",PROD)"
	for own, twin := range map[string]string{table: node, node: table} {
		w.hub.Put(own, "siblings", fmt.Sprintf(`{"primary":%t,"siblings":[%q]}`, own == node, twin))
	}
	return table, node
}

type nothingUnsealed struct{}

func (nothingUnsealed) Giving(context.Context, []usage.Topic) ([]*usage.Run, error) { return nil, nil }

func (nothingUnsealed) All(context.Context) ([]*usage.Run, error) { return nil, nil }

func TestARecallOfASiblingReachesReadersAndForecasts(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	sales, node := w.pair("shop.sales")
	reader := w.add(w.run(1, sales, "total"))
	w.add(w.run(1, node, "total"))
	w.expectRecall(impact.RecallRequest{Asset: node, Fields: []string{"total"}}, map[string]string{
		reader:                       "used-field-changed",
		w.add(w.run(1, sales, "id")): "field-unused",
		w.add(w.turn(1, table("shop.sales", "", "total"))): "name-match",
	})
	drafts := []*usage.Run{usage.Read(w.entry(w.run(2, sales, "total")).Receipt())}
	concerns := rt.Must(w.engine().NewForecaster().Forecast(t.Context(), drafts, nil, nothingUnsealed{}))
	require.True(t, concerns[0].Quarantined, "%+v", concerns)

	// The catalog parts them, and a table that is new to the ledger has it read again.
	for _, own := range []string{sales, node} {
		w.hub.Put(own, "siblings", `{"primary":false,"siblings":[]}`)
	}
	w.add(w.run(1, customers, "id"))
	w.apply()
	require.EqualValues(t, "stale", w.status(reader).State)
	w.expectAgreement()
	w.OK(t, "doctor")
}

func TestATableThatASiblingBuildsIsNoSource(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "", allSources)
	mart, node := w.pair("shop.mart")
	w.hub.Put(mart, "subTypes", `{"typeNames":["Table"]}`)
	w.hub.Put(node, "viewProperties", `{"materialized":false,"viewLogic":"SELECT * FROM {{ somewhere }}","viewLanguage":"SQL"}`)
	w.expectRecall(badTotals, map[string]string{w.add(w.run(1, mart, "total")): "unknown-origin"})
}
