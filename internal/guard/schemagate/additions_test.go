package schemagate_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
)

func TestANewColumnReadsOnlyTheLatestRuns(t *testing.T) {
	const addition = "ALTER TABLE commerce.orders ADD COLUMN note text"
	c := newClinic(t, "")
	c.configure("catalog:\n  files: ['" + datahubtest.ExampleCatalog() + "']\n")
	home := ledgertest.Open(t, c.Home)
	docs := make([]*dbom.Document, 201)
	for i := range docs {
		docs[i] = datahubtest.Run("pricing", i, datahubtest.Orders)
	}
	home.Add(t, docs[:3]...)
	require.Equal(t, schemagate.Decisions{AtRisk: 3}, c.judge(addition).Decisions)

	home.Add(t, docs[3:]...)
	require.Equal(t, 201, c.judge("DROP TABLE commerce.orders").Decisions.Stale)
	home.Exec(t, `UPDATE receipts SET body = id WHERE seq = 0`) // Reading it would fail.
	require.Equal(t, schemagate.Decisions{AtRisk: 200, OnlyLatest: 200}, c.judge(addition).Decisions)
	require.Contains(t, c.gate(addition).Stdout, "only the latest 200 runs")
}
