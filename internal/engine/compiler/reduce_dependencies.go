package compiler

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// reduceDependencies finds the data that a span used, strongest evidence first.
func (r *reducer) reduceDependencies() {
	d, f := &r.draft, r.fact
	if d.statement != "" {
		r.readStatement(literal{text: d.statement, bare: true}, d.isSQL)
	}
	if len(f.queries) == 0 || len(f.queries[0].Tables) == 0 {
		d.dependencies = append(d.dependencies, d.collections...)
	}
	for _, found := range d.dependencies {
		dep := found.dependency
		dep.value = r.commit(content{}, found.digest, dbom.LabelOutput)
		if dep.urn == "" {
			if dep.table != "" && printable(dep.table, maxName) {
				dep.table = strings.Clone(dep.table)
			} else {
				dep.table, dep.source = "", r.name(dep.table+found.sourceName)
				if dep.source.text == "" {
					f.gaps |= gapUnnamedDependency
				}
			}
		}
		f.dependencies = append(f.dependencies, dep)
	}
	if d.kind != kindTool && d.kind != kindRetrieval {
		return
	}
	var seen map[asset]bool
	mention := func(in literal, via, role, state string) {
		eachAsset(in, func(found asset) {
			if seen == nil {
				seen = map[asset]bool{}
			}
			if !seen[found] {
				seen[found] = true
				f.dependencies = append(f.dependencies,
					dependency{urn: found.urn, columns: found.columns(), via: via, role: role, state: state})
			}
		})
	}
	if text := d.input.text(); looksLikeJSON(text) && text[0] != '"' && isUnclosed(text) {
		r.noteCut(text)
	}
	if d.input.present() {
		eachLiteral(d.input.Value, func(in literal) {
			if in.cut {
				r.noteCut(d.input.text())
			}
			if !in.isKey && d.kind == kindTool {
				r.readStatement(in, false)
			}
			mention(in, viaArgument, roleInput, stateObserved)
		})
	}
	if d.output.present() && (d.output.Type != otlpwire.String || strings.Contains(d.output.Text(), urnPrefix)) {
		eachLiteral(d.output.Value, func(in literal) { mention(in, viaResult, roleReference, stateInferred) })
	}
}

// readStatement adds a query for text that is SQL.
func (r *reducer) readStatement(in literal, isSQL bool) {
	f := r.fact
	options := sqlscan.Options{System: f.platform, Cut: in.cut}
	if options.System == "" {
		options.System = r.tools[f.name.text].Platform
	}
	var q query
	if in.bare {
		q.length = int64(utf8.RuneCountInString(in.text))
		options.Cut = options.Cut || isUsualLimit(q.length)
	}
	if isSQL {
		q.Query = sqlscan.Scan(in.text, options)
	} else if q.Query, isSQL = sqlscan.Detect(in.text, options); !isSQL {
		return
	}
	q.text = r.tag(purposeQuery, in.text)
	// Names are slices of the statement, which must not stay in memory with them.
	for i := range q.Tables {
		table := &q.Tables[i]
		table.Name = label(table.Name)
		if table.Name == "" {
			f.gaps |= gapUnnamedDependency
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
