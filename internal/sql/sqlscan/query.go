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
		next++
		if c >= declared {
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
		body := p.subquery(parent)
		if !listed {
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
		p.setQuantifier()
		p.ctes[enclosing].pastUnion = true
		p.queryTerm(parent)
		p.readFrom(result, parent)
	}
	if !p.dialect.in(postgres | mssql | unknown) {
		p.aliases = result
	}
	p.trailingClauses(result)
	if !p.is("|>") {
		return result
	}
	p.readFrom(result, parent)
	p.pipes(parent)
	return p.scope
}

func (p *parser) setQuantifier() {
	p.acceptAny("all", "distinct")
	p.acceptPair("by", "name")
}

// queryTerm leaves p.scope at what a following ORDER BY can see.
func (p *parser) queryTerm(parent int) int {
	p.scope = p.newScope(scope{parent: parent})
	p.aliases = 0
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
		p.seen |= terse
		p.accept("only")
		p.tableSource()
		p.selectAll()
	case "from":
		if !p.allowsFromFirst() {
			p.fail()
			break
		}
		p.fromFirst(parent)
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
