package sources

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/dbt"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

var none catalog.Settings

func recorded(elem ...string) string {
	return testenv.Path(append([]string{"testdata", "catalogs", "dbt"}, elem...)...)
}

func shop(name string) string { return none.Dataset("postgres", "shop", name) }

func open(t testing.TB, values ...string) *catalog.Snapshot {
	t.Helper()
	s, err := Open(t.Context(), none, values...)
	require.NoError(t, err)
	return s
}

func save(t testing.TB, name, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func contents(t testing.TB, file string) string {
	t.Helper()
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(data)
}

func columns(a *catalog.Asset) string {
	var all []string
	for _, f := range a.Schema.Fields {
		all = append(all, f.Path+" "+f.NativeType)
	}
	return strings.Join(all, "; ")
}

func effect(t *testing.T, s *catalog.Snapshot, root, column, on string) catalog.Effect {
	t.Helper()
	effects := s.Catalog().Spread(t.Context(), root, []string{column}, 10, 1000).Effects
	require.Contains(t, effects, on)
	return effects[on]
}

// unknownOrigins returns those, among an entity and all that is upstream of it, whose lineage is not known.
func unknownOrigins(t *testing.T, s *catalog.Snapshot, entity string) (unknown []string) {
	t.Helper()
	for queue, i := []string{entity}, 0; i < len(queue); i++ {
		l, err := s.Catalog().Lineage(t.Context(), queue[i])
		require.NoError(t, err)
		if !l.Known {
			unknown = append(unknown, queue[i])
		}
		for _, parent := range l.Upstream {
			if !slices.Contains(queue, parent) {
				queue = append(queue, parent)
			}
		}
	}
	slices.Sort(unknown)
	return unknown
}

func TestDbtAndItsEventsGiveOneLineage(t *testing.T) {
	events := recorded("openlineage.jsonl")
	for _, values := range [][]string{{recorded("1.11")}, {recorded("1.12", "manifest.json")}, {events}, {events, recorded("1.12")}} {
		s, prices, mart := open(t, values...), shop("raw.prices"), shop("analytics.mart_prices")
		require.Equal(t, "sku text; price numeric(10,2)", columns(s.Asset(mart)))
		require.Equal(t, catalog.Stored, s.Asset(mart).Storage)
		require.Equal(t, catalog.View, s.Asset(shop("analytics.stg_prices")).Storage)
		require.Nil(t, s.Asset(shop("analytics.stg_orders")), "an ephemeral model is no table")
		require.Empty(t, unknownOrigins(t, s, mart))

		revenue := shop("analytics.revenue")
		require.Equal(t, catalog.Effect{Columns: []string{"revenue"}}, effect(t, s, prices, "price", revenue))
		require.Equal(t, catalog.Effect{Columns: []string{"revenue"}}, effect(t, s, shop("raw.orders"), "quantity", revenue))
		require.Equal(t, catalog.Effect{All: true}, effect(t, s, prices, "active", mart))
		require.Equal(t, catalog.Effect{}, effect(t, s, prices, "note", mart))
	}
}

func TestDbtGivesOwnersTagsAndExposures(t *testing.T) {
	for _, version := range []string{"1.11", "1.12"} {
		s := open(t, recorded(version))
		mart, revenue := s.Asset(shop("analytics.mart_prices")), s.Asset(shop("analytics.revenue"))
		require.Equal(t, "urn:li:corpuser:pricing@example.com", mart.Owners[0].URN)
		require.Equal(t, "urn:li:corpuser:finance", revenue.Owners[0].URN)
		require.Equal(t, []string{"urn:li:tag:pricing"}, mart.Labels.Tags)
		require.Equal(t, []string{"urn:li:tag:money"}, mart.Schema.Fields[1].Labels.Tags)
		require.Equal(t, 2099, revenue.Deprecation.Decommission.Year())
		readers, err := s.Catalog().Downstream(t.Context(), mart.URN)
		require.NoError(t, err)
		require.Equal(t, []string{urn.Dashboard("dbt", "exposure.shop.price_board"), revenue.URN}, readers)
	}
}

func TestManifestsAloneShowWhichColumnChanged(t *testing.T) {
	old := contents(t, recorded("1.12", "manifest.json"))
	next := strings.ReplaceAll(old, "select sku, price from", "select sku, price * 2 as price from")
	changes := catalog.Compare(open(t, save(t, "old", old)), open(t, save(t, "new", next)), time.Now()).Changes
	require.Len(t, changes, 1)
	require.Equal(t, shop("analytics.mart_prices")+" definition-changed price", fmt.Sprint(changes[0].Asset, " ", changes[0].Kind, " ", changes[0].Field))
	require.Empty(t, catalog.Compare(open(t, recorded("1.11")), open(t, recorded("1.12")), time.Now()).Changes)
}

func TestAnUncompiledModelThatNamesATableHasUnknownLineage(t *testing.T) {
	parsed := strings.ReplaceAll(contents(t, recorded("1.12", "manifest.json")), `"compiled_code"`, `"left_out"`)
	require.Empty(t, unknownOrigins(t, open(t, save(t, "m", parsed)), shop("analytics.revenue")))
	parsed = strings.ReplaceAll(parsed, "where active", "join raw.stock using (sku)")
	require.Equal(t, []string{shop("analytics.stg_prices")}, unknownOrigins(t, open(t, save(t, "m", parsed)), shop("analytics.revenue")))
}

func TestAModelThatReadsBesideItsRefsHasUnknownLineage(t *testing.T) {
	withHook := func(sql string) func(map[string]any) {
		return func(model map[string]any) {
			model["config"].(map[string]any)["post-hook"] = []any{map[string]any{"sql": sql}}
		}
	}
	inPython := func(code string) func(map[string]any) {
		return func(model map[string]any) { model["language"], model["raw_code"] = "python", code }
	}
	isKnown := func(edit func(map[string]any)) bool {
		var manifest map[string]any
		require.NoError(t, json.Unmarshal([]byte(contents(t, recorded("1.12", "manifest.json"))), &manifest))
		edit(manifest["nodes"].(map[string]any)["model.shop.mart_prices"].(map[string]any))
		text, err := json.Marshal(manifest)
		require.NoError(t, err)
		return unknownOrigins(t, open(t, save(t, "m", string(text))), shop("analytics.mart_prices")) == nil
	}
	for sql, known := range map[string]bool{
		"grant select on {{ this }} to analysts":                           true,
		"vacuum {{ this }}":                                                true,
		"insert into audit.builds values ('{{ this }}', now())":            true,
		"delete from {{ this }} where price < 0":                           true,
		"insert into {{ this }} select * from {{ ref('stg_prices') }}":     true,
		"insert into {{ this }} select sku, price from raw.overrides":      false,
		"delete from {{ this }} where sku in (select sku from raw.banned)": false,
		"call fill_prices()":                                               false,
	} {
		require.Equal(t, known, isKnown(withHook(sql)), sql)
	}
	for code, known := range map[string]bool{
		`return dbt.ref("stg_prices").to_pandas().dropna()`:            true,
		`return dbt.ref("stg_prices").join(session.table("raw.fx"))`:   false,
		`return session.sql("select * from raw.fx")`:                   false,
		"return (session.read\n    .parquet('s3://prices/overrides'))": false,
		`return pd.read_csv("overrides.csv")`:                          false,
	} {
		require.Equal(t, known, isKnown(inPython(code)), code)
	}
}

// readResults returns the checks and rebuilds in dbt's results or in OpenLineage events.
func readResults(file string) (catalog.Results, error) {
	if kind, _ := KindOf(file); kind != OpenLineage {
		return dbt.ReadResults(file, "", none)
	}
	events := Pipelines{}.NewEvents()
	err := events.AddValue(file)
	return events.Results(none), err
}

func results(t *testing.T, file string) (lines []string) {
	t.Helper()
	r, err := readResults(file)
	require.NoError(t, err)
	name := func(entity string) string {
		key, _ := urn.ParseDataset(entity)
		return strings.TrimPrefix(key.Name, "shop.")
	}
	for _, c := range r.Checks {
		require.True(t, urn.Valid(c.URN) && !c.Started.IsZero() && !c.At.Before(c.Started), "%+v", c)
		lines = append(lines, fmt.Sprintf("%s%v passed=%t freshness=%t", name(c.Asset), c.Columns, c.Passed, c.Freshness))
	}
	for _, b := range r.Rebuilds {
		require.True(t, !b.Started.IsZero() && b.At.After(b.Started), "%+v", b)
		lines = append(lines, fmt.Sprintf("%s partial=%t", name(b.Asset), b.Partial))
	}
	return lines
}

func TestResults(t *testing.T) {
	built := []string{
		"raw.prices[price] passed=true freshness=false", "analytics.mart_prices[price] passed=true freshness=false",
		"analytics.mart_prices[sku] passed=true freshness=false", "analytics.mart_prices partial=false", "analytics.revenue partial=false",
	}
	failed := []string{
		"raw.prices[price] passed=false freshness=false", "analytics.mart_prices[price] passed=false freshness=false",
		"analytics.mart_prices[sku] passed=true freshness=false",
	}
	for _, version := range []string{"1.11", "1.12"} {
		require.ElementsMatch(t, append(built, "analytics.regions partial=false"), results(t, recorded(version, "run_results.json")))
		require.ElementsMatch(t, failed, results(t, recorded(version, "run_results-failed.json")))
		require.ElementsMatch(t, []string{"raw.prices[] passed=true freshness=true", "raw.orders[] passed=false freshness=true"},
			results(t, recorded(version, "sources.json")))
	}
	require.ElementsMatch(t, append(built, failed...), results(t, recorded("openlineage.jsonl")))
}

func TestOnlyARealBuildIsARebuild(t *testing.T) {
	report, manifest := contents(t, recorded("1.12", "run_results.json")), contents(t, recorded("1.12", "manifest.json"))
	read := func(report, manifest string) []string {
		file := save(t, "run_results.json", report)
		require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(file), "manifest.json"), []byte(manifest), 0o600))
		return results(t, file)
	}
	require.NotContains(t, read(strings.Replace(report, `"which":"build"`, `"which":"generate"`, 1), manifest), "analytics.revenue partial=false")
	require.Empty(t, read(strings.Replace(report, `"empty":false`, `"empty":true`, 1), manifest))
	require.Contains(t, read(report, strings.ReplaceAll(manifest, `"materialized":"table"`, `"materialized":"incremental"`)), "analytics.revenue partial=true")
	_, err := readResults(save(t, "run_results.json", report))
	require.ErrorContains(t, err, "needs the manifest")
}

func TestOpenLineageClearsOnlyWhereFiltersAreReported(t *testing.T) {
	const events = `[
{"eventType":"COMPLETE","eventTime":"2026-01-01T00:05:00Z","run":{"runId":"1"},"job":{"namespace":"spark","name":"j"},
 "outputs":[{"namespace":"s3://lake","name":"/out","facets":{"schema":{"fields":[{"name":"x","type":"int"}]},
  "symlinks":{"identifiers":[{"namespace":"hive://metastore","name":"db.out","type":"TABLE"}]},
  "columnLineage":{"fields":{"x":{"inputFields":[{"namespace":"s3://lake","name":"in","field":"a"}]}},
   "dataset":[{"namespace":"s3://lake","name":"in","field":"b"}]}}}]},
{"eventType":"START","eventTime":"2026-01-01T01:00:00+01:00","run":{"runId":"1"},"job":{"namespace":"spark","name":"j"},
 "inputs":[{"namespace":"s3://lake","name":"in"}]}]`
	file, in, out := save(t, "events", events), none.Dataset("s3", "lake/in"), none.Dataset("hive", "db.out")
	s := open(t, file)
	require.Equal(t, catalog.Effect{Columns: []string{"x"}}, effect(t, s, in, "a", out))
	require.Equal(t, catalog.Effect{All: true}, effect(t, s, in, "b", out))
	require.Equal(t, catalog.Effect{}, effect(t, s, in, "c", out))
	require.Equal(t, []string{in}, unknownOrigins(t, s, out))
	require.Equal(t, []string{"db.out partial=true"}, results(t, file))
	require.Empty(t, results(t, save(t, "failed", strings.Replace(events, "COMPLETE", "FAIL", 1))))

	s = open(t, save(t, "direct", strings.Replace(events, `"dataset"`, `"left_out"`, 1)))
	require.Equal(t, catalog.Effect{Unknown: true}, effect(t, s, in, "c", out))
}

func sqliteFile(t *testing.T, script string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "my shop.db")
	db, err := sql.Open("sqlite", file)
	require.NoError(t, err)
	_, err = db.Exec(script)
	require.NoError(t, err)
	require.NoError(t, db.Close())
	return file
}

func TestSQLite(t *testing.T) {
	file := sqliteFile(t, `CREATE TABLE prices (sku TEXT, price NUMERIC(10,2), note TEXT); CREATE TABLE gone (a);
		CREATE VIEW mart (code, cents) AS SELECT sku, price * 100 FROM prices; CREATE VIEW broken AS SELECT a FROM gone; DROP TABLE gone`)
	before := contents(t, file)
	s, prices, mart := open(t, file), none.Dataset("sqlite", "prices"), none.Dataset("sqlite", "mart")
	require.Equal(t, before, contents(t, file))
	require.Equal(t, "sku TEXT; price NUMERIC(10,2); note TEXT", columns(s.Asset(prices)))
	require.Equal(t, catalog.Effect{}, effect(t, s, prices, "note", mart))
	require.Equal(t, catalog.Effect{Columns: []string{"code"}}, effect(t, s, prices, "sku", mart))
	require.True(t, effect(t, s, prices, "price", mart).Reaches("cents"))
	require.Equal(t, []string{prices}, unknownOrigins(t, s, mart))
	require.Nil(t, s.Asset(none.Dataset("sqlite", "broken")).Schema)
}

func TestAChangeReachesGeneratedColumns(t *testing.T) {
	s := open(t, sqliteFile(t, `CREATE TABLE prices (sku TEXT, price NUMERIC(10,2), "a,b" AS (upper(sku)), gross NUMERIC(10,2) AS (round([Price] * 1.2, 2)) STORED,
		cents GENERATED ALWAYS AS (gross * 100), CHECK (price > 0)); CREATE VIEW mart AS SELECT sku, cents FROM prices`))
	prices := none.Dataset("sqlite", "prices")
	require.Equal(t, []string{"cents", "gross", "price"}, effect(t, s, prices, "price", prices).Columns)
	require.Equal(t, []string{"a,b", "sku"}, effect(t, s, prices, "sku", prices).Columns)
	require.Equal(t, catalog.Effect{Columns: []string{"cents"}}, effect(t, s, prices, "price", none.Dataset("sqlite", "mart")))

	s = open(t, save(t, "export", "table_schema,table_name,column_name,column_key,generation_expression\ns,t,price,,NULL\ns,t,gross,,(`price` * 1.2)\n"))
	require.Equal(t, []string{"gross", "price"}, effect(t, s, s.URNs()[0], "price", s.URNs()[0]).Columns)
}

func TestAZoneNeedsNoColon(t *testing.T) {
	for _, text := range []string{"2026-03-01T12:00:00.000+0000", "2026-03-01T14:00:00+02", "2026-03-01T12:00:00Z"} {
		at, err := catalog.ParseTime(text)
		require.NoError(t, err)
		require.Equal(t, "2026-03-01 12:00:00 +0000 UTC", at.UTC().String())
	}
}

func TestCSV(t *testing.T) {
	clean := contents(t, "testdata/snowflake.csv")
	spreadsheet := "\ufeffColumns of SHOP;;\r\n\r\n" + strings.NewReplacer(",", ";", "\n", "\r\n", "16777216", "16.777.216", "TABLE_NAME,C", "Table name;C").Replace(clean) + ";;;\r\n"
	for _, text := range []string{clean, spreadsheet, strings.ReplaceAll(clean, ",", "\t"), clean + clean} {
		s := open(t, save(t, "export", text))
		require.Len(t, s.URNs(), 2)
		require.Equal(t, "SKU TEXT(16777216); PRICE NUMBER(10,2)", columns(s.Asset("urn:li:dataset:(urn:li:dataPlatform:snowflake,shop.public.prices,PROD)")))
	}
	s, prices := open(t, "testdata/bigquery.csv"), "urn:li:dataset:(urn:li:dataPlatform:bigquery,acme-prod.shop.Prices,PROD)"
	require.Equal(t, "sku STRING; price NUMERIC(10, 2); origin STRUCT<country STRING, zip INT64>", columns(s.Asset(prices)))
	require.Equal(t, []string{prices}, unknownOrigins(t, s, prices))
}

func TestAViewInDataHubsFilesHasADefinition(t *testing.T) {
	file := func(sql string) string {
		return save(t, "c.json", fmt.Sprintf(`{"entityUrn":%q,"aspectName":"viewProperties","aspect":{"json":{"viewLanguage":"SQL","viewLogic":%q}}}`, shop("analytics.v"), sql))
	}
	old, next := open(t, file("select sku, price from raw.prices"), recorded("1.12")), open(t, file("select sku, 1 as price from raw.prices"), recorded("1.12"))
	require.Equal(t, catalog.Effect{Columns: []string{"price"}}, effect(t, old, shop("raw.prices"), "price", shop("analytics.v")))
	changes := catalog.Compare(old, next, time.Now()).Changes
	require.Len(t, changes, 1)
	require.Equal(t, "price", changes[0].Field)
}

func TestWhatCannotBeReadIsAnOutage(t *testing.T) {
	manifest, header := contents(t, recorded("1.12", "manifest.json")), "table_schema,table_name,column_name,data_type\n"
	for value, cause := range map[string]string{
		filepath.Join(t.TempDir(), "absent"):              "give a file",
		save(t, "f", ""):                                  "it is empty",
		save(t, "f", "[ ]"):                               "it is empty",
		save(t, "f", header):                              "it is empty",
		sqliteFile(t, "CREATE TABLE t (a); DROP TABLE t"): "it is empty",
		save(t, "f", `{"eventTime":"2026-01-01T00:00:00Z","job":{"name":"j"}}`):                         "it is empty",
		save(t, "f", "\n"+`{"eventTime":"2026-01-01 00:00","job":{"name":"j"}}`):                        "line 2: not an OpenLineage event",
		save(t, "f", `{"resourceSpans":[]}`):                                                            "no kind of catalog",
		save(t, "f", "name: shop\n"):                                                                    "no kind of catalog",
		save(t, "f", header+"s,t,a,text\n"):                                                             "catalog.platform",
		save(t, "f", header+"s,t,a,NUMBER\ns,,b,NUMBER\n"):                                              "line 3 lacks",
		save(t, "f", header+"s,t,a,NUMERIC(10,2)\n"):                                                    "line 2 has more cells",
		save(t, "f", header+"s,t,a,INT64\nS,t,b,INT64\n"):                                               "lines 2 and 3 spell",
		save(t, "f", strings.Replace(contents(t, "testdata/snowflake.csv"), "16777216", "1.68E+07", 1)): "as whole numbers",
		save(t, "f", manifest[:len(manifest)/2]):                                                        "still writing",
		save(t, "f", strings.Replace(manifest, "manifest/v12", "manifest/v13", 1)):                      `version "v13" of dbt's manifest schema`,
		recorded("1.12", "run_results.json"):                                                            "is no catalog",
		recorded("1.12", "catalog.json"):                                                                "with its manifest",
	} {
		s, err := Open(t.Context(), none, recorded("1.12"), value)
		require.Nil(t, s)
		require.ErrorContains(t, err, cause)
		require.ErrorContains(t, err, value)
	}
}

func TestNoErrorHoldsThePassword(t *testing.T) {
	// A server of the test's own that hangs up.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	for _, form := range []string{
		"postgres://u:hunter2@HOST/shop", "postgresql://HOST/shop?password=hunter2", "postgres://u:hunter2@HOST/shop?sslmode=x",
		"postgres://u:1/hunter2@HOST/shop", "postgres://u:1?hunter2@HOST/shop", "postgres://u:1#hunter2@HOST/shop",
		"postgres://u:hunter2%zz@HOST/shop", "postgres://u:a@hunter2@HOST/shop", "jdbc:postgresql://HOST/shop?password=hunter2",
		"mysql://u:hunter2@HOST/shop", "mysql://HOST/shop?password=hunter2", "mysql://u:hunter2@tcp(HOST)/shop",
		"snowflake://u:hunter2@HOST/shop", "u:hunter2@tcp(HOST)/shop", "host=HOST password=hunter2",
	} {
		value := strings.Replace(form, "HOST", listener.Addr().String(), 1)
		_, err := Open(t.Context(), none, value)
		require.Error(t, err, form)
		require.NotContains(t, err.Error()+Names([]string{value}), "hunter2", form)
	}
}
