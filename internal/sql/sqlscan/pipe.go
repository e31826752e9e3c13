package sqlscan

// fromFirst reads a query that starts with FROM, as in DuckDB or before a pipe.
func (p *parser) fromFirst(parent int) {
	p.next()
	p.fromList()
	switch {
	case p.is("|>"):
		p.pipes(parent)
		return
	case p.accept("select"):
		p.selectModifiers()
		p.aliases = p.scope
		p.selectList()
	default:
		p.selectAll()
		if !p.is("where") {
			p.seen |= bareFrom
		}
	}
	p.selectClauses()
}

func (p *parser) allowsFromFirst() bool {
	return p.dialect.in(bigquery|spark|unknown) || p.engine == duckdbEngine
}

func (p *parser) selectAll() {
	p.useAllColumns(p.scope)
	p.addOutput(p.scope, output{wildcard: p.scope})
}

// readFrom makes the current scope one whose only source is a result.
func (p *parser) readFrom(result, parent int) {
	p.scope = p.newScope(scope{parent: parent})
	p.addSource(source{result: result})
}

// pipes reads the operators of BigQuery's and Spark's pipe syntax. The sources of
// the current scope are the row so far, all of which is returned in the end.
func (p *parser) pipes(parent int) {
	for p.accept("|>") {
		p.seen |= clause
		p.aliases = 0
		p.pipeOperator(parent)
	}
	p.selectAll()
}

func (p *parser) pipeOperator(parent int) {
	switch {
	case p.is("where"):
		p.where()
	case p.is("order"), p.is("limit"):
		p.trailingClauses(0)
	case p.accept("select"):
		p.selectModifiers()
		p.selectList()
		p.selectClauses()
		p.readFrom(p.scope, parent)
	case p.accept("aggregate"):
		p.pipeAggregate()
		p.readFrom(p.scope, parent)
	case p.acceptAny("extend", "window", "rename"):
		p.extend()
	case p.acceptAny("set", "drop"):
		p.expressions()
	case p.accept("as"):
		p.aliasSources(0, p.name(), false)
	case p.accept("distinct"):
		p.useAllColumns(p.scope)
	case p.acceptAny("union", "intersect", "except"):
		p.useAllColumns(p.scope)
		p.setQuantifier()
		for more := true; more; more = p.accept(",") {
			p.subquery(parent)
		}
	case p.is("tablesample"), p.is("pivot"), p.is("unpivot"):
		p.sourceOptions()
	default:
		p.joinsAfter(0)
	}
	if !p.is("|>") && !p.is(")") && !p.atStatementEnd() {
		p.fail()
	}
}

// extend reads a select list, and adds its outputs to the row.
func (p *parser) extend() {
	row := p.scope
	added := p.sourcesSince(0, p.scopes[row].parent)
	p.scope = added
	p.selectList()
	p.scope = row
	p.addSource(source{result: added})
}

func (p *parser) pipeAggregate() {
	if !p.is("group") {
		p.sortedItems()
	}
	if p.accept("group") {
		p.acceptPair("and", "order")
		p.expect("by")
		p.acceptPair("grouping", "sets")
		p.sortedItems()
	}
}

func (p *parser) sortedItems() {
	for more := true; more; more = p.accept(",") {
		p.selectItem()
		p.skipAny("asc", "desc", "nulls", "first", "last")
	}
}
