package sqlscan

func (p *parser) selectCore() {
	p.next()
	p.selectModifiers()
	refs := len(p.refs)
	if p.dialect.in(snowflake|spark) || p.engine == duckdbEngine {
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
		// Columns need a FROM.
		for _, ref := range p.refs[refs:] {
			if ref.scope == p.scope && ref.role&^wildcard == 0 && p.tokens[ref.first].kind != parameter {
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
		p.skim()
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
	if alias := p.prefixAlias(); alias != nil {
		p.expression()
		p.addOutput(p.scope, output{name: alias, aliased: true})
		return
	}
	start, aggregates := p.pos, p.aggregates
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
		p.addOutput(p.scope, output{name: alias, aliased: true, aggregated: p.aggregates > aggregates})
	} else if name := p.impliedName(start); name != nil {
		p.addOutput(p.scope, output{name: name, computed: name != p.peek(-1)})
	}
}

// prefixAlias reads DuckDB's "name:" if it comes next.
func (p *parser) prefixAlias() *token {
	if p.engine != duckdbEngine || !p.t.isName() || p.peek(1).key != ":" {
		return nil
	}
	alias := p.t
	p.seek(p.pos + 2)
	return alias
}

func (p *parser) wildcardOutput(qualifier *token) {
	plain := true
	for p.is("exclude") || p.is("replace") || p.is("rename") ||
		p.is("except") && p.peek(1).key == "(" && !p.startsQuery(1) && !p.startsQuery(2) {
		p.next()
		p.skim()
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
	case t.kind == literal && p.dialect.in(mysql|mssql|sqlite):
		p.next()
		return nil
	case !t.isName() || t.class&noAlias != 0, p.atArrayJoin():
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
			if !p.dialect.in(postgres|mssql|oracle) || p.engine == duckdbEngine {
				p.aliases = p.scope
			}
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
	p.accept("distinct")
	if p.accept("all") && (p.t.kind == endOfText || p.t.kind == punctuation || p.t.class&(reserved|noAlias) != 0) {
		return
	}
	aliases := p.aliases
	for more := true; more; more = p.accept(",") {
		p.aliases, p.inGroupBy = p.scope, true
		p.acceptPair("grouping", "sets")
		p.expression()
	}
	p.aliases, p.inGroupBy = aliases, false
	_ = p.acceptPair("with", "rollup") || p.acceptPair("with", "cube")
}

// trailingClauses reads ORDER BY and what follows it.
func (p *parser) trailingClauses(result int) {
	for {
		switch {
		case p.accept("order"):
			p.accept("siblings")
			p.expect("by")
			p.seen |= ordering
			p.orderBy(result)
		case p.accept("limit"):
			p.seen |= limit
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
		case p.accept("format"): // ClickHouse
			p.name()
		case p.accept("option"):
			p.skipParens()
		default:
			return
		}
	}
}

// orderBy reads sort keys. A bare name that is an output of result means that output.
func (p *parser) orderBy(result int) {
	for more := true; more; more = p.accept(",") {
		start, refs := p.pos, len(p.refs)
		if p.engine != duckdbEngine || !p.accept("all") {
			p.expression()
		}
		if p.pos == start+1 && len(p.refs) > refs {
			if found, certain := p.hasOutput(result, &p.tokens[start]); certain {
				p.refs = p.refs[:refs]
			} else if found {
				p.refs[refs].role |= optional
			}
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
