package sqlscan

import (
	"reflect"
	"strings"
	"testing"
)

func TestDetectRejectsProse(t *testing.T) {
	texts := append(readLines(t, "prose.txt"), "", "  ", "-- select id from orders", `{"sql": "SELECT * FROM t"}`,
		"```python\nselect * from t\n```", "# Notes\nselect one from below")
	for _, text := range texts {
		for _, system := range []string{"", "postgresql", "mysql"} {
			if q, ok := Detect(text, Options{System: system}); ok || len(q.Tables) > 0 {
				t.Errorf("%q: %q is taken for SQL: %s", system, text, summary(q))
				break
			}
		}
	}
}

func TestDetectAcceptsSQL(t *testing.T) {
	for text, want := range map[string]string{
		"select id from orders":                          "orders",
		"select name from users where id = 3":            "users",
		"SELECT ID FROM ORDERS":                          "ORDERS",
		"SELECT Name FROM Artist":                        "Artist",
		"Select * From Album":                            "Album*",
		"select count(*) from invoice":                   "invoice",
		"select total from sales.invoice":                "sales.invoice",
		"select first_name, hired from employees":        "employees",
		"select a from t where b = 1":                    "t",
		"select * from a join b on a.id = b.id":          "a* b*",
		"select 名前 from 顧客 where 番号 = 1":                 "顧客",
		"SET search_path TO shop; select id from orders": "shop.orders",
		"delete from cart; select * from t":              "t* UNREADABLE",
		"SHOW CREATE TABLE orders":                       "orders*",
		"select customer from orders":                    "orders",
		"select name from customer":                      "customer",
		"select Name from Artist order by Name limit 5":  "Artist",
		"SELECT a FROM t LIMIT 5 FORMAT JSON":            "t",
		"select a, b from t":                             "t",
		"explain select id from t":                       "t",
		"explain select id from bar":                     "bar",
		"SELECT 1":                                       "",
		"insert into log values (1, 'from Alice')":       "log:w* WRITES",
		"update orders set status = 'sent'":              "orders:w WRITES",
		"DELETE FROM sessions":                           "sessions:w WRITES",
		"delete from cart where id = 1":                  "cart:rw WRITES",
		"DROP TABLE tennis":                              "tennis:w* WRITES",
		"drop table if exists tennis":                    "tennis:w* WRITES",
		"TRUNCATE audit_log;":                            "audit_log:w* WRITES",
		"DESCRIBE sales.order_items":                     "sales.order_items*",
		"create table note (id int, body text);":         "note:w* WRITES",
		"ALTER TABLE orders DROP COLUMN tax":             "orders:w* WRITES",
		"CALL settle_orders(3)":                          "UNREADABLE",
		"begin; update t set a = 1; commit":              "t:w WRITES",
		"\ufeff -- why\n/* so */ (select * from t)":      "t*",
		"```sql\nselect foo from bar\n```":               "bar",
		"```\nSELECT a FROM t\n```\nThat is from Alice.": "t",
		"```SELECT a FROM t```":                          "t",
		"SELECT * FROM t; select one from below":         "t* UNREADABLE",
		"SELECT * FROM t; delete Alice":                  "t* UNREADABLE",
		"SELECT * FROM t; select foo from bar":           "t* bar",
		"SELECT o.customer_id, o.net_to":                 "CUT",
		"SELECT a FROM s.orders o JOIN s.c":              "s.orders CUT",
		"select id from orders where note = 'from Ali":   "orders CUT",
		"SELECT * FROM orders WHERE a = 1 FROBNICATE b":  "orders* UNREADABLE",
		"SELECT * FROM {table}":                          "UNREADABLE",

		"```sql\nSELECT a FROM t\n```\n```sql\nSELECT b FROM u\n```": "t UNREADABLE",
	} {
		if q, ok := Detect(text, Options{}); !ok || summary(q) != want {
			t.Errorf("%s\n got: %v, %s\nwant: %s", text, ok, summary(q), want)
		}
	}
}

func TestDetectAgreesWithScan(t *testing.T) {
	opts := Options{System: "postgresql"}
	for _, text := range readLines(t, "queries.sql") {
		if strings.HasPrefix(text, "TABLE ") {
			continue // two words cannot be told from prose
		}
		if q, ok := Detect(text, opts); !ok || !reflect.DeepEqual(q, Scan(text, opts)) {
			t.Errorf("%s: got %v, %s", text, ok, summary(q))
		}
	}
}

func TestDetectRejectsWithoutAllocating(t *testing.T) {
	text := strings.Repeat("Where is my order? ", 100)
	if n := testing.AllocsPerRun(10, func() { Detect(text, Options{}) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
