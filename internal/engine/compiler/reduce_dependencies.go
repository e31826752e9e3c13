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
		if (found.KeysComplete || len(found.Keys) > 0) && r.sharesKey() {
			dep.keyCoverage = coverageOf(found.KeysComplete, len(found.Keys))
			for _, key := range found.Keys {
				dep.keys = append(dep.keys, strings.Clone(key))
			}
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
		r.readArguments(d.Input)
	}
	if d.Output.Present() && (d.Output.Type != otlpwire.String || strings.Contains(d.Output.Text(), dialect.URNPrefix)) {
		dialect.EachLiteral(d.Output.Value, func(in dialect.Literal) {
			r.mention(in, dialect.ViaResult, dialect.RoleReference, dialect.StateInferred)
		})
	}
}

// readArguments finds the SQL and the URNs among the strings of a call's arguments.
func (r *reducer) readArguments(arguments dialect.Content) {
	text := arguments.Str()
	if dialect.IsUnclosedJSON(text) {
		r.noteCut(text)
	}
	dialect.EachLiteral(arguments.Value, func(in dialect.Literal) {
		if in.Cut {
			r.noteCut(text)
		}
		if !in.IsKey && r.fact.kind == dialect.KindTool && !dialect.IsIdentifier(in.Text) {
			r.readStatement(in, false)
		}
		r.mention(in, dialect.ViaArgument, dialect.RoleInput, dialect.StateObserved)
	})
}

// A mention is an asset that one call names.
type mention struct {
	call  *detail
	asset dialect.Asset
}

// mention adds the assets that a string names, once for each call.
func (r *reducer) mention(in dialect.Literal, via, role, state string) {
	f := r.fact
	dialect.EachAsset(in, func(found dialect.Asset) {
		if r.mentions == nil {
			r.mentions = map[mention]bool{}
		}
		if !r.mentions[mention{f.detail, found}] {
			r.mentions[mention{f.detail, found}] = true
			f.dependencies = append(f.dependencies, dependency{urn: found.URN, columns: found.Columns(), via: via, role: role, state: state})
		}
	})
}

// readStatement adds a query for text that is SQL.
func (r *reducer) readStatement(in dialect.Literal, isSQL bool) {
	f := r.fact
	options := sqlscan.Options{System: f.platform, Cut: in.Cut || sqlscan.MayBeCut(in.Text)}
	if options.System == "" {
		options.System = r.tools[f.name.text].Platform
	}
	q, ok := r.scan(in.Text, options, isSQL)
	if !ok {
		return
	}
	if in.Bare {
		q.length = int64(utf8.RuneCountInString(in.Text))
	}
	if slices.ContainsFunc(q.Tables, func(table sqlscan.Table) bool { return table.Name == "" }) {
		f.gaps |= dialect.GapUnnamedDependency
	}
	f.queries = append(f.queries, q)
}

// A statement stands for a text with all that decides how it is read.
type statement struct {
	digest  [32]byte
	options sqlscan.Options
	isSQL   bool
}

// maxStatementBytes bounds the texts whose queries a reducer remembers.
const maxStatementBytes = 256 << 10

// scan reads a text, unless it has lately. ok is false for one that cannot be SQL.
func (r *reducer) scan(text string, options sqlscan.Options, isSQL bool) (q query, ok bool) {
	s := statement{r.queryTag(text), options, isSQL}
	q, ok = r.statements[s]
	switch {
	case ok:
		return q, true
	case isSQL:
		q.Query = sqlscan.Scan(text, options)
	default:
		q.Query, ok = sqlscan.Detect(text, options)
		if !ok && !q.MaybeSQL {
			return q, false
		}
	}
	q.text = tag(s.digest[:])
	if q.MaybeSQL {
		lower := strings.ToLower(text)
		_, rest, _ := strings.Cut(lower, "select")
		q.Unreadable = strings.Contains(rest, "from")
	} else {
		q.searches = isSearch(text, options.System) || readsText(&q.Query)
	}
	r.dropContent(&q)
	if r.statements == nil || r.statementBytes > maxStatementBytes {
		r.statements, r.statementBytes = map[statement]query{}, 0
	}
	r.statements[s] = q
	r.statementBytes += max(len(text), 128)
	return q, true
}

// queryTag spares the HMAC where a model, its tool and the database all show one text.
func (r *reducer) queryTag(text string) [32]byte {
	digest, ok := r.queryTags[text]
	if !ok {
		if r.queryTags == nil {
			r.queryTags = map[string][32]byte{}
		}
		digest = r.key.Tag(purposeQuery, text)
		r.queryTags[text] = digest
	}
	return digest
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
