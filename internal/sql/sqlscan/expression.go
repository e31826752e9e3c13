package sqlscan

import "strings"

func (p *parser) expressions() {
	for more := true; more; more = p.accept(",") {
		p.expression()
	}
}

// expression reads operands and the operators between them. Precedence does not
// change which columns are used, so there is none.
func (p *parser) expression() {
	if !p.descend() {
		return
	}
	for p.operand(); p.infix(); {
		p.operand()
	}
	p.ascend()
}

func (p *parser) operand() {
	for p.prefix() {
		if p.is("binary") || p.is("prior") {
			p.refer(p.pos, p.scope, optional) // or a column and its alias
		}
		p.next()
	}
	switch t := p.t; t.kind {
	case word:
		p.wordOperand()
	case quotedName:
		p.columnOrCall()
	case literal:
		for p.t.kind == literal {
			p.next()
		}
	case parameter:
		if p.text[t.start] == '@' && p.dialect.in(postgres|unknown) {
			// @ is also an operator, and a placeholder seldom opens a clause.
			r := optional
			if before := p.peek(-1).key; before == "select" || before == "by" {
				r = 0
			}
			p.refer(p.pos, p.scope, r)
		}
		if p.text[t.start] == '$' && p.dialect.in(snowflake|mssql) {
			p.useAllColumns(p.scope) // $1 and $IDENTITY are columns
		}
		p.next()
	case number, template:
		p.next()
	default:
		p.symbolOperand()
	}
}

func (p *parser) prefix() bool {
	switch p.t.key {
	case "not", "-", "+", "~", "!", "!!", "@", "|", "||", "/":
		return true
	case "binary", "prior", "variadic":
		return p.peek(1).isName() && p.peek(1).class&noAlias == 0 && p.dialect != postgres || p.is("variadic")
	}
	return false
}

func (p *parser) symbolOperand() {
	switch {
	case p.is("("):
		p.group()
	case p.is("["):
		p.brackets()
	case p.accept("?"):
	case p.accept(":"):
		if !p.touching() || p.t.kind != word && p.t.kind != number {
			p.fail()
		}
		p.next()
	case p.accept("%"): // %s or %(name)s
		p.skipParens()
		if !p.touching() || p.t.kind != word || p.t.end-p.t.start != 1 {
			p.fail()
		}
		p.next()
	default:
		p.fail()
	}
}

// group reads a subquery or a list in parentheses.
func (p *parser) group() {
	if p.startsQuery(1) {
		p.subquery(p.scope)
		return
	}
	list := p.peek(-1).key == "in"
	p.parens(func() {
		p.inValues = p.inValues || list
		if !p.is(")") {
			p.expressions()
		}
	})
}

func (p *parser) brackets() {
	outer := p.inBrackets
	p.inBrackets = true
	p.next()
	for !p.halted() && !p.accept("]") {
		if !p.acceptAny(",", ":") {
			p.expression()
		}
	}
	p.inBrackets = outer
}

func (p *parser) wordOperand() {
	t, next := p.t, p.peek(1)
	switch {
	case t.key == "case":
		p.caseExpression()
	case t.class&reserved != 0:
		p.fail()
	case t.key == "interval" && p.interval():
	case t.key == "array" && next.key == "[":
		p.next()
		p.brackets()
	case t.class&constant != 0 && next.key != "(" && next.key != ".":
		if p.dialect != postgres && (t.key == "localtime" || strings.HasSuffix(t.key, "_user")) {
			p.refer(p.pos, p.scope, optional) // not reserved everywhere
		}
		p.next()
	case next.kind == literal && (t.class&commonType != 0 || p.dialect == postgres): // DATE '2024-01-01'
		if p.dialect.in(mssql|sqlite) || p.dialect == mysql && t.key != "date" && t.key != "time" && t.key != "timestamp" {
			p.refer(p.pos, p.scope, optional) // or a column and its alias
		}
		p.seek(p.pos + 2)
	case t.class&commonType != 0 && p.atZoneQualifier(1):
		p.seek(p.pos + 5)
	default:
		p.columnOrCall()
	}
}

// atZoneQualifier reports whether WITH or WITHOUT TIME ZONE starts n tokens ahead.
func (p *parser) atZoneQualifier(n int) bool {
	return p.peek(n+1).key == "time" && p.peek(n+2).key == "zone" && p.peek(n).key != "at"
}

func (p *parser) caseExpression() {
	p.next()
	if !p.is("when") {
		p.expression()
	}
	for p.acceptAny("when", "then", "else") {
		p.expression()
	}
	p.expect("end")
}

// interval reads an interval, unless the word is a column's name.
func (p *parser) interval() bool {
	switch next := p.peek(1); {
	case next.kind == literal, next.kind == number, next.kind == parameter, next.key == "?", next.key == "(":
	case next.isName() && (p.peek(2).class&datePart != 0 || p.peek(2).key == "."):
	case (next.key == "-" || next.key == "%") && p.peek(3).class&datePart != 0:
	default:
		return false
	}
	p.next()
	p.operand()
	for p.t.class&datePart != 0 || p.is("to") && p.peek(1).class&datePart != 0 {
		p.next()
	}
	return true
}

func (p *parser) columnOrCall() {
	first, before := p.t, p.peek(-1)
	ref := reference{first: p.pos, parts: 1, scope: p.scope}
	for p.next(); p.accept("."); p.next() {
		if p.accept("*") {
			p.seen |= star
			ref.role = wildcard
			p.refs = append(p.refs, ref)
			return
		}
		ref.parts++
		if p.t.kind != word && p.t.kind != quotedName || ref.parts > 2*maxNameParts {
			p.fail()
			return
		}
	}
	if p.namesKeyColumn(p.peek(-1)) {
		p.useAllColumns(p.scope)
	}
	switch {
	case p.is("(") && p.peek(1).key == "+" && p.peek(2).key == ")": // Oracle's outer join
		p.skip()
	case p.is("("):
		p.call(first, p.peek(-1))
		return
	case ref.parts > 1:
	case p.is("=>"), p.is(":="):
		return // a named argument
	case before.key == ":" && !p.inBrackets && p.engine == anyEngine, // or a path into a value
		first.class&niladic != 0, p.inDateCall && first.class&datePart != 0, p.aliases != 0 && p.hasAlias(p.aliases, first):
		ref.role = optional
	}
	if ref.parts == 1 && p.doubleQuoted(first) && p.mayBe(sqliteEngine) {
		ref.role |= maybeText
		switch before.key {
		case "select", "distinct", "where", "having", "on", "by", "and", "or", "not", ",", "(":
			if !p.inValues {
				break
			}
			fallthrough
		default:
			ref.role |= likelyText
		}
	}
	if p.engine == anyEngine && p.text[first.start] == '[' && strings.Contains(p.unquoted(first), "-") {
		p.useAllColumns(p.scope) // [a - b] is a list in some systems
	}
	p.refs = append(p.refs, ref)
}

// namesKeyColumn reports a word that stands for a key column under another name.
func (p *parser) namesKeyColumn(t *token) bool {
	switch t.key {
	case "rowid", "oid", "_rowid_":
		return p.dialect == sqlite
	case "_rowid", "identitycol", "rowguidcol":
		return true
	}
	return false
}

func (p *parser) typeName() {
	for p.name(); p.accept("."); {
		p.name()
	}
	for {
		switch {
		case p.is("("):
			p.skip()
		case p.t.class&typeWord != 0, p.is("array"):
			p.next()
		case p.atZoneQualifier(0):
			p.seek(p.pos + 3)
		case p.is("["):
			p.brackets()
		default:
			return
		}
	}
}

// infix reads what follows an operand and reports whether another must come.
func (p *parser) infix() bool {
	for p.t.key != "" {
		if p.t.kind == operator {
			return p.symbolOperator()
		}
		switch p.t.key {
		case "::":
			p.seen |= otherCall
			p.next()
			p.typeName()
		case ":=":
			p.next()
			return true
		case "[":
			p.brackets()
		case ":", ".": // a path into a value
			if p.inBrackets && p.is(":") {
				return false
			}
			// Elsewhere a colon stands between a key and its value.
			if !p.dialect.in(snowflake|spark) && p.accept(":") {
				return true
			}
			p.next()
			if p.t.kind != word && p.t.kind != quotedName && !p.is("*") {
				p.fail()
			}
			p.next()
		case "collate":
			p.next()
			p.typeName()
		case "isnull", "notnull":
			p.next()
		case "is":
			if p.isTest() {
				return true
			}
		default:
			return p.wordOperator()
		}
	}
	return false
}

func (p *parser) symbolOperator() bool {
	switch p.t.key {
	case "=", "<", ">", "<=", ">=", "<>", "!=":
		p.seen |= comparison
	case "=>":
		return false
	case "|>":
		if p.dialect != postgres {
			return false
		}
	}
	// PostgreSQL's @@, ?|, <@ and ~* come as several tokens.
	for p.next(); p.t.kind == operator && p.touching() && !p.is("?") && !p.is("%"); {
		p.next()
	}
	return true
}

// isTest reads IS and what follows, and reports whether an operand must come.
func (p *parser) isTest() bool {
	p.next()
	p.accept("not")
	switch {
	case p.accept("distinct"):
		p.expect("from")
	case p.acceptAny("null", "true", "false", "unknown", "json"):
		p.seen |= clause
		return false
	case p.dialect != sqlite && p.t.kind == word:
		p.fail()
	}
	return true
}

func (p *parser) wordOperator() bool {
	if p.is("global") && (p.peek(1).key == "in" || p.peek(1).key == "not") { // ClickHouse
		p.next()
	}
	negated := p.accept("not")
	switch p.t.key {
	case "in":
		p.next()
		if p.is("(") {
			p.seen |= ordering
		}
		p.unreadable = p.unreadable || p.mayTestTable()
	case "and", "or", "like", "ilike", "rlike", "regexp", "glob", "escape", "div", "mod", "xor", "overlaps":
		p.next()
	case "between":
		p.next()
		p.accept("symmetric")
	case "similar":
		p.next()
		p.accept("to")
	case "operator":
		if p.peek(1).key != "(" {
			return false
		}
		p.next()
		p.unreadable = p.unreadable || p.peek(1).isName() && p.peek(1).key != "pg_catalog" // the user's own
		p.skip()
	case "at":
		if !p.acceptPair("at", "time") {
			return false
		}
		p.expect("zone")
	default:
		if negated {
			p.fail()
		}
		return false
	}
	return true
}

// mayTestTable reports whether what follows IN may be the name of a table, as in
// SQLite and ClickHouse. It may as well be an array, so no table is recorded.
func (p *parser) mayTestTable() bool {
	n := 0
	for p.peek(n).key == "(" && p.mayBe(clickhouseEngine) {
		n++
	}
	name, end := p.peek(n), n+1
	if p.peek(end).key == "." {
		end += 2
	}
	switch {
	case !p.mayBe(clickhouseEngine) && p.dialect != sqlite, p.callee == "position":
		return false
	case p.dialect == sqlite && name.kind == literal:
		return true
	case !name.isName() || name.class&constant != 0 && end == n+1, p.peek(end).key == "(":
		return false
	case n > 0 && (p.peek(end).key != ")" || p.engine == anyEngine && p.doubleQuoted(name)):
		return false
	}
	return end > n+1 || p.findCTE(name) == 0
}
