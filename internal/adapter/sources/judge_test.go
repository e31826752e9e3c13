//go:build integration

package sources

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// createViews returns the SQL of each line of a file that PostgreSQL takes as a view, by the view's name.
func (s server) createViews(file string) map[string]string {
	views := map[string]string{}
	for i, line := range strings.Split(contents(s.t, file), "\n") {
		name := fmt.Sprint("v", i+1)
		if strings.HasPrefix(line, "--") || strings.Contains(line, ";") {
			continue
		}
		if _, err := s.Exec("CREATE VIEW " + name + " AS " + line); err == nil {
			views[name] = line
		}
	}
	return views
}

// catalogs returns one with the views as PostgreSQL prints them, and one with them as they were written.
func (s server) catalogs(views map[string]string) map[string]*catalog.Catalog {
	printed, written := open(s.t, s.url), map[string]*catalog.Asset{}
	for name, sql := range views {
		written[s.table(name)] = &catalog.Asset{URN: s.table(name), Type: "dataset", Definition: &catalog.Definition{SQL: sql}}
	}
	both := catalog.Combine(none, catalog.Part{Snapshot: catalog.NewSnapshot(written)}, catalog.Part{Snapshot: printed})
	return map[string]*catalog.Catalog{"printed": printed.Catalog(), "written": both.Catalog()}
}

func (s server) texts(query string) (all []string) {
	rows, err := s.Query(query)
	require.NoError(s.t, err, query)
	defer rows.Close()
	for rows.Next() {
		var text string
		require.NoError(s.t, rows.Scan(&text))
		all = append(all, text)
	}
	require.NoError(s.t, rows.Err())
	return all
}

// For each column of each table that a view reads, PostgreSQL says whether the view depends on it.
func TestPostgresJudgesWhichColumnsAViewUses(t *testing.T) {
	db, corpus := newPostgres(t), testenv.Path("internal", "sql", "sqlscan", "testdata")
	db.run(contents(t, corpus+"/schema.sql"))
	views := db.createViews(corpus + "/queries.sql")
	require.Greater(t, len(views), 80)
	facts := db.texts(`SELECT concat_ws('|', r.ev_class::regclass, c.relname, a.attname, bool_or(d.refobjsubid = a.attnum))
		FROM pg_rewrite r JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
		JOIN pg_class c ON c.oid = d.refobjid AND c.relkind = 'r' AND c.relnamespace = 'public'::regnamespace
		JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 GROUP BY r.ev_class, c.relname, a.attname`)
	for form, c := range db.catalogs(views) {
		spreads := map[[2]string]*catalog.Spread{}
		used, unused, cleared := 0, 0, 0
		for _, fact := range facts {
			parts := strings.Split(fact, "|")
			view, column := parts[0], [2]string{parts[1], parts[2]}
			if spreads[column] == nil {
				spreads[column] = c.Spread(t.Context(), db.table(column[0]), column[1:], 10, 1000)
			}
			switch clears := spreads[column].Effects[db.table(view)].Clears(""); {
			case parts[3] == "t":
				used++
				// As written, a wildcard in a subquery does not need the columns that PostgreSQL expands it to.
				if clears && (form == "printed" || !strings.Contains(views[view], "(SELECT * ")) {
					t.Errorf("%s: %v is cleared, and used by %s", form, column, views[view])
				}
			case clears:
				unused, cleared = unused+1, cleared+1
			default:
				unused++
			}
		}
		t.Logf("%s: %d views, %d used columns, %d of %d unused ones cleared", form, len(views), used, cleared, unused)
		require.GreaterOrEqual(t, cleared*10, unused*9, form)
	}
}

// Each column is overwritten in turn, and no column of a view whose values change may have been cleared.
func TestPostgresJudgesWhichColumnsAChangeReaches(t *testing.T) {
	db := newPostgres(t)
	db.SetMaxOpenConns(1)
	tables := [][]string{{"t", "a", "b", "c", "d"}, {"u", "a", "e", "f", "g"}, {"w", "h", "i"}}
	const random = "floor(random() * 4)::int"
	db.run("SELECT setseed(0.5); SET jit = off") // Compiling the one large query takes far longer than running it.
	for _, table := range tables {
		db.run(fmt.Sprintf("CREATE TABLE %s AS SELECT %s AS %s FROM generate_series(1, 20)", table[0], random, strings.Join(table[1:], ", "+random+" AS ")))
	}
	views := db.createViews("testdata/views.sql")
	require.Len(t, views, strings.Count(contents(t, "testdata/views.sql"), "\n")-1)
	var selects []string
	for name := range views {
		selects = append(selects, "SELECT '"+name+"' AS name, to_jsonb(v) AS j FROM "+name+" v")
	}
	values := `SELECT concat_ws('|', name, key, string_agg(value::text, ' ' ORDER BY value))
		FROM (` + strings.Join(selects, " UNION ALL ") + `) rows, jsonb_each(j) GROUP BY name, key`
	catalogs, reached := db.catalogs(views), 0
	for _, table := range tables {
		for _, column := range slices.Repeat(table[1:], 3) {
			before := db.texts(values)
			db.run(fmt.Sprintf("UPDATE %s SET %s = %s", table[0], column, random))
			different := slices.DeleteFunc(db.texts(values), func(line string) bool { return slices.Contains(before, line) })
			reached += len(different)
			for form, c := range catalogs {
				effects := c.Spread(t.Context(), db.table(table[0]), []string{column}, 10, 1000).Effects
				for _, line := range different {
					if parts := strings.Split(line, "|"); effects[db.table(parts[0])].Clears(parts[1]) {
						t.Errorf("%s: %s.%s changes %s, which is cleared, in %s", form, table[0], column, parts[1], views[parts[0]])
					}
				}
			}
		}
	}
	t.Logf("%d views, %d changed columns", len(views), reached)
	require.Greater(t, reached, 300)
}
