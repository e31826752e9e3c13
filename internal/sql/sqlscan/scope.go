package sqlscan

import "strings"

// names is what the parser records. Its lists link to one another by index, and
// element 0 of each stands for none.
type names struct {
	scopes   []scope
	sources  []source
	outputs  []output
	ctes     []cte
	mentions []mention
	refs     []reference

	candidates []int // scratch space of finish
}

// scope is the FROM clause and the result of one query, or a view of part of one.
type scope struct {
	parent     int
	last, stop int // its sources: from last back to stop, which is not included
	output     int // its last output
}

// source is something in a FROM clause.
type source struct {
	name    *token // the alias, or the last part of the table's name
	aliased bool
	mention int // the table, if it is one
	result  int // the scope whose outputs are its columns, if they are not the table's
	prev    int
}

// output is a column of a result, or a wildcard.
type output struct {
	name       *token // for a wildcard its qualifier, if any
	aliased    bool
	aggregated bool
	computed   bool // named after a function or what was cast
	wildcard   int  // the scope over which the wildcard ranges
	prev       int
}

type cte struct {
	name   *token
	result int
	prev   int
	// Within the body of a CTE that is not declared RECURSIVE, what its own name
	// means depends on the dialect and on whether a UNION has been passed.
	defining, pastUnion bool
}

// mention is one appearance of a table.
type mention struct {
	Table
	session *Session // in force where it stands, or nil
	dropped bool
	index   int // in Query.Tables, or -1
}

type role uint8

const (
	optional  role = 1 << iota // may be an alias or a keyword
	assigned                   // written, not read
	wildcard                   // all columns
	maybeText                  // in double quotes, which make a string in some dialects
	likelyText
)

// reference is a column or wildcard. Its parts are every other token from first.
type reference struct {
	first, parts int
	scope        int
	role         role
}

func (n *names) begin() {
	n.scopes = append(n.scopes, scope{})
	n.sources = append(n.sources, source{})
	n.outputs = append(n.outputs, output{})
	n.ctes = append(n.ctes, cte{})
	n.mentions = append(n.mentions, mention{dropped: true})
}

func (n *names) recycled() names {
	return names{
		n.scopes[:0], emptied(n.sources), emptied(n.outputs), emptied(n.ctes), emptied(n.mentions), n.refs[:0],
		n.candidates[:0],
	}
}

func (n *names) newScope(s scope) int {
	n.scopes = append(n.scopes, s)
	return len(n.scopes) - 1
}

// addSource adds s to the current scope.
func (p *parser) addSource(s source) int {
	s.prev = p.scopes[p.scope].last
	p.sources = append(p.sources, s)
	p.scopes[p.scope].last = len(p.sources) - 1
	return len(p.sources) - 1
}

func (n *names) addOutput(scope int, o output) {
	o.prev = n.scopes[scope].output
	n.outputs = append(n.outputs, o)
	n.scopes[scope].output = len(n.outputs) - 1
}

func (n *names) addMention(m mention) int {
	n.mentions = append(n.mentions, m)
	return len(n.mentions) - 1
}

// refer records the name at token pos as a column of scope.
func (p *parser) refer(pos, scope int, r role) {
	p.refs = append(p.refs, reference{first: pos, parts: 1, scope: scope, role: r})
}

func (p *parser) useAllColumns(scope int) {
	p.refs = append(p.refs, reference{scope: scope, role: wildcard})
}

// sourcesSince returns a view of the sources that the current scope has gained
// since stop was its last.
func (p *parser) sourcesSince(stop, parent int) int {
	return p.newScope(scope{parent: parent, last: p.scopes[p.scope].last, stop: stop})
}

// hasAlias reports whether name can mean an output of scope. Nothing is grouped by
// an aggregate.
func (p *parser) hasAlias(scope int, name *token) bool {
	for i := p.scopes[scope].output; i != 0 && p.step(); i = p.outputs[i].prev {
		if o := &p.outputs[i]; o.aliased && (!o.aggregated || !p.inGroupBy) && p.sameName(o.name, name) {
			return true
		}
	}
	return false
}

// hasOutput reports whether an output of scope has the name, given or implied. Only
// PostgreSQL names an output after its function; elsewhere that is a guess.
func (p *parser) hasOutput(scope int, name *token) (found, certain bool) {
	for i := p.scopes[scope].output; i != 0 && p.step(); i = p.outputs[i].prev {
		if o := &p.outputs[i]; o.wildcard == 0 && p.sameName(o.name, name) {
			return true, !o.computed || p.engine == postgresEngine
		}
	}
	return false, false
}

// findCTE returns the result of the CTE that name means, or 0.
func (p *parser) findCTE(name *token) int {
	for i := p.cte; i != 0 && p.step(); i = p.ctes[i].prev {
		c := &p.ctes[i]
		if !p.sameName(c.name, name) {
			continue
		}
		if !c.defining {
			return c.result
		}
		if c.pastUnion && p.dialect.in(mssql|oracle|sqlite|snowflake|unknown) {
			p.unreadable = p.unreadable || p.dialect == unknown
			return c.result
		}
	}
	return 0
}

// sameName compares two names as the database would. Where that depends on how
// an unknown system folds case, the query is unreadable.
func (p *parser) sameName(a, b *token) bool {
	if a == nil || b == nil {
		return false
	}
	if a.kind == word && b.kind == word && b != &excludedToken && a != &excludedToken {
		return a.end-a.start == b.end-b.start && strings.EqualFold(p.text[a.start:a.end], p.text[b.start:b.end])
	}
	x := p.unquoted(a)
	y := p.unquoted(b)
	if len(x) != len(y) || !strings.EqualFold(x, y) {
		return false
	}
	quotedA := p.doubleQuoted(a)
	quotedB := p.doubleQuoted(b)
	if !quotedA && !quotedB || p.dialect.in(mssql|sqlite) || p.engine == duckdbEngine {
		return true
	}
	fold := strings.ToLower
	if p.dialect.in(oracle | snowflake) {
		fold = strings.ToUpper
	}
	if !quotedA {
		x = fold(x)
	}
	if !quotedB {
		y = fold(y)
	}
	if x != y && p.dialect == unknown {
		p.unreadable = true
		return true
	}
	return x == y
}
