// Package lineage says which columns of its tables each column of a query comes from.
//
// It errs on one side only: a name that could be a column counts as one, and a query
// with a form that it does not know gives no answer. All names are in lower case.
package lineage

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
)

// A Table is what the caller knows of a table. Columns is nil if they are not known.
type Table struct {
	ID      string
	Columns []string
}

// A Lookup finds a table by its name as the SQL spells it: unquoted, with dots between its parts.
type Lookup func(name string) (Table, bool)

// An Input is a column of the table with that ID. With no Column, it is every column.
type Input struct {
	Table  string `json:"table"`
	Column string `json:"column,omitempty"`
}

// A Column is one that a query returns.
type Column struct {
	Name   string  `json:"name"`
	Inputs []Input `json:"inputs,omitempty"`
	// Digest changes when the way in which the column is computed does.
	Digest string `json:"digest,omitempty"`
}

// A Query is the lineage of a view or a SELECT.
type Query struct {
	Columns []Column `json:"columns,omitempty"`
	// Rows are the inputs that reach every column: those that are filtered, joined, grouped
	// or ordered on, and those that the query names and so needs, without returning them.
	Rows []Input `json:"rows,omitempty"`
	// RowsDigest changes when the way in which rows are chosen does.
	RowsDigest string `json:"rows_digest,omitempty"`
	// Copies are the tables whose columns a wildcard returns under their own names.
	Copies []string `json:"copies,omitempty"`
	// Unnamed counts the columns whose names the database chooses. Their inputs are among Rows.
	Unnamed int `json:"unnamed,omitzero"`
	// Open says that a wildcard may return more than Columns lists.
	Open bool `json:"open,omitzero"`
}

// Read returns the lineage of a SELECT or a CREATE VIEW, or false if it cannot follow all of it.
// What a function that is not built in reads by itself is for the caller to add.
func Read(sql, system string, lookup Lookup) (*Query, bool) {
	scanned := sqlscan.Scan(sql, sqlscan.Options{System: system})
	// In ClickHouse an alias can be defined anywhere, and used before that.
	if scanned.Cut || scanned.Unreadable && !scanned.NeedsCatalog || system == "clickhouse" {
		return nil, false
	}
	nodes, ok := nest(sqlscan.Tokens(sql, system), sql)
	if !ok {
		return nil, false
	}
	r := &reader{lookup: lookup, functions: scanned.Functions, seen: map[string]bool{}}
	body, names := viewBody(nodes)
	result := r.query(body, nil)
	if names != nil {
		result = result.renamed(names)
	}
	// The two readers must agree on the tables.
	for _, used := range scanned.Tables {
		if !used.Read {
			continue
		}
		if table, found := lookup(used.Name); !found || !r.seen[table.ID] {
			return nil, false
		}
	}
	if r.failed {
		return nil, false
	}
	return r.finish(result), true
}

func (r *reader) finish(result relation) *Query {
	q := &Query{Copies: result.copies, Open: result.open, Rows: slices.Clone(result.rows.inputs)}
	q.RowsDigest = digest(result.rows.digest + strings.Join(result.copies, " "))
	returned := map[Input]bool{}
	for _, c := range result.columns {
		for _, input := range c.inputs {
			returned[input] = true
		}
		switch i := slices.IndexFunc(q.Columns, func(other Column) bool { return other.Name == c.name }); {
		case c.name == "":
			q.Unnamed++
		case i < 0:
			q.Columns = append(q.Columns, Column{c.name, c.inputs, c.digest})
		default:
			both := join(c.value, value{q.Columns[i].Inputs, q.Columns[i].Digest})
			q.Columns[i].Inputs, q.Columns[i].Digest = both.inputs, both.digest
		}
	}
	for _, input := range r.named {
		if !returned[input] {
			q.Rows = append(q.Rows, input)
		}
	}
	q.Rows = distinct(q.Rows)
	return q
}

// viewBody returns the query of a statement, and the names that a CREATE VIEW gives its columns.
func viewBody(nodes list) (body list, names []string) {
	for nodes.at(len(nodes) - 1).is(";") {
		nodes = nodes[:len(nodes)-1]
	}
	as := nodes.find(func(i int) bool { return nodes[i].is("as") })
	if !nodes.at(0).is("create") || as == len(nodes) {
		return nodes, nil
	}
	if nodes[as-1].is("(") && !nodes.at(as-2).is("with", "options", "by", "tblproperties") {
		names = nodes[as-1].inside.names()
	}
	return nodes[as+1:], names
}

// Digest returns a SHA-256 in hex of SQL that ignores layout, comments and the case of bare words.
func Digest(sql, system string) string {
	tokens := sqlscan.Tokens(sql, system)
	for len(tokens) > 0 && tokens[len(tokens)-1].Kind == sqlscan.Symbol && tokens[len(tokens)-1].Text == ";" {
		tokens = tokens[:len(tokens)-1]
	}
	var text strings.Builder
	for _, token := range tokens {
		writeCounted(&text, spelling(token, sql))
	}
	return digest(text.String())
}

var templateComment = lazy.Regexp(`(?s)\{#.*?#\}`)

// TemplateDigest is [Digest] for SQL with Jinja in it.
func TemplateDigest(template, system string) string {
	return Digest(templateComment.ReplaceAllString(template, " "), system)
}

func writeCounted(text *strings.Builder, part string) {
	text.WriteString(strconv.Itoa(len(part)))
	text.WriteByte(':')
	text.WriteString(part)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func distinct(inputs []Input) []Input {
	slices.SortFunc(inputs, func(a, b Input) int { return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Column, b.Column)) })
	return slices.Compact(inputs)
}
