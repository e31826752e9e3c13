package sqlscan

import (
	"slices"
	"strings"
	"testing"
)

// identifiers writes each table with its candidates and the names that may be its
// columns, and "?" if the list is not whole. Functions and flags follow.
func identifiers(q Query) string {
	var words []string
	for i, t := range q.Tables {
		names, whole := q.Identifiers(i)
		word := t.Name
		if t.Candidates != nil {
			word += "[" + strings.Join(t.Candidates, " ") + "]"
		}
		word += "(" + strings.Join(names, " ") + ")"
		if !whole {
			word += "?"
		}
		words = append(words, word)
	}
	for _, name := range q.Functions {
		words = append(words, "calls:"+name)
	}
	switch {
	case q.NeedsCatalog && q.Unreadable:
		words = append(words, "CATALOG")
	case q.Unreadable:
		words = append(words, "UNREADABLE")
	}
	return strings.Join(words, " ")
}

type formCase struct{ system, text, want string }

var formCases = []formCase{
	// Functions.
	{"postgresql", "SELECT a FROM t WHERE a > get_price(x) OR get_price(1) = s.Rate()", "t(a x)? calls:get_price calls:s.Rate CATALOG"},
	{"postgresql", `SELECT age(a), pg_catalog.lower(b), "lower"(c) FROM t, jsonb_path_query_array(d, '$')`, "t(a b c d)"},
	{"postgresql", `SELECT "Lower"(a), nvl(a, 1) FROM t, range(1)`, "t(a)? calls:Lower calls:nvl calls:range CATALOG"},
	{"postgresql", "SELECT ts_rewrite(a, 'SELECT b, c FROM u'), f() FROM t", "t(a)? calls:f UNREADABLE"},
	{"postgresql", "SELECT a OPERATOR(s.===) b FROM t", "t(a b)? UNREADABLE"},
	{"mysql", "SELECT date_format(a, '%Y'), age(a) FROM t", "t(a)? calls:age CATALOG"},
	{"mysql", "SET @x = 1 + rate(2)", "calls:rate CATALOG"},
	{"mssql", "DECLARE @x varchar(9) = dbo.rate(2)", "calls:dbo.rate CATALOG"},
	{"mssql", "SELECT TOP (dbo.n()) isnull(a, 0) FROM t", "t(a)? calls:dbo.n CATALOG"},
	{"sqlite", "SELECT julianday(a), sum(leading) FROM t", "t(a leading)"},
	{"oracle", "SELECT nvl(a, 0), dbms_lob.substr(b) FROM t", "t(a b)"},
	{"oracle", "SELECT dbms_xmlgen.getxml('SELECT 1 FROM u') FROM t", "t()? UNREADABLE"},
	{"snowflake", "SELECT iff(a, 1, 2) FROM t, TABLE(flatten(b))", "t(a b)"},
	{"snowflake", "SELECT 1 FROM TABLE('u')", "UNREADABLE"},
	{"snowflake", "SELECT 1 FROM TABLE(report(1))", "calls:report CATALOG"},
	{"bigquery", "SELECT SAFE.parse_date('', a), NET.HOST(b), d.f(c) FROM d.t", "d.t(a b c)? calls:d.f CATALOG"},
	{"duckdb", "SELECT list_sum(a) FROM t, query_table('u')", "t(a)? UNREADABLE"},
	{"clickhouse", "SELECT sumIf(a, b), uniqArrayIf(c), quantile(0.9)(d), extract(e, 'x') FROM t", "t(a b c d e)"},
	{"clickhouse", "SELECT dictGetString('u', 'b', a) FROM t", "t(a)? UNREADABLE"},
	{"clickhouse", "SELECT 1 FROM format(CSV, '1')", "UNREADABLE"},
	{"redshift", `SELECT listagg("a"), f_rate(b) FROM t`, "t(a b)? calls:f_rate CATALOG"},
	{"athena", "SELECT approx_distinct(a) FROM t", "t(a)"},
	{"databricks", "SELECT collect_list(a) FROM t", "t(a)"},
	{"", "SELECT strftime('%Y', a), date_trunc('day', b), jsonb_agg(c) FROM t", "t(a b c)"},
	{"", "SELECT toStartOfDay(a) FROM t", "t(a)? calls:toStartOfDay CATALOG"},

	// Columns in places that look like something else.
	{"postgresql", "SELECT json_object('a': amount, k : t.v ABSENT ON NULL) FROM t", "t(amount k v)"},
	{"mssql", "SELECT json_object('a':amount) FROM t", "t(amount)"},
	{"", "SELECT json_object('a':amount) FROM t", "t(amount)"},
	{"snowflake", "SELECT v:a.b FROM t", "t(v)"},
	{"duckdb", `SELECT status: o.amount, "O".tax FROM o: orders ORDER BY ALL`, "orders(amount tax)"},
	{"duckdb", "SELECT 1 FROM a, (SELECT x)", "a(x)"},
	{"", "SELECT [a - b] FROM t", "t(a - b)?"},
	{"sqlite", "SELECT text 'label' FROM t", "t(text)"},
	{"sqlite", "SELECT rowid FROM t", "t(rowid)?"},
	{"mysql", "SELECT prior p FROM t WHERE MATCH(a) AGAINST(b IN BOOLEAN MODE)", "t(a b boolean mode p prior)"},
	{"bigquery", "SELECT a.* REPLACE (b.x AS y) FROM d.a, d.b", "d.a(y)? d.b(x y)"},
	{"bigquery", "SELECT to_json_string(orders) FROM `p.d.orders`", "p.d.orders(orders)?"},
	{"bigquery", "SELECT i FROM p.d.orders, orders.items AS i", "p.d.orders(i items)"},
	{"bigquery", "SELECT 1 FROM `p.d.orders` WHERE EXISTS (SELECT 1 FROM orders.basket.items)", "p.d.orders(basket)"},
	{"bigquery", "SELECT 1 FROM sales.sales, sales.orders", "sales.sales(orders) sales.orders()"},
	{"redshift", "SELECT i.sku FROM orders o, o.items i", "orders(items)"},
	{"", "SELECT 1 FROM orders o, o.items i", "orders(items) o.items()"},
	{"clickhouse", "SELECT t.a FROM t FINAL LEFT ARRAY JOIN items AS i, tags", "t(a items tags)"},
	{"clickhouse", "SELECT t.a FROM t x", "t(t)?"},
	{"clickhouse", "SELECT default.t.a FROM default.t", "default.t(a)"},
	{"postgresql", "SELECT max((SELECT 1)) OVER (ORDER BY a) FROM t", "t(a)"},
	{"postgresql", "SELECT q.x FROM t", "t(q)?"},
	{"", "SELECT 1 FROM a WHERE EXISTS (SELECT 1 FROM (SELECT count(x) FROM b) s WHERE count > 1)", "a(count x) b(x)"},

	// Tables after IN.
	{"clickhouse", "SELECT 1 FROM t WHERE x NOT IN u", "t(u x)? UNREADABLE"},
	{"clickhouse", "SELECT 1 FROM t WHERE x GLOBAL IN (d.u)", "t(d x)? UNREADABLE"},
	{"clickhouse", "SELECT 1 FROM t WHERE notIn(x, u)", "t(u x)? UNREADABLE"},
	{"clickhouse", "WITH u AS (SELECT y FROM v) SELECT 1 FROM t WHERE x IN u AND x IN (a, b)", "v(y) t(a b u x)"},
	{"", "SELECT position('a' IN y) FROM t WHERE x IN (NULL)", "t(x y)"},
	{"", "SELECT 1 FROM t WHERE x IN u", "t(u x)? UNREADABLE"},
	{"sqlite", "SELECT 1 FROM t WHERE x IN 'u'", "t(x)? UNREADABLE"},

	// FROM first, and pipes.
	{"duckdb", "FROM t", "t()?"},
	{"duckdb", "FROM t JOIN u USING (id) SELECT t.a WHERE u.b > 1 ORDER BY t.c", "t(a c id) u(b id)"},
	{"duckdb", "WITH c AS (FROM t SELECT a) SELECT trim(FROM a) FROM (FROM c) UNION BY NAME FROM u", "t(a) u()?"},
	{"postgresql", "FROM t", "UNREADABLE"},
	{"bigquery", "FROM d.t |> WHERE a > 1 |> SELECT b, c |> WHERE b = c |> LIMIT 1", "d.t(a b c)"},
	{"bigquery", "FROM d.t |> WHERE a > 1 |> ORDER BY b DESC", "d.t(a b)?"},
	{"bigquery", "FROM d.t|> EXTEND a + 1 AS x |> AGGREGATE sum(x) AS s DESC GROUP AND ORDER BY b |> WHERE s > 1", "d.t(a b x)"},
	{"bigquery", "FROM d.t |> AS o |> LEFT JOIN d.u c ON o.a = c.b |> SELECT o.x, c.y", "d.t(a x) d.u(b y)"},
	{"bigquery", "FROM d.t |> SET a = b |> DROP c |> RENAME e AS f |> SELECT f", "d.t(a b c e f)"},
	{"bigquery", "FROM d.t |> DISTINCT |> SELECT a", "d.t(a)?"},
	{"bigquery", "SELECT a FROM d.t WHERE b |> UNION ALL (FROM d.u |> SELECT c), (SELECT e FROM d.v)", "d.t(a b) d.u(c) d.v(e)"},
	{"bigquery", "FROM d.t |> CALL d.f() |> SELECT a", "d.t()? UNREADABLE"},

	// Shards.
	{"bigquery", "SELECT a FROM `p.d.e_20260101`", "p.d.e[p.d.e_20260101 p.d.e p.d.e_yyyymmdd](a)? CATALOG"},
	{"bigquery", "SELECT a FROM d.e_2026* x", "d.e[d.e d.e_yyyymmdd](a)? CATALOG"},
	{"", "SELECT a FROM `d.e_*`", "d.e[d.e d.e_yyyymmdd](a)? UNREADABLE"},
	{"", "SELECT a FROM d.e_20260101", "d.e_20260101[d.e_20260101 d.e d.e_yyyymmdd](a)? CATALOG"},
	{"postgresql", "SELECT a FROM d.e_20260101", "d.e_20260101(a)"},
}

// sessionCases have a "¶" where a new span may start.
var sessionCases = []formCase{
	{"postgresql", "SET search_path TO a;¶ SELECT x FROM t, b.u, pg_class", "a.t(x) b.u(x) pg_class(x)"},
	{"postgresql", `SET SESSION search_path = "$user", 'a', public;¶ SELECT t.x FROM t`, "t[a.t public.t](x)? CATALOG"},
	{"postgresql", "SELECT set_config('search_path', 'a', false);¶ SELECT x FROM t", "a.t(x)"},
	{"postgresql", "SELECT set_config('role', 'a', true);¶ SELECT x FROM t", "t(x)"},
	{"postgresql", "SELECT set_config($1, $2, false);¶ SELECT x FROM t", "t(x)? UNREADABLE"},
	{"postgresql", "SELECT set_config('search_path', 'a', false), x FROM t", "t(x)"},
	{"postgresql", "SET search_path TO ?;¶ SELECT x FROM t", "t(x)? UNREADABLE"},
	{"postgresql", "SET search_path TO '?';¶ SELECT x FROM a.t", "a.t(x)"},
	{"postgresql", "SET SCHEMA 'a'; RESET ALL;¶ SELECT x FROM t", "t(x)"},
	{"postgresql", "BEGIN; SET LOCAL search_path = a; SELECT x FROM t; COMMIT; SELECT y FROM t", "a.t(x) t(y)"},
	{"postgresql", "BEGIN; SET search_path = a; ROLLBACK;¶ SELECT x FROM t", "t(x)? UNREADABLE"},
	{"mysql", "USE `a`;¶ SELECT t.x FROM t, b.u", "a.t(x) b.u()"},
	{"mssql", "USE [a]\n¶SELECT 1 FROM t, s.u, b.s.v, #w", "a..t() a.s.u() b.s.v() #w()"},
	{"mssql", "SET NOCOUNT ON USE a ¶SELECT 1 FROM s.t", "a.s.t()"},
	{"snowflake", "USE ROLE r; USE DATABASE a;¶ SELECT 1 FROM t, s.u", "a.public.t() a.s.u()"},
	{"snowflake", "USE a; USE SCHEMA s;¶ SELECT 1 FROM t", "a.s.t()"},
	{"snowflake", "USE SCHEMA IDENTIFIER($s);¶ SELECT 1 FROM t", "t()? UNREADABLE"},
	{"snowflake", "SET schema = 's';¶ SELECT 1 FROM t", "t()"},
	{"databricks", "USE CATALOG a; USE s;¶ SELECT 1 FROM t", "a.s.t()"},
	{"trino", "USE a.s;¶ SELECT 1 FROM t", "a.s.t()"},
	{"duckdb", "USE a;¶ SELECT 1 FROM t", "a.t()? UNREADABLE"},
	{"oracle", "ALTER SESSION SET CURRENT_SCHEMA = a;¶ SELECT 1 FROM t", "a.t()"},
	{"bigquery", "SET @@dataset_id = 'd';¶ SELECT 1 FROM e_20260101", "d.e[d.e_20260101 d.e d.e_yyyymmdd]()? CATALOG"},
}

func TestForms(t *testing.T) {
	for _, c := range slices.Concat(formCases, sessionCases) {
		if got := identifiers(Scan(strings.ReplaceAll(c.text, "¶", ""), Options{System: c.system})); got != c.want {
			t.Errorf("%q, %s\n got: %s\nwant: %s", c.system, c.text, got, c.want)
		}
	}
}

func TestSessionOfAnEarlierSpan(t *testing.T) {
	for _, c := range sessionCases {
		earlier, later, found := strings.Cut(c.text, "¶")
		if !found {
			continue
		}
		opts := Options{System: c.system}
		q := Scan(later, opts)
		before := identifiers(q)
		if got := identifiers(q.After(Scan(earlier, opts).Session)); got != c.want {
			t.Errorf("%q, %s\n got: %s\nwant: %s", c.system, c.text, got, c.want)
		}
		if identifiers(q) != before {
			t.Errorf("%s: After changed its receiver", c.text)
		}
	}
}

func TestDoubtfulSessionsAreUnreadable(t *testing.T) {
	opts := Options{System: "postgresql"}
	for earlier, later := range map[string]string{
		"SET LOCAL search_path = a": "SELECT x FROM t",
		"SET search_path = a":       "RESET search_path; SELECT x FROM t",
	} {
		if q := Scan(later, opts).After(Scan(earlier, opts).Session); !q.Unreadable || q.NeedsCatalog {
			t.Errorf("%s, then %s: %s", earlier, later, identifiers(q))
		}
	}
}

func TestEveryEngineHasItsFunctions(t *testing.T) {
	for _, e := range engines {
		if n := len(readFunctions(e.name)); n < 100 {
			t.Errorf("%s has %d functions", e.name, n)
		}
	}
}

func TestFoldShards(t *testing.T) {
	for name, want := range map[string]string{
		"p.d.e_20260101": "p.d.e", "d.e20261231": "d.e", "d.e_*": "d.e", "d.e_202601*": "d.e", "d.e*": "d.e",
		"d.e$20260101": "d.e", "p.d.20260101": "p.d.d", "p.d.*": "p.d.d",
		"d.e_20261301": "d.e_20261301", "d.e_120260101": "d.e_120260101", "d.e_2026": "d.e_2026", "d_20260101.e": "d_20260101.e",
	} {
		if got := FoldShards(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestMayBeCut(t *testing.T) {
	x := strings.Repeat
	for text, want := range map[string]bool{
		x("a", 255): true, x("a", 256): true, x("a", 500): true, x("a", 512): true, x("a", 4096): true,
		x("é", 500): true, x("é", 250): true, x("😀", 250) + x("a", 12): true, x("注", 170): true,
		x("a", 497) + "...": true, x("a", 500) + "...": true, x("a", 500) + "…": true, x("a", 499) + "…": true,
		"": false, x("a", 254): false, x("a", 257): false, x("a", 499): false, x("é", 300): false,
	} {
		if MayBeCut(text) != want {
			t.Errorf("%d bytes of %.3s: got %v", len(text), text, !want)
		}
	}
}

func TestDetectSaysWhenTextMayBeSQL(t *testing.T) {
	for text, want := range map[string]bool{
		"select a gift from jane.doe": true, "select * from jane.doe": true, "select foo from bar": true, "use shop": true,
		`df = read_sql("SELECT a FROM t")`: true, "Run this: select * from t": true, "```sql\nPIVOT t ON a\n```": true,
		"Where is my order?": false, "select the best option from the list": false, "from london to paris": false,
		"call me at 5": false, "update me on the order": false,
	} {
		if q, ok := Detect(text, Options{}); ok || q.MaybeSQL != want || identifiers(q) != "" || !q.Session.IsZero() {
			t.Errorf("%s: got %v, %+v", text, ok, q)
		}
	}
}

func TestDetectAcceptsNewerForms(t *testing.T) {
	for text, want := range map[string]string{
		"FROM orders": "orders()?", "from stock select sku where qty > 1": "stock(qty sku)", "from d.t |> select a": "d.t(a)",
		"set search_path to a": "", "select * from alice.orders": "alice.orders()?", "select total from daily_summary": "daily_summary(total)",
		"select * from foo.bar": "foo.bar()?", "select score(a) from t where b = 1": "t(a b)? calls:score CATALOG",
	} {
		if q, ok := Detect(text, Options{}); !ok || identifiers(q) != want {
			t.Errorf("%s: got %v, %s", text, ok, identifiers(q))
		}
	}
}
