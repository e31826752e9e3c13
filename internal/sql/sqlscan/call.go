package sqlscan

func (p *parser) call(first, name *token) {
	switch p.kindOfFunction(first, name) {
	case userFunction:
		p.noteUserFunction(first)
	case opaqueFunction:
		p.unreadable = true
	}
	switch {
	case !p.touching() || first != name && first.key != "pg_catalog" && first.key != "safe":
	case name.class&(builtin|dateFunction|rowFunction) != 0, name.key == "cast", name.key == "extract":
		p.seen |= builtinCall
	default:
		p.seen |= otherCall
	}
	if name.key == "set_config" {
		p.setConfig()
	}
	if p.startsQuery(1) {
		p.subquery(p.scope)
		p.callSuffixes()
		return
	}
	aliases := p.aliases
	if name.class&aggregate != 0 {
		p.aggregates++
		p.aliases = 0
	}
	p.parens(func() {
		p.inDateCall = name.class&dateFunction != 0
		p.callee = name.key
		switch name.key {
		case "extract":
			// ClickHouse's and Oracle's EXTRACT(x, pattern) have no date part.
			if p.peek(1).key == "from" || p.t.class&datePart != 0 && p.peek(1).key == "(" {
				p.next()
				p.skipParens()
			}
		case "xmlelement":
			p.acceptAny("name")
			p.next()
			p.accept(",")
		case "convert", "try_convert":
			if p.dialect == mssql {
				p.typeName()
				p.expect(",")
			}
		}
		p.arguments()
	})
	if p.is("(") && p.engine == clickhouseEngine { // quantile(0.9)(x)
		p.parens(p.arguments)
	}
	p.aliases = aliases
	p.callSuffixes()
}

// arguments reads the inside of a call, where keywords can stand for commas.
func (p *parser) arguments() {
	p.acceptAny("distinct", "all")
	if p.callee == "trim" && p.peek(1).key != ")" && p.peek(1).key != "," {
		p.acceptAny("both", "leading", "trailing")
	}
	p.accept("from")
	if p.is("*") {
		p.seen |= star
		if p.peek(-2).key != "count" { // Snowflake's HASH(*) reads every column
			p.useAllColumns(p.scope)
		}
		p.next()
	} else if !p.is(")") {
		p.expression()
	}
	values := p.inValues
	for {
		switch {
		case p.acceptAny(",", "from", "for", "placing", "separator", "limit", "=>", "value"):
			p.inValues = true
			p.expression()
			p.inValues = values
		case p.accept("as"), p.accept("using"), p.accept("returning"):
			p.typeName()
		case p.acceptPair("order", "by"):
			p.orderBy(0)
		case p.acceptPair("ignore", "nulls"), p.acceptPair("respect", "nulls"):
		case p.peek(1).key == "on" && p.peek(2).key == "null" && p.spells(0, "null", "absent"):
			p.seek(p.pos + 3)
		default:
			return
		}
	}
}

func (p *parser) callSuffixes() {
	for {
		switch {
		case p.acceptPair("within", "group"):
			p.parens(p.window)
		case p.peek(1).key == "(" && p.accept("filter"):
			p.parens(func() {
				p.expect("where")
				p.expression()
			})
		case p.peek(1).key == "(" && p.accept("against"):
			p.skim()
		case p.acceptPair("ignore", "nulls"), p.acceptPair("respect", "nulls"):
		case p.accept("over"):
			if p.is("(") {
				p.parens(p.window)
			} else {
				p.name()
			}
		default:
			return
		}
	}
}

func (p *parser) window() {
	if p.t.isName() && !p.is("partition") && !p.is("rows") && !p.is("range") && !p.is("groups") {
		p.next() // the window that this one refines
	}
	if p.accept("partition") {
		p.expect("by")
		p.expressions()
	}
	if p.accept("order") {
		p.expect("by")
		p.orderBy(0)
	}
	for p.t.kind > halted && !p.is(")") {
		if !p.acceptAny("rows", "range", "groups", "between", "and", "unbounded", "preceding", "following",
			"current", "row", "exclude", "no", "others", "group", "ties") {
			p.operand()
		}
	}
}
