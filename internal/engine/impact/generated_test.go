package impact_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
)

func TestAReaderOfAGeneratedColumnIsAtRisk(t *testing.T) {
	w := quietWorld(t, "")
	fields := []catalog.Field{{Path: "id"}, {Path: "total"}, {Path: "gross", GeneratedFrom: []string{"total"}}}
	e := w.engine()
	e.Catalog = catalog.NewSnapshot(map[string]*catalog.Asset{orders: {URN: orders, Type: "dataset", Schema: catalog.NewSchema(fields, time.Time{})}}).Catalog()
	byDigest := dbom.Item{Type: dbom.TypeDependency, Table: "orders", Keys: []string{w.keys.Commitment.Column("gross")}, KeyCoverage: "complete"}
	want := map[string]string{w.add(w.run(1, orders, "gross")): "at-risk", w.add(w.turn(1, byDigest)): "at-risk", w.add(w.run(1, orders, "id")): "unaffected"}
	_, _, err := e.Recall(t.Context(), impact.RecallRequest{Asset: orders, Fields: []string{"total"}})
	require.NoError(t, err)
	for id, state := range want {
		require.EqualValues(t, state, w.status(id).State)
	}
	w.expectAgreement()
}
