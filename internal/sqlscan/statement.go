package sqlscan

// nextStatement moves to the start of a statement, if there is one more.
func (p *parser) nextStatement() bool {
	p.skipAny(";")
	return p.t.kind != endOfText
}

// wholeStatement reads a statement and, after an error, skips the rest of it.
func (p *parser) wholeStatement() {
	start := p.pos
	p.scope, p.aliases, p.cte = p.newScope(scope{}), 0, 0
	p.statement()
	// SQL Server needs no semicolons.
	if p.atStatementEnd() && !p.halted() || p.t.class&opener != 0 && p.pos > start && p.dialect.in(mssql|unknown) {
		return
	}
	p.fail()
	for p.seek(p.pos); !p.atStatementEnd(); {
		p.next()
	}
}

func (p *parser) statement() {
	switch p.t.key {
	case "select", "with", "values", "table", "(", "insert", "replace", "upsert", "update", "delete", "merge":
		p.query(0)
	case "create":
		p.create()
	case "alter", "drop":
		p.alterOrDrop()
	case "truncate":
		p.next()
		if !p.accept("table") {
			p.seen |= terse
		}
		p.wholeTables()
	case "refresh":
		p.skipAny("refresh", "materialized", "view", "concurrently")
		p.wholeTable(true)
		p.unreadable = true // runs the view's query
		p.skipAny("with", "no", "data")
	case "copy":
		p.copy()
	case "explain", "describe", "desc":
		p.explain()
	case "show":
		p.show()
	case "prepare", "declare":
		p.prepare()
	case "set":
		p.set()
	case "begin", "start":
		p.beginTransaction()
	case "go":
		p.next()
	case "commit", "rollback", "end", "abort", "savepoint", "release", "reset", "use", "deallocate", "discard",
		"listen", "unlisten", "notify", "close", "vacuum", "analyze", "lock", "pragma", "grant", "revoke":
		p.skipRest()
	case "call", "exec", "execute", "do":
		p.unreadable = true
		p.next()
		if p.t.kind == literal || p.t.kind == word && (p.peek(1).key == "(" || p.peek(1).kind == parameter) && p.peek(1).start <= p.t.end+1 {
			p.seen |= otherCall
		}
		p.skipRest()
	default:
		p.fail()
	}
}

// skipRest passes over what remains of a statement and names no table.
func (p *parser) skipRest() {
	grant := p.is("grant") || p.is("revoke")
	for start := p.pos; !p.atStatementEnd(); p.skip() {
		switch p.t.key {
		case "select", "insert", "update", "delete", "merge", "exec":
			if before := p.peek(-1).key; p.pos > start && !grant && before != "on" && p.dialect.in(mssql|unknown) {
				return
			}
		}
		if p.pos > start+2 {
			p.seen |= skipped
		}
	}
}

func (p *parser) beginTransaction() {
	p.next()
	if p.t.class&opener != 0 {
		return // a block
	}
	if !p.atStatementEnd() && p.t.class&grammar == 0 {
		p.fail()
	}
	p.skipRest()
}

// set reads a change of a setting or variable, whose value may be a query.
func (p *parser) set() {
	for p.next(); !p.atStatementEnd() && !p.is("select") && !p.is("insert") && !p.is("update") && !p.is("delete"); {
		if p.is("(") {
			p.group()
		} else {
			p.next()
		}
	}
}

// prepare reads PREPARE name AS query, and the declaration of a cursor or variable.
func (p *parser) prepare() {
	named := p.is("prepare") || p.peek(1).kind != parameter
	if !named {
		p.set()
		return
	}
	for !p.atStatementEnd() && !p.acceptAny("as", "for") {
		p.skip()
	}
	if p.atStatementEnd() {
		p.unreadable = true
		return
	}
	p.query(0)
}

// wholeTable reads the name of a table that is used as a whole.
func (p *parser) wholeTable(written bool) int {
	p.writes = p.writes || written
	first := p.t
	name, last := p.tableName()
	if last == nil {
		return 0
	}
	i := p.mentionTable(name, first, last)
	m := &p.mentions[i]
	m.Read, m.Written, m.Partial = !written, written, true
	return i
}

func (p *parser) wholeTables() {
	for more := true; more; more = p.accept(",") {
		p.accept("only")
		p.wholeTable(true)
	}
	p.skipAny("restart", "continue", "identity", "restrict")
	if p.accept("cascade") {
		p.unreadable = true // reaches the tables that depend on these
	}
}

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
		p.seen |= skipped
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

func (p *parser) copy() {
	p.next()
	p.seen |= terse
	if p.accept("into") { // Snowflake's, between a table and a stage
		p.unreadable = true
		if p.t.isName() {
			p.wholeTable(true)
		}
		p.skipRest()
		return
	}
	table := 0
	if p.is("(") {
		p.subquery(0)
	} else if table = p.wholeTable(false); p.is("(") {
		p.mentions[table].Partial = false
		p.addSource(source{mention: table})
		p.columnList(assigned, p.scope)
	}
	if p.accept("from") {
		p.writes, p.mentions[table].Read, p.mentions[table].Written = true, false, true
	} else {
		p.expect("to")
	}
	if p.t.kind == literal || p.is("stdin") || p.is("stdout") {
		p.seen |= otherCall
	} else if p.peek(1).kind != literal {
		p.fail()
	}
	for !p.atStatementEnd() && !p.is("where") {
		p.skip()
	}
	p.where()
}

func (p *parser) explain() {
	describe := !p.is("explain")
	p.next()
	runs := false
	if p.is("(") && !p.startsQuery(1) {
		runs = true // its options may say ANALYZE
		p.skip()
	}
	for !p.is("table") {
		runs = runs || p.is("analyze")
		if p.acceptPair("format", "=") {
			p.next()
		} else if !p.acceptAny("analyze", "verbose", "extended", "formatted", "query", "plan", "for") {
			break
		}
	}
	if describe {
		p.acceptAny("table", "view")
	}
	if p.t.class&opener == 0 && !p.is("(") {
		p.seen |= terse
		p.wholeTable(false)
		return
	}
	writes, mentions := p.writes, len(p.mentions)
	p.query(0)
	if !runs {
		p.writes = writes
		for i := mentions; i < len(p.mentions); i++ {
			p.mentions[i].Read, p.mentions[i].Written = true, false
		}
	}
}

func (p *parser) show() {
	p.skipAny("show", "full", "extended")
	if p.acceptPair("create", "table") || p.acceptPair("create", "view") ||
		p.acceptAny("columns", "fields", "index") && p.acceptAny("from", "in") {
		p.accept("table")
		p.wholeTable(false)
	}
	p.skipRest()
}
