//go:build integration

package sqlscan

import (
	"context"
	"crypto/rand"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// judge is a PostgreSQL transaction that holds the test schema and is rolled back.
type judge struct {
	t      *testing.T
	tx     pgx.Tx
	schema map[string][]string
	// name is that of the schema, and notice the detail of the server's last notice.
	name, notice string
}

func newJudge(t *testing.T) *judge {
	url := os.Getenv("COUNTERFOIL_TEST_DATABASE_URL")
	if url == "" {
		t.Fatal("set COUNTERFOIL_TEST_DATABASE_URL to a PostgreSQL database")
	}
	j := &judge{t: t, name: "sqlscan_" + strings.ToLower(rand.Text())}
	config, err := pgx.ParseConfig(url)
	if err != nil {
		t.Fatal(err)
	}
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { j.notice = n.Detail }
	conn, err := pgx.ConnectConfig(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	tx, err := conn.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tx.Rollback(context.Background()) })

	j.tx = tx
	j.exec("CREATE SCHEMA " + j.name + "; SET LOCAL search_path = " + j.name)
	j.exec(strings.Join(readLines(t, "schema.sql"), "\n"))
	j.schema = j.columns(`SELECT table_name::text, column_name::text FROM information_schema.columns
		WHERE table_schema = current_schema()`)
	return j
}

func (j *judge) exec(sql string) {
	j.t.Helper()
	if _, err := j.tx.Conn().PgConn().Exec(j.t.Context(), sql).ReadAll(); err != nil {
		j.t.Fatalf("%s: %v", sql, err)
	}
}

// columns groups the rows of a query for (table, column or "") by table.
func (j *judge) columns(sql string) map[string][]string {
	j.t.Helper()
	rows, _ := j.tx.Query(j.t.Context(), sql)
	found := map[string][]string{}
	var table, column string
	if _, err := pgx.ForEachRow(rows, []any{&table, &column}, func() error {
		found[table] = slices.DeleteFunc(append(found[table], column), func(c string) bool { return c == "" })
		return nil
	}); err != nil {
		j.t.Fatal(err)
	}
	return found
}

// used returns the tables and columns on which a view over query depends.
func (j *judge) used(query string) map[string][]string {
	j.t.Helper()
	// The outer query lets outputs share a name.
	j.exec("CREATE VIEW probe AS SELECT 1 FROM (" + query + "\n) AS q")
	defer j.exec("DROP VIEW probe")
	return j.columns(`SELECT c.relname::text, coalesce(a.attname::text, '')
		FROM pg_rewrite r
		JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
		JOIN pg_class c ON c.oid = d.refobjid AND c.oid <> r.ev_class
		LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = d.refobjsubid
		WHERE r.ev_class = to_regclass('probe')`)
}

// schemas returns the schemas of q's tables, with one column dropped if it is named.
func (j *judge) schemas(q Query, table, dropped string) []map[string][]string {
	schemas := make([]map[string][]string, len(q.Tables))
	for i, t := range q.Tables {
		schemas[i] = map[string][]string{}
		for _, c := range j.schema[t.Name] {
			if t.Name != table || c != dropped {
				schemas[i][strings.ToLower(c)] = []string{c}
			}
		}
	}
	return schemas
}

func hasWildcard(query string) bool {
	return strings.Contains(query, "SELECT *") || strings.Contains(query, ".*") || strings.HasPrefix(query, "TABLE ")
}

func TestAgainstPostgreSQL(t *testing.T) {
	j := newJudge(t)
	queries := readLines(t, "queries.sql")
	if len(queries) < 120 {
		t.Fatalf("only %d queries", len(queries))
	}
	for _, system := range []string{"postgresql", ""} {
		var tables, complete, unused, cleared, drops int
		for _, query := range queries {
			used := j.used(query)
			q := Scan(query, Options{System: system})
			got, want := slices.Sorted(slices.Values(tableNames(q))), slices.Sorted(maps.Keys(used))
			if q.Cut || !slices.Equal(got, want) && (system != "" || !q.Unreadable) {
				t.Errorf("%q, %s: tables %q, want %q; cut %v", system, query, got, want, q.Cut)
			}
			usage := q.Attribute(j.schemas(q, "", ""))
			for table, columns := range used {
				var u Usage
				i := slices.Index(tableNames(q), table)
				if i >= 0 {
					u = usage[i]
				}
				tables++
				if u.Complete {
					complete++
				} else if !hasWildcard(query) {
					t.Logf("%q, %s: %s is not complete", system, query, table)
				}
				for _, c := range j.schema[table] {
					listed := slices.Contains(u.Columns, c)
					switch {
					case !slices.Contains(columns, c):
						if !hasWildcard(query) {
							unused++
							if u.Complete && !listed {
								cleared++
							}
						}
					case u.Complete && !listed:
						t.Errorf("%q, %s: %s is complete without %s", system, query, table, c)
					case u.Complete:
						drops++
						if q.Attribute(j.schemas(q, table, c))[i].Complete {
							t.Errorf("%q, %s: %s is complete after dropping %s", system, query, table, c)
						}
					}
				}
			}
		}
		share := 100 * float64(cleared) / float64(unused)
		t.Logf("system %q: %d queries, %d of %d tables complete, %d of %d unused columns cleared (%.1f%%), %d drops tried",
			system, len(queries), complete, tables, cleared, unused, share, drops)
		if share < 90 {
			t.Errorf("system %q: only %.1f%% of unused columns are cleared", system, share)
		}
	}
}
