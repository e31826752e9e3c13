package sqlscan

import "strings"

const maxNameParts = 4

func (p *parser) fromList() {
	for more := true; more; more = p.accept(",") {
		p.joins()
	}
}

// joins reads a source and those that are joined to it.
func (p *parser) joins() {
	before := p.scopes[p.scope].last
	p.fromItem()
	p.joinsAfter(before)
}

// joinsAfter reads joins whose left side is the sources that follow before.
func (p *parser) joinsAfter(before int) {
	owed := 0 // joins that still need a condition
	split := before
	for {
		if owed > 0 && p.joinCondition(before, split) {
			owed--
			continue
		}
		if p.acceptPair("lateral", "view") {
			p.lateralView()
			continue
		}
		if p.atArrayJoin() {
			p.skipAny("left", "array", "join")
			p.extend()
			continue
		}
		natural, conditional, ok := p.joinOperator()
		if !ok {
			break
		}
		split = p.scopes[p.scope].last
		p.fromItem()
		if natural {
			p.useAllColumns(p.sourcesSince(before, 0))
		} else if !p.joinCondition(before, split) && conditional {
			owed++
		}
	}
	if owed > 0 && p.t.kind == endOfText && !p.dialect.in(mysql|sqlite|snowflake|spark) {
		p.fail()
	}
}

// atArrayJoin reports ClickHouse's [LEFT] ARRAY JOIN, which columns follow and no table.
func (p *parser) atArrayJoin() bool {
	return p.is("array") && p.peek(1).key == "join" || p.is("left") && p.peek(1).key == "array"
}

func (p *parser) joinOperator() (natural, conditional, ok bool) {
	if p.t.class&(reserved|noAlias) == 0 {
		return false, false, false
	}
	if p.accept("straight_join") {
		return false, false, true
	}
	start := p.pos
	natural = p.accept("natural")
	cross := p.accept("cross")
	p.skipAny("inner", "left", "right", "full", "outer", "semi", "anti", "asof")
	switch {
	case p.accept("join"):
		return natural, !cross && p.peek(0).key != "unnest", true
	case p.pos == start:
		return false, false, false
	}
	p.expect("apply")
	return false, false, !p.halted()
}

// joinCondition reads ON or USING. The join's sources follow before, and those of
// its right side follow split.
func (p *parser) joinCondition(before, split int) bool {
	switch {
	case p.is("on") && p.peek(1).key != "conflict" && p.peek(1).key != "duplicate":
		p.next()
		whole := p.scope
		// Some systems let ON see the whole FROM clause.
		outer := p.scopes[whole].parent
		if outer == 0 || p.engine != anyEngine && p.engine != postgresEngine && !p.dialect.in(mysql|mssql) {
			outer = whole
		}
		p.scope = p.sourcesSince(before, outer)
		p.expression()
		p.scope = whole
	case p.is("using") && p.peek(1).key == "(":
		p.next()
		p.seen |= clause
		if p.dialect == sqlite {
			before = 0
		}
		p.columnList(0, p.newScope(scope{last: split, stop: before}), p.sourcesSince(split, 0))
		if p.accept("as") {
			p.addSource(source{name: p.name(), aliased: true})
		}
	default:
		return false
	}
	return true
}

// columnList reads "(a, b)" as columns of each of the scopes.
func (p *parser) columnList(r role, scopes ...int) {
	p.parens(func() {
		for more := true; more; more = p.accept(",") {
			pos := p.pos
			if p.name() != &haltToken {
				for _, s := range scopes {
					p.refer(pos, s, r)
				}
			}
		}
	})
}

func (p *parser) fromItem() {
	if alias := p.prefixAlias(); alias != nil {
		defer p.aliasSources(p.scopes[p.scope].last, alias, false)
	}
	lateral := p.peek(-1).key == "apply" || p.accept("lateral") || p.engine == duckdbEngine
	if p.is("only") && p.peek(1).kind <= quotedName {
		p.next()
	}
	switch {
	case p.is("(") && p.startsQuery(1):
		parent := p.scopes[p.scope].parent
		if lateral {
			parent = p.sourcesSince(0, parent)
		}
		p.sourceAlias(p.addSource(source{result: p.subquery(parent)}))
	case p.is("("):
		p.nestedJoin()
	case p.t.kind == literal, p.t.kind == template, p.t.kind == parameter, p.is("?"):
		p.unreadable = true // a file, a stage or a variable
		for p.next(); p.touching() && !p.is(",") && !p.is(")") && !p.is(";"); {
			p.skip()
		}
		p.sourceAlias(p.addSource(source{}))
	default:
		p.tableSource()
	}
}

func (p *parser) nestedJoin() {
	before := p.scopes[p.scope].last
	p.parens(p.fromList)
	if alias := p.alias(); alias != nil {
		renamed := p.is("(")
		p.skipParens()
		p.aliasSources(before, alias, renamed)
	}
}

// aliasSources hides the names of the sources that follow before behind one alias,
// which stands for each of them.
func (p *parser) aliasSources(before int, alias *token, renamed bool) {
	last := p.scopes[p.scope].last
	p.scopes[p.scope].last = before
	for i := last; i != before && p.step(); i = p.sources[i].prev {
		hidden := p.sources[i]
		hidden.name, hidden.aliased = alias, true
		if renamed {
			p.mentions[hidden.mention].Partial = true
			hidden.result = p.newScope(scope{})
		}
		p.addSource(hidden)
	}
}

// tableSource reads a table, a CTE or a table function, and its alias.
func (p *parser) tableSource() {
	first, start := p.t, p.pos
	name, last := p.tableName()
	if last == nil {
		return
	}
	if p.is("(") && !p.atTableHint() {
		p.tableFunction(first, last)
		return
	}
	src := source{name: last}
	if first == last {
		src.result = p.findCTE(last)
	}
	nested, certain := p.nestedField(start)
	if nested {
		p.refs = append(p.refs, reference{first: start, parts: 2, scope: p.sourcesSince(0, p.scopes[p.scope].parent)})
	}
	dual := last.key == "dual" && (first == last || strings.EqualFold(name, "sys.dual"))
	if src.result == 0 && !dual && !certain {
		src.mention = p.mentionTable(name, first, last)
		p.mentions[src.mention].Read = true
	}
	p.accept("*")
	p.sourceAlias(p.addSource(src))
}

// nestedField reports whether the name that was read from start on may be
// source.column, an array that BigQuery and Redshift unnest, and whether it is
// certainly not schema.table.
func (p *parser) nestedField(start int) (nested, certain bool) {
	if p.tokens[start+1].key != "." || !p.mayBe(bigqueryEngine) && p.engine != redshiftEngine {
		return false, false
	}
	ref := reference{first: start, parts: 2}
	for s := p.scope; s != 0 && p.step(); s = p.scopes[s].parent {
		for i := p.scopes[s].last; i != p.scopes[s].stop && p.step(); i = p.sources[i].prev {
			if src := &p.sources[i]; p.answersTo(src, ref, 0) {
				qualifier := strings.ToLower(p.unquoted(&p.tokens[start])) + "."
				isSchema := strings.Contains("."+strings.ToLower(p.mentions[src.mention].Name), "."+qualifier)
				return true, !isSchema && (p.engine == bigqueryEngine || p.engine == redshiftEngine && src.aliased)
			}
		}
	}
	return false, false
}

func (p *parser) atTableHint() bool {
	return p.peek(1).kind == word && strings.EqualFold(p.unquoted(p.peek(1)), "nolock")
}

// tableName reads a dotted name and returns it with its last token, which is nil
// after an error.
func (p *parser) tableName() (name string, last *token) {
	first, start := p.t, p.pos
	if p.name() == &haltToken {
		return "", nil
	}
	plain := first.kind == word
	for parts := 1; ; parts++ {
		for p.dialect.in(bigquery|unknown) && p.is("-") && p.touching() && p.peek(1).start == p.t.end &&
			(p.peek(1).kind == word || p.peek(1).kind == number) {
			p.seek(p.pos + 2) // my-project.dataset.table
		}
		if !p.accept(".") {
			break
		}
		plain = plain && p.peek(-2).end+1 == p.t.start
		p.accept(".") // database..table
		if p.t.kind != word && p.t.kind != quotedName || parts == maxNameParts {
			p.fail()
			return "", nil
		}
		plain = plain && p.t.kind == word
		p.next()
	}
	last = p.peek(-1)
	if p.engine == bigqueryEngine && p.touching() && p.accept("*") { // a wildcard table
		last, plain = p.peek(-1), false
	}
	if p.touching() && (p.t.kind == parameter || p.t.kind == operator && !p.is("*") && !p.is("|>") || p.is(":")) ||
		p.touching() && p.is("*") && p.dialect != postgres {
		p.fail() // a database link, a path, a placeholder or a pattern
		return "", nil
	}
	if last.end-first.start > maxNameParts*maxNameBytes {
		p.fail()
		return "", nil
	}
	if plain {
		return p.text[first.start:last.end], last
	}
	if first == last {
		return p.unquoted(first), last
	}
	var b strings.Builder
	b.Grow(last.end - first.start)
	for i := start; i < p.pos; i++ {
		b.WriteString(p.unquoted(&p.tokens[i]))
	}
	return b.String(), last
}

// mentionTable records a table, unless its name is really a file or a pattern.
func (p *parser) mentionTable(name string, first, last *token) int {
	table := Table{Name: name, AtEnd: last.end == p.textEnd}
	p.foldShards(&table, last)
	quoted := first.kind == quotedName || last.kind == quotedName
	if quoted && (!p.dialect.in(postgres|mssql|oracle) || p.engine == duckdbEngine) && namesFile(table.Name) {
		p.unreadable = true
		return 0
	}
	p.ansiQuotes = p.ansiQuotes || p.doubleQuoted(last)
	if p.detecting {
		p.weighTable(name, first, last)
	}
	return p.addMention(mention{Table: table, session: p.inForce})
}

func namesFile(name string) bool {
	if strings.ContainsAny(name, `/\*{`) {
		return true
	}
	switch strings.ToLower(name[max(strings.LastIndexByte(name, '.'), 0):]) {
	case ".csv", ".tsv", ".parquet", ".json", ".jsonl", ".xlsx", ".gz":
		return true
	}
	return false
}

func (p *parser) tableFunction(first, name *token) {
	switch kind := p.kindOfFunction(first, name); {
	case kind == userFunction:
		p.noteUserFunction(first)
	case name.key == "table": // TABLE(f(x)) is as good as f, but TABLE('t') names a table
		p.unreadable = p.unreadable || !p.peek(1).isName() || p.peek(2).key != "(" && p.peek(2).key != "."
	case kind == opaqueFunction, name.class&rowFunction == 0 && p.engine != postgresEngine:
		p.unreadable = true
	}
	p.seen |= otherCall
	whole := p.scope
	p.scope = p.sourcesSince(0, p.scopes[whole].parent)
	p.parens(p.arguments)
	p.scope = whole
	p.acceptPair("with", "ordinality")
	if p.is("with") && p.peek(1).key == "(" { // OPENJSON's columns
		p.next()
		p.skip()
	}
	if p.is("as") && p.peek(1).key == "(" {
		p.next()
	}
	p.sourceAlias(p.addSource(source{name: name}))
	if p.acceptPair("with", "offset") {
		p.addSource(source{name: p.alias(), aliased: true})
	}
}

func (p *parser) lateralView() {
	p.accept("outer")
	name := p.name()
	p.tableFunction(name, name)
	if p.accept("as") {
		for more := true; more; more = p.accept(",") {
			p.addSource(source{name: p.name(), aliased: true})
		}
	}
}

// sourceAlias reads what may follow the source at index i.
func (p *parser) sourceAlias(i int) {
	p.sourceOptions()
	if alias := p.alias(); alias != nil {
		p.sources[i].name, p.sources[i].aliased = alias, true
	}
	if p.is("(") && !p.atTableHint() {
		// Renaming goes by position, which a schema here does not give.
		p.mentions[p.sources[i].mention].Partial = true
		p.sources[i].result = p.newScope(scope{})
		p.outputList(p.sources[i].result)
	}
	p.sourceOptions()
}

// sourceOptions skips hints, sampling and time travel.
func (p *parser) sourceOptions() {
	for p.t.key != "" {
		switch next := p.peek(1).key; {
		case p.is("(") && p.atTableHint():
			p.skip()
		case next == "(" && p.acceptAny("with", "partition"):
			p.skip()
		case next == "(" && p.acceptAny("sample", "at", "repeatable", "seed"):
			p.skim()
		case p.engine == clickhouseEngine && p.accept("final"):
		case p.accept("tablesample"):
			if !p.is("(") {
				p.next()
			}
			p.skimParens()
		case (next == "index" || next == "key") && p.acceptAny("use", "force", "ignore"):
			p.skipAny("index", "key", "for", "join", "order", "group", "by")
			p.skipParens()
		case p.acceptPair("for", "system_time"):
			p.expect("as")
			p.expect("of")
			p.expression()
		case p.acceptAny("pivot", "unpivot", "match_recognize"):
			p.useAllColumns(p.scope) // groups by every other column
			p.skimParens()
			p.addSource(source{name: p.alias(), aliased: true})
		default:
			return
		}
	}
}
