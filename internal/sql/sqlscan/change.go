package sqlscan

// change reads INSERT, UPDATE, DELETE or MERGE and returns the scope that holds
// what it returns.
func (p *parser) change(parent int) int {
	verb := p.t.key
	p.next()
	p.writes = true
	p.scope = p.newScope(scope{parent: parent})
	p.skipAny("low_priority", "high_priority", "delayed", "quick", "ignore")
	if p.accept("or") { // SQLite's conflict rule
		p.next()
	}
	p.top()
	switch verb {
	case "update":
		p.update()
	case "delete":
		p.delete()
	case "merge":
		p.merge()
	default:
		p.insert(parent)
	}
	p.trailingClauses(0)
	if p.accept("returning") {
		p.selectList()
		if p.accept("into") {
			p.expressions()
		}
	}
	return p.scope
}

// target reads the table that a statement writes and returns its source.
func (p *parser) target() int {
	p.accept("only")
	first := p.t
	name, last := p.tableName()
	src := source{name: last}
	if last != nil {
		if first == last && p.dialect != postgres && p.findCTE(last) != 0 {
			p.unreadable = true // SQL Server writes through a CTE
		} else {
			src.mention = p.mentionTable(name, first, last)
			p.mentions[src.mention].Written = true
		}
	}
	return p.addSource(src)
}

func (p *parser) aliasedTarget() int {
	if p.is("(") { // Oracle writes through a query
		p.unreadable = true
		p.fromItem()
		return p.scopes[p.scope].last
	}
	i := p.target()
	p.sourceAlias(i)
	return i
}

func (p *parser) insert(parent int) {
	if !p.acceptAny("into", "overwrite") && (p.is("all") || p.is("first")) {
		p.fail()
	}
	p.accept("table")
	target := p.target()
	table := p.sources[target].mention
	if p.accept("as") {
		p.sources[target].name, p.sources[target].aliased = p.name(), true
	}
	if p.is("with") && p.peek(1).key == "(" || p.is("partition") {
		p.mentions[table].Partial = p.is("partition")
		p.next()
		p.skipParens()
	}
	own := p.sourcesSince(0, 0)
	p.insertColumns(own, table)
	p.outputClause(table)
	switch {
	case p.acceptPair("default", "values"):
	case p.accept("set"):
		p.assignments(own)
	case p.accept("value"):
		p.rows()
	default:
		p.query(parent)
	}
	proposed := source{mention: table, aliased: true}
	if p.accept("as") { // MySQL's name for the new row
		proposed.name = p.name()
		p.addSource(proposed)
	}
	for p.accept("on") {
		p.onConflict(own, proposed)
	}
}

func (p *parser) insertColumns(own, table int) {
	if p.is("(") && !p.startsQuery(1) {
		p.columnList(assigned, own)
	} else if !p.is("set") {
		p.mentions[table].Partial = true
	}
	if p.accept("overriding") {
		p.skipAny("system", "user", "value")
	}
	if p.is("values") && p.peek(1).key == "(" {
		p.seen |= clause
	}
}

var excludedToken = token{kind: word, key: "excluded"}

func (p *parser) onConflict(own int, proposed source) {
	if p.acceptPair("duplicate", "key") {
		p.expect("update")
		p.mentions[proposed.mention].Partial = true // the key is not named
		p.assignments(own)
		return
	}
	p.expect("conflict")
	if p.is("(") {
		p.parens(p.expressions)
		p.where()
	} else {
		p.mentions[proposed.mention].Partial = true
		if p.acceptPair("on", "constraint") {
			p.name()
		}
	}
	p.expect("do")
	if !p.accept("nothing") {
		p.expect("update")
		p.expect("set")
		proposed.name = &excludedToken
		p.addSource(proposed)
		p.assignments(own)
		p.where()
	}
}

func (p *parser) where() {
	if !p.accept("where") {
		return
	}
	if p.acceptPair("current", "of") {
		p.name()
		return
	}
	p.expression()
}

// assignments reads "a = 1, (b, c) = ..." whose left sides are columns of own.
func (p *parser) assignments(own int) {
	for more := true; more; more = p.accept(",") {
		refs := len(p.refs)
		if p.is("(") {
			p.parens(p.expressions)
		} else if p.t.isName() {
			p.columnOrCall()
		}
		for i := refs; i < len(p.refs); i++ {
			p.refs[i].scope, p.refs[i].role = own, assigned|p.refs[i].role&wildcard
		}
		for p.is("[") {
			p.brackets()
		}
		p.acceptAny("+", "*")
		if !p.acceptAny("=", "-=") {
			p.fail()
			return
		}
		p.seen |= comparison
		p.expression()
	}
}

// outputClause reads SQL Server's form of RETURNING.
func (p *parser) outputClause(table int) {
	if !p.accept("output") {
		return
	}
	p.mentions[table].Partial, p.mentions[table].Read = true, true
	p.selectList()
	if p.accept("into") {
		if p.t.kind == parameter {
			p.next()
		} else {
			p.wholeTable(true)
		}
		p.skipParens()
	}
}

func (p *parser) update() {
	target := p.aliasedTarget()
	// MySQL lists more tables here, and may write any of them.
	for p.is(",") || p.is("join") || p.is("inner") || p.is("left") || p.is("right") || p.is("cross") {
		if p.accept(",") {
			p.fromItem()
		} else {
			p.joinsAfter(0)
		}
	}
	own := p.sourcesSince(0, 0)
	p.expect("set")
	refs := len(p.refs)
	p.assignments(own)
	p.markAssignedTables(own, target, refs)
	p.outputClause(p.sources[target].mention)
	if p.accept("from") {
		p.fromList()
		p.retarget(target)
	}
	p.where()
}

// markAssignedTables marks the further tables of a MySQL UPDATE that the
// assignments from refs on may write.
func (p *parser) markAssignedTables(own, target, refs int) {
	for i := p.scopes[own].last; i != target && i != 0; i = p.sources[i].prev {
		for j := refs; j < len(p.refs) && p.step(); j++ {
			ref := p.refs[j]
			if ref.role&assigned != 0 && (ref.parts == 1 || p.sameName(p.sources[i].name, &p.tokens[ref.first])) {
				p.mentions[p.sources[i].mention].Written = true
			}
		}
	}
}

// retarget handles "UPDATE o ... FROM orders o", where the target is only a name
// for one of the sources.
func (p *parser) retarget(target int) {
	t := &p.sources[target]
	if p.dialect == postgres || t.aliased || t.name == nil || p.mentions[t.mention].Name != p.unquoted(t.name) {
		return
	}
	for i := p.scopes[p.scope].last; i > target && p.step(); i = p.sources[i].prev {
		if src := p.sources[i]; p.sameName(src.name, t.name) {
			alias, table := &p.mentions[t.mention], &p.mentions[src.mention]
			alias.dropped = true
			table.Written, table.Partial = true, table.Partial || alias.Partial
			t.mention, t.result = src.mention, src.result
			p.unreadable = p.unreadable || src.mention == 0
			return
		}
	}
	// The source that it names may be what is missing.
	if p.halted() || p.cut {
		p.mentions[t.mention].dropped = p.mentions[t.mention].dropped || p.dialect.in(mssql|mysql)
	}
}

func (p *parser) delete() {
	if !p.accept("from") {
		p.seen |= terse
	}
	var targets []int
	for more := true; more; more = p.accept(",") {
		targets = append(targets, p.aliasedTarget())
	}
	p.outputClause(p.sources[targets[0]].mention)
	if p.acceptAny("from", "using") {
		p.fromList()
		for _, target := range targets {
			p.retarget(target)
		}
	}
	p.where()
}

func (p *parser) merge() {
	p.accept("into")
	table := p.sources[p.aliasedTarget()].mention
	own := p.sourcesSince(0, 0)
	p.expect("using")
	p.fromItem()
	for p.is("join") || p.is("inner") || p.is("left") {
		p.joinsAfter(p.scopes[own].last)
	}
	p.expect("on")
	p.expression()
	if !p.is("when") {
		p.fail()
	}
	for p.accept("when") {
		p.accept("not")
		p.expect("matched")
		p.skipAny("by", "source", "target")
		if p.accept("and") {
			p.expression()
		}
		p.expect("then")
		p.mergeAction(own, table)
		p.where()
	}
	p.outputClause(table)
}

func (p *parser) mergeAction(own, table int) {
	switch {
	case p.acceptPair("update", "set"):
		if p.accept("*") {
			p.useAllColumns(p.scope)
		} else {
			p.assignments(own)
		}
	case p.accept("insert"):
		p.insertColumns(own, table)
		if p.acceptAny("*", "row") {
			p.useAllColumns(p.scope)
		} else if !p.acceptPair("default", "values") {
			p.expect("values")
			p.rows()
		}
	case !p.acceptPair("do", "nothing"):
		p.expect("delete")
	}
}
