package sqlscan

// query reads a query, or a statement that changes rows, nested in the scope
// parent. It returns the scope that holds its outputs.
func (p *parser) query(parent int) int {
	scope, aliases, ctes := p.scope, p.aliases, p.cte
	p.inValues, p.inDateCall, p.aliases = false, false, 0
	if p.is("with") {
		p.with(parent)
	}
	var result int
	switch p.t.key {
	case "insert", "replace", "upsert", "update", "delete", "merge":
		result = p.change(parent)
	default:
		result = p.setOperations(parent, ctes)
	}
	p.scope, p.aliases, p.cte = scope, aliases, ctes
	return result
}

func (p *parser) subquery(parent int) (result int) {
	p.seen |= nesting
	p.parens(func() { result = p.query(parent) })
	if result == 0 {
		return p.newScope(scope{})
	}
	return result
}

func (p *parser) with(parent int) {
	p.next()
	recursive := p.accept("recursive")
	next := len(p.ctes)
	if recursive {
		p.declareCTEs()
	}
	declared := len(p.ctes)
	for more := true; more; more = p.accept(",") {
		name, c := p.name(), next
		if next++; c >= declared {
			c = p.declareCTE(name)
			p.ctes[c].defining = !recursive
		}
		result := p.ctes[c].result
		listed := p.is("(")
		if listed {
			p.outputList(result)
		}
		p.expect("as")
		p.accept("not")
		p.accept("materialized")
		if body := p.subquery(parent); !listed {
			p.scopes[result].output = p.scopes[body].output
		}
		p.ctes[c].defining = false
		for p.is("search") || p.is("cycle") {
			p.searchOrCycle(result)
		}
	}
}

// declareCTEs looks ahead, as the members of a recursive WITH all see each other.
func (p *parser) declareCTEs() {
	start := p.pos
	for more := true; more && p.t.isName(); more = p.accept(",") {
		p.declareCTE(p.name())
		for p.is("(") || p.is("as") || p.is("not") || p.is("materialized") {
			p.seek(max(p.pos, int(p.t.partner)) + 1)
		}
	}
	if !p.halted() {
		p.seek(start)
	}
}

func (p *parser) declareCTE(name *token) int {
	p.ctes = append(p.ctes, cte{name: name, result: p.newScope(scope{}), prev: p.cte})
	p.cte = len(p.ctes) - 1
	return p.cte
}

func (p *parser) searchOrCycle(result int) {
	for !p.atStatementEnd() && !p.accept("set") {
		p.skip()
	}
	p.addOutput(result, output{name: p.name()})
	for p.acceptAny("to", "default") {
		p.next()
	}
	if p.accept("using") {
		p.addOutput(result, output{name: p.name()})
	}
}

// outputList reads "(a, b)" or "(a int, b text)" as the outputs of result.
func (p *parser) outputList(result int) {
	p.parens(func() {
		for more := true; more; more = p.accept(",") {
			p.addOutput(result, output{name: p.name()})
			for p.t.kind > halted && !p.is(",") && !p.is(")") {
				p.skip()
			}
		}
	})
}

// setOperations reads queries joined by UNION and its kin. enclosing is the
// innermost CTE that was declared outside them.
func (p *parser) setOperations(parent, enclosing int) int {
	result := p.queryTerm(parent)
	for p.acceptAny("union", "intersect", "except", "minus") {
		p.acceptAny("all", "distinct")
		p.ctes[enclosing].pastUnion = true
		p.queryTerm(parent)
		p.scope = p.newScope(scope{parent: parent})
		p.addSource(source{result: result})
	}
	p.aliases = result
	p.trailingClauses()
	return result
}

// queryTerm leaves p.scope at what a following ORDER BY can see.
func (p *parser) queryTerm(parent int) int {
	p.scope, p.aliases = p.newScope(scope{parent: parent}), 0
	switch p.t.key {
	case "select":
		p.selectCore()
	case "(":
		result := p.subquery(parent)
		p.scope = result
	case "values":
		p.next()
		p.rows()
	case "table":
		p.next()
		p.accept("only")
		p.tableSource()
		p.useAllColumns(p.scope)
		p.addOutput(p.scope, output{wildcard: p.scope})
	default:
		p.fail()
	}
	return p.scope
}

func (p *parser) rows() {
	p.inValues = true
	p.expressions()
	p.inValues = false
}

func (p *parser) selectCore() {
	p.next()
	p.selectModifiers()
	calls, refs := p.otherCalls, len(p.refs)
	if p.dialect.in(snowflake | spark) {
		p.aliases = p.scope
	}
	if !p.is("from") || p.dialect != postgres {
		p.selectList()
	}
	p.resumeAtFrom()
	if p.accept("into") {
		p.selectInto()
	}
	if p.accept("from") {
		p.fromList()
	} else if p.depth == 0 {
		// Such a query exists to run its function, and columns need a FROM.
		p.unreadable = p.unreadable || p.otherCalls > calls
		for _, ref := range p.refs[refs:] {
			if ref.scope == p.scope && ref.role == 0 || ref.scope == p.scope && ref.role == wildcard {
				p.seen |= unfinished
				p.cut = p.cut || p.t.kind == endOfText && !p.abandoned
			}
		}
	}
	if p.dialect == sqlite {
		p.aliases = p.scope
	}
	p.selectClauses()
}

func (p *parser) selectModifiers() {
	p.skipAny("all", "distinctrow", "high_priority", "straight_join", "sql_calc_found_rows", "sql_no_cache")
	if p.accept("distinct") && p.accept("on") {
		p.parens(p.expressions)
	}
	if p.acceptPair("as", "struct") || p.acceptPair("as", "value") {
		return
	}
	p.top()
}

func (p *parser) top() {
	if next := p.peek(1); p.is("top") && (next.kind == number || next.kind == parameter || next.key == "(") {
		p.next()
		p.skip()
		p.accept("percent")
		p.acceptPair("with", "ties")
	}
}

// resumeAtFrom finds the tables of a query whose select list was not understood.
func (p *parser) resumeAtFrom() {
	if p.t.kind == endOfText || p.is(";") || p.is(")") || p.t.class&(reserved|noAlias) != 0 {
		return
	}
	p.fail()
	for i := p.pos; p.tokens[i].kind != endOfText && p.step(); i++ {
		switch t := &p.tokens[i]; t.key {
		case ";", ")", "select":
			return
		case "(":
			i = min(int(t.partner), len(p.tokens)-2)
		case "from":
			if p.tokens[i-1].key != "distinct" && (!p.detecting || p.text[t.start:t.end] == "FROM") {
				p.seek(i)
				return
			}
		}
	}
}

func (p *parser) selectList() {
	for more := true; more; more = p.accept(",") && !p.is("from") {
		p.selectItem()
	}
}

func (p *parser) selectItem() {
	start := p.pos
	if p.accept("*") {
		p.seen |= star
		p.useAllColumns(p.scope)
		p.wildcardOutput(nil)
		return
	}
	p.expression()
	if p.halted() {
		return
	}
	if p.peek(-1).key == "*" && p.pos-start >= 3 {
		p.wildcardOutput(p.peek(-3))
	} else if alias := p.alias(); alias != nil {
		p.addOutput(p.scope, output{name: alias, aliased: true})
	} else if name := p.impliedName(start); name != nil {
		p.addOutput(p.scope, output{name: name})
	}
}

func (p *parser) wildcardOutput(qualifier *token) {
	plain := true
	for p.is("exclude") || p.is("replace") || p.is("rename") ||
		p.is("except") && p.peek(1).key == "(" && !p.startsQuery(1) && !p.startsQuery(2) {
		p.next()
		p.skip()
		plain = false
	}
	if plain {
		p.addOutput(p.scope, output{name: qualifier, wildcard: p.scope})
	}
}

// impliedName returns the name of the select item that began at start, if it is
// a column or a call, cast or not.
func (p *parser) impliedName(start int) *token {
	i := start
	for i+2 < p.pos && p.tokens[i+1].key == "." {
		i += 2
	}
	name, after := &p.tokens[i], i+1
	if !name.isName() {
		return nil
	}
	if p.tokens[after].key == "(" {
		after = int(p.tokens[after].partner) + 1
	}
	if after == p.pos || after+2 == p.pos && p.tokens[after].key == "::" {
		return name
	}
	return nil
}

// alias reads an alias if there is one.
func (p *parser) alias() *token {
	t := p.t
	switch {
	case p.accept("as"):
		t = p.t
		if t.kind == literal {
			p.next()
			return nil
		}
		if t.kind != word && t.kind != quotedName || p.is("from") || p.is("select") {
			p.fail()
			return nil
		}
	case !t.isName() || t.class&noAlias != 0:
		return nil
	case t.kind == word && t.end-t.start > 2:
		p.seen |= wordyAlias
	}
	p.next()
	return t
}

func (p *parser) selectInto() {
	if p.t.kind == parameter || p.is(":") {
		p.expressions()
		return
	}
	if p.dialect.in(mysql | oracle) { // a file or a variable
		p.next()
		for p.t.kind == literal || p.accept(",") {
			p.next()
		}
		return
	}
	p.skipAny("temp", "temporary", "unlogged", "table")
	p.wholeTable(true)
}

func (p *parser) selectClauses() {
	for {
		switch {
		case p.accept("where"), p.accept("prewhere"), p.acceptPair("start", "with"):
			p.expression()
		case p.acceptPair("connect", "by"):
			p.accept("nocycle")
			p.expression()
		case p.accept("group"):
			p.expect("by")
			p.groupBy()
		case p.accept("having"), p.accept("qualify"):
			p.aliases = p.scope
			p.expression()
		case p.accept("window"):
			for more := true; more; more = p.accept(",") {
				p.name()
				p.expect("as")
				p.parens(p.window)
			}
		default:
			return
		}
	}
}

func (p *parser) groupBy() {
	p.seen |= clause
	p.aliases = p.scope
	p.accept("distinct")
	if p.accept("all") && (p.t.kind == endOfText || p.t.kind == punctuation || p.t.class&(reserved|noAlias) != 0) {
		return
	}
	for more := true; more; more = p.accept(",") {
		p.acceptPair("grouping", "sets")
		p.expression()
	}
	_ = p.acceptPair("with", "rollup") || p.acceptPair("with", "cube")
}

func (p *parser) trailingClauses() {
	for {
		switch {
		case p.accept("order"):
			p.accept("siblings")
			p.expect("by")
			p.seen |= ordering
			p.orderBy(p.aliases)
		case p.accept("limit"):
			p.seen |= ordering
			if !p.accept("all") {
				p.expressions()
			}
		case p.accept("offset"):
			p.expression()
			p.acceptAny("row", "rows")
		case p.accept("fetch"):
			p.acceptAny("first", "next")
			if !p.is("row") && !p.is("rows") {
				p.expression()
			}
			p.skipAny("percent", "row", "rows")
			if !p.acceptPair("with", "ties") {
				p.expect("only")
			}
		case p.accept("for"):
			p.locking()
		case p.acceptPair("lock", "in"):
			p.skipAny("share", "mode")
		case p.accept("option"):
			p.skipParens()
		default:
			return
		}
	}
}

// orderBy reads sort keys. A bare name that is an alias in result means that output.
func (p *parser) orderBy(result int) {
	for more := true; more; more = p.accept(",") {
		start, refs := p.pos, len(p.refs)
		p.expression()
		if p.pos == start+1 && p.hasAlias(result, &p.tokens[start]) {
			p.refs = p.refs[:refs]
		}
		if p.accept("using") {
			p.next()
		}
		p.acceptAny("asc", "desc")
		if p.accept("nulls") && !p.acceptAny("first", "last") {
			p.fail()
		}
	}
}

func (p *parser) locking() {
	p.skipAny("no", "key")
	if !p.acceptAny("update", "share") && !p.acceptPair("read", "only") {
		p.fail()
	}
	if p.accept("of") {
		for p.name(); p.acceptAny(",", "."); {
			p.name()
		}
	}
	p.skipAny("nowait", "skip", "locked")
}
