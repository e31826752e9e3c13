package sqlscan

// objectKind reads the words up to the name of a table, view or index, and
// returns which it is. For anything else it returns "".
func (p *parser) objectKind() string {
	p.skipAny("or", "replace", "alter", "global", "local", "temp", "temporary", "unlogged", "transient", "external",
		"secure", "materialized", "recursive", "unique")
	kind := p.t.key
	if !p.acceptAny("table", "view", "index") {
		if p.atStatementEnd() {
			p.fail()
		}
		p.unreadable = true
		p.seen |= syntaxError
		for !p.atStatementEnd() {
			p.next()
		}
		return ""
	}
	p.accept("concurrently")
	if p.accept("if") {
		p.accept("not")
		p.expect("exists")
		p.seen |= clause
	}
	p.accept("only")
	return kind
}

func (p *parser) create() {
	p.next()
	p.writes = true
	switch p.objectKind() {
	case "":
		return
	case "index":
		for !p.atStatementEnd() && !p.is("on") {
			p.next()
		}
		p.expect("on")
		p.accept("only")
	}
	p.wholeTable(true)
	if p.atStatementEnd() {
		p.fail()
	}
	if p.is("(") && p.peek(2).class&commonType != 0 {
		p.seen |= clause
	}
	p.definition()
}

func (p *parser) alterOrDrop() {
	drop := p.is("drop")
	p.next()
	if !drop && p.spells(0, "session") {
		p.alterSession()
		return
	}
	p.writes = true
	switch kind := p.objectKind(); {
	case kind == "":
	case kind == "index":
		p.unreadable = true
		p.skipRest()
	case drop:
		p.wholeTables()
	default:
		p.wholeTable(true)
		if p.t.class == 0 {
			p.fail()
		}
		if p.peek(1).key == "column" || p.peek(1).key == "constraint" || p.is("rename") {
			p.seen |= clause
		}
		p.definition()
	}
}

// definition looks through the rest of CREATE or ALTER for a query and for other
// tables.
func (p *parser) definition() {
	start := p.pos
	for !p.atStatementEnd() {
		switch {
		case p.is("select"), p.peek(-1).key == "as" && p.startsQuery(0), p.is("(") && p.startsQuery(1):
			p.query(0)
		case p.acceptPair("rename", "to"):
			p.wholeTable(true)
		case p.accept("references"), p.acceptPair("partition", "of"), p.acceptPair("inherits", "("),
			p.pos <= start+1 && p.acceptAny("like", "clone"):
			p.wholeTable(false)
		default:
			p.unreadable = p.unreadable || p.is("execute") || p.is("from") && p.peek(1).isName()
			p.next()
		}
	}
}
