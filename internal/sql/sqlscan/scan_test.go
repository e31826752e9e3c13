package sqlscan

import (
	"fmt"
	"strings"
	"testing"
)

// summary writes a table as its name, then ":w" or ":rw" if it is written and "*"
// if it is partial. The query's flags follow.
func summary(q Query) string {
	var words []string
	for _, t := range q.Tables {
		word := t.Name
		switch {
		case t.Written && t.Read:
			word += ":rw"
		case t.Written:
			word += ":w"
		case !t.Read:
			word += ":neither"
		}
		if t.Partial {
			word += "*"
		}
		words = append(words, word)
	}
	for i, set := range []bool{q.Writes, q.Cut, q.Unreadable} {
		if set {
			words = append(words, []string{"WRITES", "CUT", "UNREADABLE"}[i])
		}
	}
	return strings.Join(words, " ")
}

var scanCases = []struct{ system, text, want string }{
	// No tables.
	{"", "", ""},
	{"", "BEGIN; SET LOCAL statement_timeout = '5s'; SELECT 1; COMMIT;", ""},
	{"", "START TRANSACTION ISOLATION LEVEL READ COMMITTED; SAVEPOINT a; ROLLBACK TO SAVEPOINT a", ""},
	{"", "SELECT now(), version()", ""},
	{"oracle", "SELECT sysdate FROM DUAL", ""},
	{"mysql", "SELECT @@version; SHOW TABLES; USE shop; SET NAMES utf8mb4", ""},

	// Scopes.
	{"", "SELECT 1 FROM b, a JOIN b ON true WHERE x IN (SELECT y FROM c)", "b a c"},
	{"", "WITH a AS (SELECT x FROM a) SELECT x FROM a, s.a", "a s.a"},
	{"", "WITH a AS (SELECT 1) SELECT 1 FROM a; SELECT 1 FROM a", "a"},
	{"mssql", "WITH t AS (SELECT id FROM e UNION ALL SELECT e.id FROM e JOIN t ON t.id = e.boss) SELECT id FROM t", "e"},
	{"", "WITH t AS (SELECT id FROM e UNION ALL SELECT id FROM t) SELECT id FROM t", "e UNREADABLE"},
	{"", "WITH gone AS (DELETE FROM a WHERE x RETURNING *) INSERT INTO b SELECT * FROM gone", "a:rw* b:w* WRITES"},
	{"", "SELECT extract(day FROM d), trim(x FROM y), substring(s FROM n) FROM t WHERE a IS DISTINCT FROM b", "t"},
	{"", "SELECT count(*), a * b FROM t", "t"},
	{"", "SELECT t FROM t", "t*"},
	{"", "SELECT 1 FROM a NATURAL JOIN b, c", "a* b* c"},
	{"", "SELECT s.a.* FROM s.a, r.a", "s.a* r.a"},
	{"snowflake", "SELECT $2 FROM t", "t*"},
	{"snowflake", "SELECT hash(*) FROM t", "t*"},

	// Changes.
	{"", "INSERT INTO t (a, b) VALUES (1, 2), (3, DEFAULT)", "t:w WRITES"},
	{"", "INSERT INTO t VALUES (1)", "t:w* WRITES"},
	{"", "INSERT INTO t (a) SELECT b FROM u RETURNING id", "t:rw u WRITES"},
	{"", "INSERT INTO t (SELECT b FROM u)", "t:w* u WRITES"},
	{"", "INSERT INTO t (a) VALUES ($1) ON CONFLICT (a) DO UPDATE SET n = t.n + excluded.n WHERE t.open", "t:rw WRITES"},
	{"mysql", "INSERT IGNORE INTO t (a) VALUES (?) ON DUPLICATE KEY UPDATE a = VALUES(a)", "t:rw* WRITES"},
	{"mysql", "REPLACE INTO t SET a = 1", "t:w WRITES"},
	{"sqlite", "INSERT OR REPLACE INTO t (a) VALUES (?1)", "t:w WRITES"},
	{"", "UPDATE t SET a = 1", "t:w WRITES"},
	{"", "UPDATE t x SET (a, b) = (SELECT c, d FROM u) FROM v WHERE v.id = x.id", "t:rw u v WRITES"},
	{"mysql", "UPDATE a JOIN b ON a.id = b.id JOIN c ON c.id = b.id SET b.x = c.x", "a:rw b:rw c WRITES"},
	{"mssql", "UPDATE o SET o.x = 1 OUTPUT inserted.x FROM dbo.orders o JOIN c ON c.id = o.c", "dbo.orders:rw* c WRITES"},
	{"mysql", "DELETE o FROM orders o JOIN c ON c.id = o.c", "orders:rw c WRITES"},
	{"", "DELETE FROM t USING u WHERE u.id = t.id", "t:rw u WRITES"},
	{"postgresql", "DELETE FROM t USING other.t WHERE 1 = 1", "t:w other.t WRITES"},
	{"", "MERGE INTO t USING (SELECT id, v FROM u) s ON s.id = t.id WHEN MATCHED AND s.v = 0 THEN DELETE " +
		"WHEN MATCHED THEN UPDATE SET v = s.v WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)", "t:rw u WRITES"},
	{"", "SELECT a INTO backup FROM t", "backup:w* t WRITES"},
	{"", "CREATE TEMP TABLE IF NOT EXISTS x AS SELECT a FROM t WITH NO DATA", "x:w* t WRITES"},
	{"", "CREATE OR REPLACE VIEW v (a) AS WITH c AS (SELECT a FROM t) SELECT a FROM c", "v:w* t WRITES"},
	{"", "CREATE TABLE x (id int REFERENCES t (id), note text DEFAULT 'from y')", "x:w* t* WRITES"},
	{"", "CREATE UNIQUE INDEX i ON t (a)", "t:w* WRITES"},
	{"", "ALTER TABLE s.t DROP COLUMN a; ALTER TABLE u RENAME TO v", "s.t:w* u:w* v:w* WRITES"},
	{"", "DROP TABLE IF EXISTS a, b; TRUNCATE c", "a:w* b:w* c:w* WRITES"},
	{"", "TRUNCATE TABLE c CASCADE", "c:w* WRITES UNREADABLE"},
	{"", "COPY t (a) FROM STDIN WITH (FORMAT csv); COPY (SELECT a FROM u) TO '/tmp/u'; COPY v TO STDOUT", "t:w u v* WRITES"},
	{"", "EXPLAIN DELETE FROM t", "t"},
	{"", "EXPLAIN ANALYZE DELETE FROM t", "t:w WRITES"},
	{"", "DESCRIBE a; TABLE b; SHOW COLUMNS FROM c; EXPLAIN (FORMAT JSON) SELECT 1 FROM d", "a* b* c* d"},
	{"", "PREPARE p (int) AS SELECT a FROM t; DECLARE c CURSOR FOR SELECT a FROM u", "t u"},
	{"mssql", "SET NOCOUNT ON DECLARE @n int = (SELECT max(a) FROM t) SELECT a FROM u SELECT b FROM v", "t u v"},
	{"mssql", "BEGIN TRY DELETE FROM t END TRY", "t:w WRITES"},
	{"oracle", "BEGIN UPDATE t x SET (x.a, x.b) = (SELECT 1, 2 FROM dual); END;", "t:w WRITES"},
	{"", "GRANT SELECT, UPDATE ON t TO r; REVOKE SELECT ON t FROM r; SHOW TABLES FROM d", ""},
	{"mssql", "BEGIN TRAN UPDATE t SET a = 1 COMMIT", "t:w WRITES"},

	// Dialects.
	{"", `SELECT 1 FROM "My ""S""" . "t.x", ` + "`b`.`c`, [d e].[f]", `My "S".t.x b.c d e.f`},
	{"mssql", "SELECT TOP (5) [a]]b] FROM db..t WITH (NOLOCK), #tmp (NOLOCK) CROSS APPLY (SELECT 1 x FROM u) y", "db..t #tmp u"},
	{"mssql", "SELECT CONVERT(varchar(9), d, 1), DATEADD(day, 1, d), N'x' FROM t OPTION (RECOMPILE)", "t"},
	{"bigquery", "SELECT * EXCEPT (a) FROM `my-p.d.t`, my-p-1.d.u, UNNEST(xs) x WITH OFFSET n QUALIFY n = 1", "my-p.d.t* my-p-1.d.u*"},
	{"bigquery", "SELECT i.sku, STRUCT(1 AS a), [1, 2][OFFSET(0)] FROM d.orders o, o.items i", "d.orders"},
	{"bigquery", "SELECT a FROM my-project-123.d.t", "my-project-123.d.t"},
	{"snowflake", "SELECT v:a.b::string, f.value FROM db.s.t, LATERAL FLATTEN(input => v) f // FROM u", "db.s.t"},
	{"mysql", "SELECT a FROM 2024_sales FORCE INDEX (i) JOIN b LIMIT 1, 2 # FROM u", "2024_sales b"},
	{"mysql", "SELECT group_concat(a ORDER BY b SEPARATOR ','), d + INTERVAL 1 DAY, x 'alias' FROM t", "t"},
	{"oracle", "SELECT a FROM t, u WHERE t.id = u.id(+) AND ROWNUM < :1 START WITH a = 1 CONNECT BY PRIOR a = b", "t u"},
	{"", "SELECT a FROM t WHERE b IN (?, $1, :b, :2, @p1, %s, %(name)s, $x, ?3)", "t"},
	{"", "SELECT größe FROM 販売.注文 JOIN заказы ON true", "販売.注文 заказы"},
	{"", "SELECT a FROM t WHERE b LIKE 'x' ESCAPE '\\' AND c = 'a\\nb' AND d IN (SELECT e FROM u)", "t u"},

	// Cut text.
	{"", "SELECT a FROM t WHERE b = 'op", "t CUT"},
	{"", "SELECT a FROM t WHERE b IN (SELECT c FROM ord", "t CUT"},
	{"", "SELECT a FROM t /* op", "t CUT"},
	{"", "SELECT a FROM t WHERE", "t CUT"},
	{"", "SELECT a FROM t ORDER", "t CUT"},
	{"", "SELECT a FROM s.", "CUT"},
	{"", "SELECT o.a, o.b", "CUT"},
	{"", "SELECT a FROM t JOIN s.c", "t CUT"},
	{"", "SELECT a FROM t JOIN s.customers c", "t s.customers CUT"},
	{"", "SELECT a FROM t, ord...", "t CUT"},
	{"", "SELECT a FROM t, ord… [truncated]", "t CUT"},
	{"", "SELECT a FROM t, 注\xe6\x96", "t CUT"},

	// Unreadable parts.
	{"", "CALL refresh(1)", "UNREADABLE"},
	{"mssql", "EXEC sp_executesql N'SELECT a FROM t'", "UNREADABLE"},
	{"", "DO $$ BEGIN DELETE FROM t; END $$", "UNREADABLE"},
	{"", "SELECT settle_invoices(3)", "UNREADABLE"},
	{"", "SELECT billing.rate(a) FROM t", "t UNREADABLE"},
	{"", "SELECT query_to_xml('SELECT 1 FROM u', true, true, '') FROM t", "t UNREADABLE"},
	{"", "SELECT a FROM report(1) r JOIN t ON true", "t UNREADABLE"},
	{"", "SELECT a FROM 'data.csv', t", "t UNREADABLE"},
	{"", `SELECT a FROM "alice.csv"`, "UNREADABLE"},
	{"bigquery", "SELECT a FROM `d.events_*`", "d.events UNREADABLE"},
	{"", "SELECT a FROM {{ ref('u') }} JOIN t ON true", "t UNREADABLE"},
	{"", "SELECT a FROM orders_{year}", "UNREADABLE"},
	{"", "SELECT a FROM orders_%s", "UNREADABLE"},
	{"", "SELECT ... FROM t", "t UNREADABLE"},
	{"", "SELECT odd(a b c), d e f FROM t; SELECT 1 FROM u", "t u UNREADABLE"},
	{"", "SELECT a FROM t WHERE b = 'x\\' OR c IN (SELECT d FROM u) --'", "t UNREADABLE"},
	{"mysql", "SELECT a FROM t /*!50000 , u */", "t UNREADABLE"},
	{"", "CREATE FUNCTION f() RETURNS int AS 'SELECT 1 FROM t' LANGUAGE sql", "WRITES UNREADABLE"},
	{"sqlite", "SELECT a FROM t WHERE a IN u", "t UNREADABLE"},
	{"", "SELECT 1 end FROM t", "UNREADABLE"},
	{"postgresql", "SELECT a FROM t -- and\r, u", "t UNREADABLE"},
	{"oracle", "UPDATE (SELECT a FROM t) SET a = 1", "t WRITES UNREADABLE"},
	{"", "hgetall user:1", "UNREADABLE"},
}

func TestScan(t *testing.T) {
	for _, c := range scanCases {
		if got := summary(Scan(c.text, Options{System: c.system})); got != c.want {
			t.Errorf("%q, %s\n got: %s\nwant: %s", c.system, c.text, got, c.want)
		}
	}
}

func TestAtEnd(t *testing.T) {
	for text, want := range map[string]bool{
		"SELECT 1 FROM t": true, `SELECT 1 FROM "s"`: true,
		"SELECT 1 FROM t;": false, "SELECT 1 FROM t x": false, "SELECT 1 FROM t, t": false,
	} {
		if got := Scan(text, Options{}).Tables[0].AtEnd; got != want {
			t.Errorf("%s: AtEnd is %v", text, got)
		}
		if dropped := len(Scan(text, Options{Cut: true}).Tables) == 0; dropped != want {
			t.Errorf("%s, known to be cut: dropped is %v", text, dropped)
		}
	}
}

// hugeTexts returns awkward texts whose length grows with n.
func hugeTexts(n int) map[string]string {
	var tables, ctes strings.Builder
	for i := range n {
		fmt.Fprintf(&tables, "t%d, ", i)
		fmt.Fprintf(&ctes, "c%d AS (SELECT * FROM c%d, c%d, t), ", i+1, i, i)
	}
	return map[string]string{
		"parentheses": "SELECT " + strings.Repeat("(", n) + "1" + strings.Repeat(")", n),
		"subqueries":  strings.Repeat("SELECT a FROM (", n),
		"cases":       "SELECT " + strings.Repeat("CASE WHEN ", n),
		"intervals":   "SELECT " + strings.Repeat("INTERVAL a.b + INTERVAL - ", n) + strings.Repeat("(", n),
		"brackets":    "SELECT a" + strings.Repeat("[a", n),
		"wide":        "SELECT " + strings.Repeat("a, ", n) + "a FROM " + tables.String() + "t",
		"ctes":        "WITH " + ctes.String() + "z AS (SELECT 1) SELECT a FROM z",
		"name":        "SELECT a FROM " + strings.Repeat("x", n),
	}
}

func TestLimitsMakeTextUnreadable(t *testing.T) {
	texts := hugeTexts(20_000)
	texts["tokens"] = "INSERT INTO t VALUES " + strings.Repeat("(1),", maxTokens) + "(1)"
	for name, text := range texts {
		if !Scan(text, Options{}).Unreadable {
			t.Errorf("%s: read as if whole", name)
		}
	}
}
