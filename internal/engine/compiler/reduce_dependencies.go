package compiler

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// reduceDependencies finds the data that a span used, strongest evidence first.
func (r *reducer) reduceDependencies() {
	d, f := &r.draft, r.fact
	if d.Statement != "" {
		r.readStatement(dialect.Literal{Text: d.Statement, Bare: true}, d.IsSQL)
	}
	if len(f.queries) == 0 || len(f.queries[0].Tables) == 0 {
		d.Dependencies = append(d.Dependencies, d.Collections...)
	}
	for _, found := range d.Dependencies {
		dep := dependency{
			urn: found.URN, table: dialect.Label(found.Table), via: found.Via, role: found.Role, state: found.State,
			columns: found.Columns, complete: found.Complete, span: found.Span,
			value: r.commit(dialect.Content{}, found.Digest, dbom.LabelOutput),
		}
		if dep.urn == "" && dep.table == "" {
			dep.source = r.name(found.Table + found.Name)
			if dep.source.text == "" {
				f.gaps |= dialect.GapUnnamedDependency
			}
		}
		f.dependencies = append(f.dependencies, dep)
	}
	if d.Kind != dialect.KindTool && d.Kind != dialect.KindRetrieval {
		return
	}
	if d.Input.Present() {
		r.readArguments(d.Input.Str(), func(visit func(dialect.Literal)) { dialect.EachLiteral(d.Input.Value, visit) })
	}
	if d.Output.Present() && (d.Output.Type != otlpwire.String || strings.Contains(d.Output.Text(), dialect.URNPrefix)) {
		dialect.EachLiteral(d.Output.Value, func(in dialect.Literal) {
			r.mention(in, dialect.ViaResult, dialect.RoleReference, dialect.StateInferred)
		})
	}
}

// readArguments finds the SQL and the URNs among the strings of a call's arguments.
func (r *reducer) readArguments(text string, eachLiteral func(visit func(dialect.Literal))) {
	if dialect.IsUnclosedJSON(text) {
		r.noteCut(text)
	}
	eachLiteral(func(in dialect.Literal) {
		if in.Cut {
			r.noteCut(text)
		}
		if !in.IsKey && r.fact.kind == dialect.KindTool {
			r.readStatement(in, false)
		}
		r.mention(in, dialect.ViaArgument, dialect.RoleInput, dialect.StateObserved)
	})
}

// mention adds the assets that a string names, once for each call.
func (r *reducer) mention(in dialect.Literal, via, role, state string) {
	f := r.fact
	dialect.EachAsset(in, func(found dialect.Asset) {
		if r.mentionsOf != f.detail {
			r.mentionsOf, r.mentions = f.detail, map[dialect.Asset]bool{}
		}
		if !r.mentions[found] {
			r.mentions[found] = true
			f.dependencies = append(f.dependencies, dependency{urn: found.URN, columns: found.Columns(), via: via, role: role, state: state})
		}
	})
}

// readStatement adds a query for text that is SQL.
func (r *reducer) readStatement(in dialect.Literal, isSQL bool) {
	f := r.fact
	if in.Text == "" {
		return
	}
	options := sqlscan.Options{System: f.platform, Cut: in.Cut || sqlscan.MayBeCut(in.Text)}
	if options.System == "" {
		options.System = r.tools[f.name.text].Platform
	}
	// A tool's own span mostly repeats the text that the model wrote.
	last := &r.lastQuery
	if in.Text != last.text || options != last.options || isSQL != last.isSQL {
		scanned, ok := sqlscan.Query{}, isSQL
		if isSQL {
			scanned = sqlscan.Scan(in.Text, options)
		} else {
			scanned, ok = sqlscan.Detect(in.Text, options)
		}
		if !ok && !scanned.MaybeSQL {
			return
		}
		*last = readQuery{in.Text, options, isSQL, query{Query: scanned, text: r.tag(purposeQuery, in.Text)}}
		r.dropContent(&last.query)
	}
	q := r.lastQuery.query
	if in.Bare {
		q.length = int64(utf8.RuneCountInString(in.Text))
	}
	if slices.ContainsFunc(q.Tables, func(table sqlscan.Table) bool { return table.Name == "" }) {
		f.gaps |= dialect.GapUnnamedDependency
	}
	f.queries = append(f.queries, q)
}

// A readQuery is a query with what it was read from.
type readQuery struct {
	text    string
	options sqlscan.Options
	isSQL   bool
	query   query
}

// dropContent copies or digests a query's names. They are slices of the
// statement, which must not stay in memory with them.
func (r *reducer) dropContent(q *query) {
	labels := func(names []string) (copies []string) {
		for _, name := range names {
			copies = append(copies, labelOrUnknown(name))
		}
		return copies
	}
	for i := range q.Tables {
		table := &q.Tables[i]
		table.Name, table.Candidates = dialect.Label(table.Name), labels(table.Candidates)
	}
	q.Functions = labels(q.Functions)
	q.Session.Database, q.Session.Schemas = labelOrUnknown(q.Session.Database), labels(q.Session.Schemas)
	for i := range q.Columns {
		q.Columns[i].Name = r.columnKeys.get(q.Columns[i].Name, r.columnKey)
	}
}

func labelOrUnknown(name string) string {
	if name == "" {
		return ""
	}
	return cmp.Or(dialect.Label(name), sqlscan.UnknownName)
}

func (c *Compiler) columnKey(lowerCase string) string {
	t := c.tag(purposeColumn, lowerCase)
	return string(t[:])
}
