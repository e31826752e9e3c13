package sqlscan

import (
	"strings"
	"testing"
)

func schemasOf(q Query) []map[string][]string {
	catalog := map[string]string{"a": "id x Name day", "b": "id y name"}
	schemas := make([]map[string][]string, len(q.Tables))
	for i, t := range q.Tables {
		for column := range strings.FieldsSeq(catalog[t.Name]) {
			if schemas[i] == nil {
				schemas[i] = map[string][]string{}
			}
			schemas[i][strings.ToLower(column)] = []string{column}
		}
	}
	return schemas
}

func TestAttribute(t *testing.T) {
	// A "?" marks a table that is not complete.
	for _, c := range []struct{ system, text, want string }{
		{"", "SELECT NAME, x, a.x FROM a", "a(Name x)"},
		{"", "SELECT count(*) FROM a", "a()"},
		{"", "SELECT x, y FROM a JOIN b USING (id)", "a(id x) b(id y)"},
		{"", "SELECT x FROM a, elsewhere", "a(x) elsewhere()?"},
		{"", "SELECT gone FROM a, b", "a()? b()?"},
		{"", "SELECT a.gone, y FROM a, b", "a()? b(y)"},
		{"", "SELECT sum(gone) AS gone FROM a ORDER BY gone", "a()?"},
		{"", "SELECT x AS gone FROM a WHERE gone > 1", "a(x)?"},
		{"snowflake", "SELECT x AS z FROM a WHERE z > 1", "a(x)"},
		{"", "SELECT x AS id FROM a ORDER BY id", "a(x)"},
		{"", "SELECT x FROM a WHERE EXISTS (SELECT 1 FROM b WHERE name = '')", "a(x) b(name)"},
		{"", "SELECT 1 FROM a WHERE EXISTS (SELECT 1 FROM b WHERE x = y)", "a(x) b(y)?"},
		{"", "SELECT 1 FROM a WHERE EXISTS (SELECT 1 FROM elsewhere WHERE x = 1)", "a(x) elsewhere()?"},
		{"", "WITH c AS (SELECT * FROM a) SELECT c.x FROM c", "a(x)?"},
		{"", "SELECT x.field.leaf FROM a", "a(x)"},
		{"", "SELECT q.x FROM a", "a()?"},
		{"", "SELECT x FROM a WHERE", "a(x)?"},
		{"", "SELECT x FROM a; CALL p()", "a(x)?"},
		{"mssql", "SELECT DATEADD(month, 1, x) FROM a", "a(x)"},
		{"mssql", "SELECT DATEADD(month, day, x) FROM a", "a(day x)"},
		{"", "SELECT x FROM a WHERE id = :name OR id = %(day)s", "a(id x)"},
		{"mssql", "SELECT x FROM a WHERE id = @day", "a(id x)"},
		{"", "SELECT count(*) AS n FROM a GROUP BY x HAVING n > 1", "a(x)"},
		{"", "SELECT count(*) AS gone FROM a HAVING sum(gone) > 1", "a()?"},
		{"", `SELECT "x" FROM "a" WHERE "id" = 1`, "a(id x)"},
		{"", `SELECT x FROM a WHERE id = "name"`, "a(id x)?"},
		{"mysql", `SELECT x FROM a WHERE id = "name"`, "a(id x)"},
		{"sqlite", "SELECT 1 FROM a JOIN a a2 ON y = 1, b", "a()? b(y)"},
		{"", "INSERT INTO a (id, x) SELECT id, y FROM b", "a(id x) b(id y)"},
		{"", "UPDATE a SET name = y FROM b WHERE a.id = 1", "a(Name id) b(y)"},
		{"", "INSERT INTO a (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET x = excluded.day", "a(day id x)"},
		{"mssql", "UPDATE t SET x = 1 FROM a t", "a(x)"},
	} {
		q := Scan(c.text, Options{System: c.system})
		var got []string
		for i, u := range q.Attribute(schemasOf(q)) {
			entry := q.Tables[i].Name + "(" + strings.Join(u.Columns, " ") + ")"
			if !u.Complete {
				entry += "?"
			}
			got = append(got, entry)
		}
		if got := strings.Join(got, " "); got != c.want {
			t.Errorf("%q, %s\n got: %s\nwant: %s", c.system, c.text, got, c.want)
		}
	}
}

func TestAttributeTakesStoredColumns(t *testing.T) {
	q := Query{Tables: make([]Table, 2), Columns: []Column{{Name: "9f2c", Tables: []int{-1, 0, 1, 7}}}}
	usage := q.Attribute([]map[string][]string{{"9f2c": {"ID", "Id"}}})
	if got := strings.Join(usage[0].Columns, " "); got != "ID Id" || !usage[0].Complete || usage[1].Complete {
		t.Errorf("got %+v", usage)
	}
}
