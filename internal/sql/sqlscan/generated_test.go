//go:build integration

package sqlscan

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A columnSet holds "schema.table.column", in lower case.
type columnSet map[string]bool

// A parseJudge learns what a statement uses from PostgreSQL's parse tree, where the
// columns are marked for the check of privileges. That covers whole rows and changes,
// which the dependencies of a view do not.
type parseJudge struct {
	*judge
	tables    map[string]relation  // by OID
	byName    map[string][]string  // columns
	functions map[string]columnSet // by OID and by name
}

func newParseJudge(t *testing.T) *parseJudge {
	j := &parseJudge{newJudge(t), map[string]relation{}, map[string][]string{}, map[string]columnSet{}}
	j.exec("CREATE SCHEMA " + j.name + "_tenant; SET LOCAL debug_pretty_print = off; SET LOCAL log_min_messages = fatal")
	for _, schema := range []string{j.name + "_tenant", j.name} {
		j.exec("SET LOCAL search_path = " + schema)
		for _, table := range generatedTables[:4] {
			j.exec("CREATE TABLE " + table.name + " (" + strings.Join(table.columns, " int, ") + " int)")
		}
		j.exec("CREATE VIEW large_payment AS " + generatedView)
		for _, table := range generatedTables {
			columns := strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(table.columns, " "), `"`, "")))
			j.tables[j.oid(table.name, "regclass")] = relation{schema + "." + table.name, columns}
			j.byName[schema+"."+table.name] = columns
		}
	}
	j.exec("SET LOCAL client_min_messages = log; SET LOCAL debug_print_parse = on")
	for name, body := range generatedFunctions {
		j.exec("CREATE FUNCTION " + name + "(int) RETURNS int LANGUAGE sql AS '" + body + "'")
		_, reads, _ := j.parse(body)
		j.functions[name], j.functions[j.oid(name, "regproc")] = reads, reads
	}
	j.exec("SAVEPOINT ready")
	return j
}

func (j *parseJudge) oid(name, kind string) (oid string) {
	if err := j.tx.QueryRow(j.t.Context(), "SELECT '"+name+"'::"+kind+"::oid::text").Scan(&oid); err != nil {
		j.t.Fatal(err)
	}
	return oid
}

// parse returns the tables that a statement names, and the columns that it and its
// functions use.
func (j *parseJudge) parse(statement string) (tables []relation, used columnSet, valid bool) {
	if _, err := j.tx.Conn().PgConn().Prepare(j.t.Context(), "", statement, nil); err != nil {
		return nil, nil, false
	}
	// Column 1 is bit 8, after the system's columns and the whole row.
	const wholeRow = 7
	used = columnSet{}
	var table relation
	var field string
	for word := range strings.FieldsSeq(j.notice) {
		switch {
		case word[0] == ':':
			field = word
		case field == ":relid":
			table = j.tables[word]
			tables = append(tables, table)
		case field == ":funcid":
			maps.Copy(used, j.functions[word])
		case field == ":selectedCols", field == ":insertedCols", field == ":updatedCols":
			bit, _ := strconv.Atoi(strings.TrimRight(word, ")}"))
			for i, column := range table.columns {
				if bit == wholeRow || bit == wholeRow+1+i {
					used[table.name+"."+column] = true
				}
			}
		}
	}
	return tables, used, true
}

// kept returns the columns that the reader cannot clear, or all if it clears nothing.
func (j *parseJudge) kept(q Query, withCatalog bool) (kept columnSet, all bool) {
	kept = columnSet{}
	if withCatalog && q.NeedsCatalog {
		q.Unreadable = false
		for _, name := range q.Functions {
			reads, known := j.functions[strings.ToLower(name)]
			q.Unreadable = q.Unreadable || !known
			maps.Copy(kept, reads)
		}
	}
	if q.Cut || q.Unreadable {
		return nil, true
	}
	names := make([]string, len(q.Tables))
	schemas := make([]map[string][]string, len(q.Tables))
	for i, table := range q.Tables {
		names[i], schemas[i] = table.Name, map[string][]string{}
		if !strings.Contains(table.Name, ".") {
			names[i] = j.name + "." + table.Name
		}
		for _, column := range j.byName[names[i]] {
			schemas[i][column] = []string{column}
		}
	}
	for i, usage := range q.Attribute(schemas) {
		if !withCatalog || !usage.Complete {
			usage.Columns, usage.Complete = q.Identifiers(i)
		}
		if !usage.Complete {
			usage.Columns = j.byName[names[i]]
		}
		for _, column := range usage.Columns {
			kept[names[i]+"."+column] = true
		}
	}
	return kept, false
}

// TestGeneratedQueries counts as unused only the columns of tables that a query
// names. A view's columns are its own: lineage leads on from them.
func TestGeneratedQueries(t *testing.T) {
	const queries = 10_000
	j := newParseJudge(t)
	g := &generator{Rand: rand.New(rand.NewPCG(1, 2))}
	opts := Options{System: "postgresql"}
	var valid, invalid, calling, usedColumns, unused int
	cleared := map[bool]int{}
	for valid < queries {
		text, setting := g.statement(), ""
		if g.oneIn(20) {
			setting = "SET search_path TO " + j.name + "_tenant; "
			j.exec(setting)
		}
		tables, used, ok := j.parse(text)
		if !ok || setting != "" {
			j.exec("ROLLBACK TO ready")
		}
		if !ok {
			invalid++
			if invalid > 2*queries {
				t.Fatalf("most queries are not valid, such as %s", text)
			}
			continue
		}
		q := Scan(setting+text, opts)
		if g.oneIn(2) {
			q = Scan(text, opts).After(Scan(setting, opts).Session)
		}
		idle := columnSet{}
		for _, table := range tables {
			for _, column := range table.columns {
				if name := table.name + "." + column; !used[name] {
					idle[name] = true
				}
			}
		}
		valid, usedColumns, unused = valid+1, usedColumns+len(used), unused+len(idle)
		calling += min(len(q.Functions), 1)
		for _, withCatalog := range []bool{true, false} {
			kept, all := j.kept(q, withCatalog)
			if all {
				continue
			}
			for _, column := range slices.Sorted(maps.Keys(used)) {
				if !kept[column] {
					t.Fatalf("catalog %v: %s is cleared in %s%s", withCatalog, column, setting, text)
				}
			}
			for column := range idle {
				if !kept[column] {
					cleared[withCatalog]++
				}
			}
		}
	}
	t.Logf("%d queries (%d more were not valid), %d with a user's function; %d used and %d unused columns", valid, invalid, calling, usedColumns, unused)
	if usedColumns < 2*queries || calling < queries/100 {
		t.Error("the queries show too little")
	}
	for _, withCatalog := range []bool{true, false} {
		share := 100 * float64(cleared[withCatalog]) / float64(unused)
		t.Logf("catalog %v: %.1f%% of unused columns cleared", withCatalog, share)
		if share < 95 {
			t.Errorf("catalog %v: fewer than 95%% are cleared", withCatalog)
		}
	}
}
