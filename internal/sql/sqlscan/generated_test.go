//go:build integration

package sqlscan

import (
	"maps"
	"math/rand/v2"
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

// A Judged is a generated query with what PostgreSQL says of it. Columns are
// "schema.table.column", in lower case.
type Judged struct {
	// Setting is a statement that ran before it, if any.
	Setting, Text string
	// Unused has only columns of the tables that the query names. A view's columns
	// are its own: lineage leads on from them.
	Used, Unused map[string]bool
}

// A JudgedSchema is the database that the queries run in.
type JudgedSchema struct {
	// Name is that of the schema which a table with none is in.
	Name string
	// Columns are by "schema.table", and FunctionReads has the tables that each function reads.
	Columns, FunctionReads map[string][]string
}

// GenerateJudged returns so many valid queries, for the test that compiles them to receipts.
func GenerateJudged(t *testing.T, count int) (schema JudgedSchema, queries []Judged) {
	j := newParseJudge(t)
	schema = JudgedSchema{j.name, j.byName, map[string][]string{}}
	for name := range generatedFunctions {
		for column := range j.functions[name] {
			schema.FunctionReads[name] = append(schema.FunctionReads[name], column[:strings.LastIndexByte(column, '.')])
		}
	}
	g := &generator{Rand: rand.New(rand.NewPCG(1, 2))}
	for tries := 0; len(queries) < count; tries++ {
		q := Judged{Text: g.statement(), Unused: columnSet{}}
		if tries > 3*count {
			t.Fatalf("most queries are not valid, such as %s", q.Text)
		}
		if g.oneIn(20) {
			q.Setting = "SET search_path TO " + j.name + "_tenant; "
			j.exec(q.Setting)
		}
		tables, used, valid := j.parse(q.Text)
		if !valid || q.Setting != "" {
			j.exec("ROLLBACK TO ready")
		}
		if !valid {
			continue
		}
		q.Used = used
		for _, table := range tables {
			for _, column := range table.columns {
				if name := table.name + "." + column; !used[name] {
					q.Unused[name] = true
				}
			}
		}
		queries = append(queries, q)
	}
	return schema, queries
}
