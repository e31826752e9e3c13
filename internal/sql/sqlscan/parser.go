package sqlscan

import "sync"

const (
	maxDepth = 200
	// Resolving names may take this many steps for each token, which keeps time
	// linear however many tables share a scope.
	stepsPerToken = 128
	maxSteps      = 1 << 22
	// Larger buffers are left to the garbage collector.
	maxPooledTokens = 1 << 12
)

var haltToken = token{kind: halted}

// parser is a recursive-descent reader that builds no tree. It records scopes,
// sources and references, which finish resolves.
//
// After a syntax error the current token is haltToken, which matches nothing, so
// every rule unwinds until an enclosing parenthesis or statement resumes.
type parser struct {
	lexer
	names
	engine engine
	t      *token // the current token
	pos    int
	depth  int
	steps  int

	scope      int  // where references are resolved
	aliases    int  // the scope whose output names an expression may use, or 0
	cte        int  // the innermost visible CTE, or 0
	inBrackets bool // ":" is a slice, not a path or a placeholder
	inValues   bool // the expression is where literals usually stand
	inDateCall bool
	inGroupBy  bool
	aggregates int    // calls of aggregate functions
	ansiQuotes bool   // the text has a table in double quotes
	callee     string // the function whose own arguments are being read, if it is a known word
	writes     bool
	functions  []string

	// session is nil until the text changes it. lasting is what outlives the transaction,
	// and inForce is what the current statement started with.
	session, lasting, inForce *Session

	detecting bool
	seen      evidence
	// plainTable is the last table whose spelling is no sign of SQL.
	plainTable *token
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

func newParser(text string, opts Options) *parser {
	p := parsers.Get().(*parser)
	p.text = text
	p.engine = engineOf(opts.System)
	p.dialect = engines[p.engine].dialect
	p.cut = opts.Cut
	p.tokenize()
	p.begin()
	p.steps = min(stepsPerToken*len(p.tokens), maxSteps)
	p.seek(0)
	return p
}

// release keeps the buffers and nothing that points into the text.
func (p *parser) release() {
	if cap(p.tokens) > maxPooledTokens {
		return
	}
	*p = parser{lexer: lexer{tokens: emptied(p.tokens), opens: p.opens[:0]}, names: p.recycled()}
	parsers.Put(p)
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

func (p *parser) seek(pos int) {
	p.pos = min(pos, len(p.tokens)-1)
	p.t = &p.tokens[p.pos]
}

func (p *parser) next() {
	if p.t.kind > halted {
		p.pos++
		p.t = &p.tokens[p.pos]
	}
}

func (p *parser) peek(n int) *token {
	if p.halted() || p.pos+n < 0 {
		return &haltToken
	}
	return &p.tokens[min(p.pos+n, len(p.tokens)-1)]
}

func (p *parser) halted() bool { return p.t.kind == halted }

func (p *parser) is(key string) bool { return p.t.key == key }

func (p *parser) accept(key string) bool {
	if p.t.key != key {
		return false
	}
	p.next()
	return true
}

func (p *parser) acceptPair(first, second string) bool {
	if p.t.key != first || p.peek(1).key != second {
		return false
	}
	p.seek(p.pos + 2)
	return true
}

func (p *parser) acceptAny(keys ...string) bool {
	for _, key := range keys {
		if p.accept(key) {
			return true
		}
	}
	return false
}

func (p *parser) skipAny(keys ...string) {
	for p.acceptAny(keys...) {
	}
}

func (p *parser) expect(key string) {
	if !p.accept(key) {
		p.fail()
	}
}

// fail records that the current token does not fit.
func (p *parser) fail() {
	switch {
	case p.halted():
	case p.t.kind == endOfText:
		p.cut = p.cut || !p.abandoned
		p.seen |= unfinished
	case p.cut && p.t.end == p.textEnd && p.t.kind == word:
		p.seen |= unfinished // half a keyword
	default:
		p.unreadable = true
		p.seen |= syntaxError
	}
	p.t = &haltToken
}

// descend guards recursion. When it returns true the caller must call ascend.
func (p *parser) descend() bool {
	if p.depth >= maxDepth {
		p.fail()
		return false
	}
	p.depth++
	return true
}

func (p *parser) ascend() { p.depth-- }

// step spends one unit of the budget for resolving names.
func (p *parser) step() bool {
	p.steps--
	if p.steps < 0 {
		p.unreadable = true
	}
	return p.steps >= 0
}

// parens reads "(", what inside reads, and ")". A syntax error stays within them.
func (p *parser) parens(inside func()) {
	if !p.is("(") {
		p.fail()
		return
	}
	closer := int(p.t.partner)
	if p.descend() {
		brackets, values, dateCall, callee := p.inBrackets, p.inValues, p.inDateCall, p.callee
		p.inBrackets, p.callee = false, ""
		p.next()
		inside()
		if p.pos != closer {
			p.fail()
		}
		p.inBrackets, p.inValues, p.inDateCall, p.callee = brackets, values, dateCall, callee
		p.ascend()
	}
	p.seek(closer + 1)
}

// skip passes over one token, or a whole parenthesis, that names no column. A
// query in there would go unseen.
func (p *parser) skip() {
	end := p.pos
	if p.is("(") {
		end = int(p.t.partner)
	}
	for !p.halted() && p.pos <= end && p.t.kind != endOfText {
		p.unreadable = p.unreadable || p.is("select")
		p.next()
	}
}

func (p *parser) skipParens() {
	if p.is("(") {
		p.skip()
	}
}

// skim reads one token, or a parenthesis whose grammar is not followed. Every name
// in there may be a column, and its calls and queries count.
func (p *parser) skim() {
	switch {
	case p.is("(") && p.startsQuery(1):
		p.subquery(p.scope)
	case p.is("("):
		p.parens(func() {
			for p.t.kind > halted && !p.is(")") {
				p.skim()
			}
		})
	case p.t.isName():
		refs := len(p.refs)
		p.columnOrCall()
		if len(p.refs) == refs+1 {
			p.refs[refs].role |= optional
		}
	default:
		p.skip()
	}
}

func (p *parser) skimParens() {
	if p.is("(") {
		p.skim()
	}
}

func (p *parser) atStatementEnd() bool { return p.t.kind <= halted || p.is(";") }

func (t *token) isName() bool {
	return t.kind == quotedName || t.kind == word && t.class&reserved == 0
}

// name reads one name. After an error it returns haltToken.
func (p *parser) name() *token {
	t := p.t
	if !t.isName() {
		p.fail()
		return &haltToken
	}
	p.next()
	return t
}

// touching reports whether nothing separates the current token from the last.
func (p *parser) touching() bool { return p.t.kind > halted && p.peek(-1).end == p.t.start }

// startsQuery reports whether a query starts n tokens ahead.
func (p *parser) startsQuery(n int) bool {
	switch p.peek(n).key {
	case "select", "with":
		return true
	case "from":
		return p.allowsFromFirst() && p.peek(n-2).key != "trim"
	case "values":
		return p.peek(n+1).key == "(" || p.peek(n+1).key == "row" || p.peek(n+1).kind == endOfText
	case "table":
		return p.peek(n + 1).isName()
	case "(":
		if p.depth+n >= maxDepth || !p.step() {
			return false
		}
		switch p.peek(int(p.peek(n).partner) + 1 - p.pos).key {
		case ")", "union", "intersect", "except", "minus", "order", "limit", "offset", "fetch", "|>":
			return p.startsQuery(n + 1)
		}
	}
	return false
}
