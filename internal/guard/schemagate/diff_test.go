package schemagate_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/sql/ddl"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func (c *clinic) diff(old, next string, flags ...string) schemagate.Report {
	c.Helper()
	result := c.Home.Run(append([]string{"gate", "diff", old, next, "--json", "--requester", "ci"}, flags...)...)
	require.NotEmpty(c, result.Stdout, result.Stderr)
	report := clitest.Lines[schemagate.Report](c, result.Stdout)[0]
	require.Equal(c, map[bool]int{true: 0, false: 1}[report.Passes], result.Status, result.Stderr)
	return report
}

// edited returns a copy of a file with one text replaced.
func edited(t testing.TB, file, from, to string) string {
	require.Contains(t, ledgertest.Read(file), from)
	return ledgertest.File(t, strings.ReplaceAll(ledgertest.Read(file), from, to))
}

func TestADbtPullRequestIsGatedByItsManifests(t *testing.T) {
	c := newClinic(t, "")
	const query = "select sku, price from"
	target := testenv.Path("testdata", "catalogs", "dbt", "1.12")
	old := ledgertest.File(t, ledgertest.Read(filepath.Join(target, "manifest.json")))
	c.configure("catalog:\n  files: ['" + target + "']\n")
	c.ran(1, "pricing_agent", "shop", "SELECT price FROM analytics.mart_prices")
	c.ran(2, "stock_agent", "shop", "SELECT sku FROM analytics.mart_prices")
	c.configure("")

	for _, harmless := range []string{query, "SELECT sku, /* each */ price FROM", "select sku, price, 1 as one from"} {
		assert.Equal(t, gate.Allow, c.diff(old, edited(t, old, query, harmless)).Verdict, harmless)
	}
	cents := edited(t, old, query, "select sku, price * 100 as price from")
	comment := c.Fails(t, 1, "Schema gate: review, pending", "gate", "diff", old, cents, "--markdown", "--requester", "ci").Stdout
	assert.Contains(t, comment, "This changes `mart_prices.price`, which 1 dashboard and 1 decision of `pricing_agent` used.")

	held := c.diff(old, cents)
	assert.Contains(t, c.OK(t, "plans", held.Plan), "mart_prices.price")
	c.approve(held.Plan, "--reason", "agreed")
	c.OK(t, "apply", held.Plan)
	assert.True(t, c.diff(old, cents).Passes)
	assert.False(t, c.diff(old, edited(t, old, query, "select sku, price * 1000 as price from")).Passes, "another change to the same column")

	unread := c.diff(old, edited(t, old, "select sku, price, note from", "select sku, price, upper(note) as note from"))
	assert.Equal(t, ddl.RedefineColumn, unread.Changes[0].Operation)
	assert.False(t, slices.ContainsFunc(unread.Usages, func(u schemagate.Usage) bool { return u.Dashboards > 0 }), "the column reaches no dashboard")
}

func TestADiffGetsTheVerdictOfItsStatement(t *testing.T) {
	c := offline(t)
	const header = "table_catalog,table_schema,table_name,column_name,data_type\n" +
		"clinic,public,billing,patient_name,text\nclinic,public,billing,room_number,integer\n"
	const insurer = "clinic,public,billing,insurer,text\n"
	c.configure("catalog:\n  platform: postgres\n  files: ['" + clinicFile + "']\n")
	old := ledgertest.File(t, header+insurer)
	for sql, next := range map[string]string{
		dropInsurer:                         header,
		"ALTER TABLE billing ADD ward text": header + insurer + "clinic,public,billing,ward,text\n",
		"ALTER TABLE billing ALTER room_number TYPE bigint": strings.Replace(header, "integer", "bigint", 1) + insurer,
		"ALTER TABLE billing ALTER room_number TYPE date":   strings.Replace(header, "integer", "date", 1) + insurer,
	} {
		want, got := c.judge(sql), c.diff(old, ledgertest.File(t, next))
		assert.Equal(t, []any{want.Verdict, want.Rules, want.Score}, []any{got.Verdict, got.Rules, got.Score}, sql)
		assert.Nil(t, got.Migration)
	}
	c.Fails(t, 2, "missing.json", "gate", "diff", old, "missing.json")
	c.Fails(t, 2, "cannot load the catalog", "gate", "diff", old, ledgertest.File(t, ""))
}
