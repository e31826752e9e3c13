package catalog

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

func named(name string) string { return Settings{}.Dataset("postgres", "shop", "public", name) }

// table takes columns as name or name:type.
func table(name, columns string) *Asset {
	a := &Asset{URN: named(name), Type: "dataset", Storage: Stored}
	var fields []Field
	for column := range strings.FieldsSeq(columns) {
		name, nativeType, _ := strings.Cut(column, ":")
		fields = append(fields, NewField(name, nativeType, true))
	}
	if fields != nil {
		a.Schema = NewSchema(fields, time.Time{})
	}
	return a
}

func view(name, columns, sql string) *Asset {
	a := table(name, columns)
	a.Storage, a.Inputs, a.Definition = View, InputsListed, &Definition{SQL: sql}
	return a
}

func part(assets ...*Asset) Part {
	byURN := map[string]*Asset{}
	for _, a := range assets {
		byURN[a.URN] = a
	}
	return Part{Snapshot: NewSnapshot(byURN)}
}

func TestSpread(t *testing.T) {
	copied := table("copied", "p")
	copied.Inputs = InputsListed
	copied.AddUpstream(named("prices"))
	copied.ColumnLineage = []ColumnLineage{{[]string{urn.SchemaField(named("prices"), "price")}, []string{urn.SchemaField(copied.URN, "p")}}}
	incremental := view("incremental", "sku", "select sku from prices")
	incremental.Definition.Partial = true
	c := Combine(Settings{}, part(
		table("prices", "sku price active note"), copied, incremental,
		view("staged", "sku cents", "select sku, price * 100 as cents from prices where active"),
		view("star", "", "select * from staged"),
		view("skus", "sku", "select sku from star"),
		view("of_copy", "one", "select 1 as one from copied"),
		view("stale", "sku other", "select sku from prices"),
	)).Catalog()
	unknown := Effect{Unknown: true}
	for column, want := range map[string]map[string]Effect{
		"PRICE": {
			"staged": {Columns: []string{"cents"}}, "star": {Columns: []string{"cents"}}, "skus": {},
			"copied": {Columns: []string{"p"}, Unknown: true}, "of_copy": unknown, "incremental": unknown, "stale": unknown,
		},
		"active": {"staged": {All: true}, "skus": {All: true}, "copied": unknown},
		"note":   {"staged": {}, "star": {}, "skus": {}},
	} {
		s := c.Spread(t.Context(), named("prices"), []string{column}, 10, 100)
		for name, effect := range want {
			require.Contains(t, s.Effects, named(name))
			require.Equal(t, effect, s.Effects[named(name)], "%s in %s", column, name)
		}
	}
	require.True(t, c.Spread(t.Context(), named("prices"), nil, 10, 100).Effects[named("of_copy")].All)
	require.False(t, c.Spread(t.Context(), named("prices"), []string{"note"}, 1, 100).Effects[named("staged")].Clears("sku"))
}

func TestWhoseLineageIsKnown(t *testing.T) {
	c := Combine(Settings{SourceTables: []string{"shop.public.RAW_*"}}, part(
		table("raw_prices", "a"), table("loaded", "a"),
		view("known", "a", "select a from raw_prices"),
		view("of_loaded", "a", "select a from known union select a from loaded"),
		view("of_absent", "a", "select a from shop.public.absent"),
		view("of_function", "a", "select price_of(a) as a from known"),
	)).Catalog()
	for name, want := range map[string]Lineage{
		"raw_prices": {Known: true}, "loaded": {}, "absent": {},
		"known":       {Known: true, Upstream: []string{named("raw_prices")}},
		"of_loaded":   {Known: true, Upstream: []string{named("known"), named("loaded")}},
		"of_absent":   {Known: true, Upstream: []string{named("absent")}},
		"of_function": {Upstream: []string{named("known")}},
	} {
		got, err := c.Lineage(t.Context(), named(name))
		require.NoError(t, err)
		require.Equal(t, want.Known, got.Known, name)
		require.ElementsMatch(t, want.Upstream, got.Upstream, name)
	}
}

func TestCombineMakesOneAssetOfATable(t *testing.T) {
	described := table("Prices", "price:text")
	described.Schema.Fields[0].Labels.Tags = []string{"urn:li:tag:money"}
	hub := part(described)
	hub.OwnURNs = true
	s := Combine(Settings{}, part(table("prices", "PRICE:numeric"), view("v", "", "select 1 from prices"), table("a", ""), table("A", "")), hub)
	require.Equal(t, []string{named("A"), named("Prices"), named("a"), named("v")}, s.URNs())
	field := s.Asset(named("Prices")).Schema.Fields[0]
	require.Equal(t, "numeric", field.NativeType)
	require.Equal(t, []string{"urn:li:tag:money"}, field.Labels.Tags)
	require.Equal(t, []string{named("Prices")}, s.Asset(named("v")).Targets[Upstream])
}

func TestDatasetFollowsTheSettings(t *testing.T) {
	s := Settings{Systems: map[string]Location{"postgresql": {Instance: "eu", Environment: "dev"}}}
	require.Equal(t, "urn:li:dataset:(urn:li:dataPlatform:postgres,eu.shop.public.a%2Cb,DEV)", s.Dataset("postgres", "shop", "public", "a,b"))
	require.Equal(t, "urn:li:dataset:(urn:li:dataPlatform:mysql,shop.t,PROD)", s.Dataset("mysql", "def", "shop", "t"))
}

func TestCompare(t *testing.T) {
	prices := table("prices", "sku:text price:numeric(10,2)")
	deprecated := *prices
	deprecated.Deprecation = &Deprecation{}
	mart := func(sql string) *Asset { return view("mart", "", sql) }
	template := func(sql, template string) *Asset {
		a := mart(sql)
		a.Definition.Template = template
		return a
	}
	base := mart("select sku, price from prices")
	for _, c := range []struct {
		old, next *Asset
		want      string
	}{
		{base, mart("SELECT sku,\n  price -- in euros\nFROM prices;"), ""},
		{base, mart("select sku, price * 100 as price from prices"), "definition-changed price"},
		{base, mart("select sku, price from prices where price > 0"), "definition-changed"},
		{base, mart("select sku, 1 as one from prices"), "field-added one; field-removed price"},
		{base, mart("select sku, price from prices pivot"), "definition-changed"},
		{view("mart", "sku price", base.Definition.SQL), view("mart", "sku", "select sku from prices"), "field-removed price"},
		{template("select 1", "select {{ x }}"), template("", "select {# one #}\n{{ x }}"), ""},
		{template("select 1", "select {{ x }}"), template("", "select {{ y }}"), "definition-changed"},
		{base, table("other", ""), "asset-removed"},
		{prices, table("prices", "SKU:text price:numeric(14,2) n:int"), "field-added n; field-retyped price numeric(10,2) numeric(14,2); field-renamed sku"},
		{prices, table("prices", ""), ""},
		{prices, &deprecated, "deprecated"},
	} {
		var got []string
		for _, d := range Compare(Combine(Settings{}, part(prices, c.old)), Combine(Settings{}, part(prices, c.next)), time.Unix(1e9, 0)).Changes {
			require.NoError(t, d.Validate())
			require.Equal(t, c.old.URN, d.Asset)
			got = append(got, strings.TrimSpace(fmt.Sprintln(d.Kind, d.Field, d.OldType, d.NewType)))
		}
		require.Equal(t, c.want, strings.Join(got, "; "), "%+v", c.next.Definition)
	}
}
