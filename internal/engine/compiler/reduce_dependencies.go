package compiler

import (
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
	var seen map[dialect.Asset]bool
	mention := func(in dialect.Literal, via, role, state string) {
		dialect.EachAsset(in, func(found dialect.Asset) {
			if seen == nil {
				seen = map[dialect.Asset]bool{}
			}
			if !seen[found] {
				seen[found] = true
				f.dependencies = append(f.dependencies,
					dependency{urn: found.URN, columns: found.Columns(), via: via, role: role, state: state})
			}
		})
	}
	if text := d.Input.Str(); dialect.IsUnclosedJSON(text) {
		r.noteCut(text)
	}
	if d.Input.Present() {
		dialect.EachLiteral(d.Input.Value, func(in dialect.Literal) {
			if in.Cut {
				r.noteCut(d.Input.Str())
			}
			if !in.IsKey && d.Kind == dialect.KindTool {
				r.readStatement(in, false)
			}
			mention(in, dialect.ViaArgument, dialect.RoleInput, dialect.StateObserved)
		})
	}
	if d.Output.Present() && (d.Output.Type != otlpwire.String || strings.Contains(d.Output.Text(), dialect.URNPrefix)) {
		dialect.EachLiteral(d.Output.Value, func(in dialect.Literal) { mention(in, dialect.ViaResult, dialect.RoleReference, dialect.StateInferred) })
	}
}

// readStatement adds a query for text that is SQL.
func (r *reducer) readStatement(in dialect.Literal, isSQL bool) {
	f := r.fact
	options := sqlscan.Options{System: f.platform, Cut: in.Cut}
	if options.System == "" {
		options.System = r.tools[f.name.text].Platform
	}
	var q query
	if in.Bare {
		q.length = int64(utf8.RuneCountInString(in.Text))
		options.Cut = options.Cut || isUsualLimit(q.length)
	}
	if isSQL {
		q.Query = sqlscan.Scan(in.Text, options)
	} else if q.Query, isSQL = sqlscan.Detect(in.Text, options); !isSQL {
		return
	}
	q.text = r.tag(purposeQuery, in.Text)
	// Names are slices of the statement, which must not stay in memory with them.
	for i := range q.Tables {
		table := &q.Tables[i]
		table.Name = dialect.Label(table.Name)
		if table.Name == "" {
			f.gaps |= dialect.GapUnnamedDependency
		}
	}
	for i := range q.Columns {
		q.Columns[i].Name = r.columnKeys.get(q.Columns[i].Name, r.columnKey)
	}
	f.queries = append(f.queries, q)
}

func (c *Compiler) columnKey(lowerCase string) string {
	t := c.tag(purposeColumn, lowerCase)
	return string(t[:])
}

// isUsualLimit reports whether a length is one that values are commonly cut
// to. Cutting leaves no other mark.
func isUsualLimit(length int64) bool {
	return slices.Contains([]int64{1000, 1024, 2000, 2048, 4000, 4095, 4096, 5000, 8192, 10000, 16384, 32768, 65536}, length)
}
