// Package sqlscan says which tables and columns a piece of SQL uses.
//
// It reads the common ground of the major dialects without a catalog. What it
// cannot follow it reports ([Query.Cut], [Query.Unreadable], [Table.Partial])
// and does not guess at: literals and comments are customer data and must never
// be taken for names. [Query.Attribute] settles columns once schemas are known.
package sqlscan

import "slices"

// Options says what is known about a text.
type Options struct {
	// System is the db.system value ("postgresql", "mysql", "mssql", ...), or
	// "" when unknown.
	System string
	// Cut says that the text is known to have been truncated.
	Cut bool
}

// Query is what the statements of one text use.
type Query struct {
	// Tables are distinct by spelling and candidates, in order of first use.
	Tables []Table
	// Columns are the references that a schema must settle.
	Columns []Column
	// Cut says that the text stops short. A name that touches the end of such
	// text is dropped.
	Cut bool
	// Unreadable says that some part may use tables that are not listed.
	Unreadable bool
	// NeedsCatalog says that the query is Unreadable only for its Functions and its
	// tables' Candidates. A caller whose catalog settles all of those may clear
	// Unreadable.
	NeedsCatalog bool
	// Functions are those that are not built in, and so may read anything. They
	// are spelled like the names of tables.
	Functions []string
	// Session is what the text leaves changed for later ones. See [Query.After].
	Session Session
	// MaybeSQL is all that is set when [Detect] says no to text that could be SQL.
	MaybeSQL bool
	// Writes says that some statement changes data or schema.
	Writes bool
}

// setUnreadable adds what a catalog could settle to the reasons that nothing can.
func (q *Query) setUnreadable(forGood bool) {
	open := len(q.Functions) > 0 || slices.ContainsFunc(q.Tables, func(t Table) bool { return len(t.Candidates) > 0 })
	q.Unreadable, q.NeedsCatalog = forGood || open, open && !forGood
}

// Table is a table or view that a query names.
type Table struct {
	// Name holds the parts as the SQL spells them, unquoted, joined by ".". The
	// database and schema that the text chose are added, and a shard's date is left out.
	Name string
	// Candidates is set if only a catalog can say which table is meant: it is the
	// first of these that exists.
	Candidates []string
	// The target of a write is Read as well if the statement looks at its columns.
	Read, Written bool
	// Partial says that its columns cannot all be listed: a wildcard, a natural
	// join, a whole-row reference, an INSERT with no column list.
	Partial bool
	// AtEnd says that its only mention touches the very end of the text, so
	// silent truncation could have shortened it.
	AtEnd bool
}

// Column is a name that may be a column of some of a query's tables. Columns
// may share the memory of their slices, which must not be changed.
type Column struct {
	// Name is lower-cased and unquoted. [Query.Attribute] only uses it as a key,
	// so the caller may replace it with a digest.
	Name string
	// Tables are the candidates of the nearest scope, as indexes of Query.Tables.
	Tables []int
	// Outer holds the candidates of each enclosing scope, nearest first.
	Outer [][]int
	// Optional says that something else, such as an alias or a keyword, accounts
	// for the name if no table has it.
	Optional bool
}

// Scan reads text that is known to be SQL.
func Scan(text string, opts Options) Query {
	p := newParser(text, opts)
	defer p.release()
	for p.nextStatement() {
		p.wholeStatement()
	}
	return p.finish()
}
