package sqlscan

import "strings"

// nextStatement moves to the start of a statement, if there is one more.
func (p *parser) nextStatement() bool {
	p.skipAny(";")
	return p.t.kind != endOfText
}

// wholeStatement reads a statement and, after an error, skips the rest of it.
func (p *parser) wholeStatement() {
	start := p.pos
	p.scope = p.newScope(scope{})
	p.aliases = 0
	p.cte = 0
	p.inForce = p.session
	p.statement()
	if !p.halted() && (p.atStatementEnd() || p.pos > start && p.needsNoSemicolon()) {
		return
	}
	p.fail()
	for p.seek(p.pos); !p.atStatementEnd(); {
		p.next()
	}
}

// needsNoSemicolon reports whether another statement may start here without one,
// as in SQL Server or after the BEGIN of a block.
func (p *parser) needsNoSemicolon() bool {
	if p.t.class&opener == 0 {
		return false
	}
	before := p.peek(-1)
	return p.dialect == mssql || before.key == "begin" ||
		p.dialect == unknown && (isCapitals(p.unquoted(p.t)) || strings.Contains(p.text[before.end:p.t.start], "\n"))
}

func (p *parser) statement() {
	switch p.t.key {
	case "select", "with", "values", "table", "(", "insert", "replace", "upsert", "update", "delete", "merge", "from":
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
	case "use":
		p.use()
	case "reset", "discard":
		p.reset()
	case "commit", "rollback", "end", "abort":
		p.endTransaction()
	case "savepoint", "release", "deallocate",
		"listen", "unlisten", "notify", "close", "vacuum", "analyze", "lock", "unlock", "pragma", "grant", "revoke":
		p.skipRest()
	case "call", "exec", "execute", "do":
		p.procedure()
	default:
		p.fail()
	}
}

// skipRest passes over what remains of a statement and names no table.
func (p *parser) skipRest() {
	p.seen |= skipped
	privileges := p.is("grant") || p.is("revoke")
	for start := p.pos; !p.atStatementEnd(); p.skip() {
		if privileges {
			p.accept("select")
		} else if p.pos > start && p.atUnseparatedStatement() {
			return
		}
		// In "SELECT 1 end FROM t" this is the tail of a query, not a statement.
		p.unreadable = p.unreadable || p.is("from") && start > 0 && p.tokens[start-1].key != ";" && p.tokens[start-1].key != "show"
	}
}

func (p *parser) atUnseparatedStatement() bool {
	switch p.t.key {
	case "select", "insert", "update", "delete", "merge", "exec", "execute", "create", "alter", "drop", "truncate", "use":
		return true
	}
	return false
}

// procedure reads a call of code that is kept in the database or given as text.
func (p *parser) procedure() {
	p.unreadable = true
	p.next()
	p.accept("immediate")
	for p.t.isName() && p.peek(1).key == "." {
		p.seek(p.pos + 2)
	}
	if p.t.isName() {
		p.next()
	}
	switch {
	case p.is("(") && p.touching():
		p.group()
	case p.t.kind == literal, p.t.kind == parameter:
		p.expressions()
	default:
		p.skipRest()
	}
	p.seen |= otherCall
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
	p.next()
	setsVariable := p.dialect == snowflake || p.dialect == bigquery && p.t.kind != parameter
	if !setsVariable && p.setPlace() {
		return
	}
	p.seen |= skipped
	for !p.atStatementEnd() && !p.atUnseparatedStatement() {
		switch {
		case p.is("("):
			p.group()
		case p.t.isName() && p.peek(-1).kind != parameter && p.peek(-1).key != "as": // not the type of a variable
			p.skim() // perhaps a call
		default:
			p.unreadable = p.unreadable || p.is("from")
			p.next()
		}
	}
}

// prepare reads PREPARE name AS query, and the declaration of a cursor or variable.
func (p *parser) prepare() {
	if p.peek(1).kind == parameter {
		p.set()
		return
	}
	for !p.atStatementEnd() && !p.acceptAny("as", "for") {
		p.skip()
	}
	if p.atStatementEnd() {
		p.unreadable = true
		p.seen |= skipped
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
	} else {
		table = p.wholeTable(false)
		if p.is("(") {
			p.mentions[table].Partial = false
			p.addSource(source{mention: table})
			p.columnList(assigned, p.scope)
		}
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
	if p.is("select") {
		p.seen |= nesting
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
		p.seen |= terse
		if p.atStatementEnd() {
			return
		}
	}
	p.skipRest()
}
