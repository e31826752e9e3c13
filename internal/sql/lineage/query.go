package lineage

import (
	"slices"
	"strconv"

	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
)

// A reader follows one statement. After a failure it goes on, and its results mean nothing.
type reader struct {
	lookup Lookup
	// functions are those that are not built in.
	functions []string
	// seen holds the IDs of the tables that were read.
	seen map[string]bool
	// named holds every input that an expression names.
	named  []Input
	failed bool
}

func (r *reader) fail() relation {
	r.failed = true
	return relation{}
}

func (r *reader) query(nodes list, outer *scope) relation {
	if nodes.at(0).is("with") {
		outer = &scope{outer: outer, ctes: map[string]*cte{}}
		nodes = r.with(nodes[1:], outer)
	}
	// An ORDER BY after a query in parentheses is the query's own, and can use its sources.
	if nodes.at(0).isQuery() && nodes.at(1).is("order") {
		return r.query(slices.Concat(nodes[0].inside, nodes[1:]), outer)
	}
	if !nodes.at(0).is("(", "values") && nodes.find(nodes.isSetOperator) == len(nodes) {
		return r.selection(nodes, outer)
	}
	// ORDER BY and LIMIT after the last branch are about the whole.
	last := 0
	for i := range nodes {
		if nodes.isSetOperator(i) {
			last = i
		}
	}
	end := nodes.find(func(i int) bool {
		return i > last && nodes.startsTail(i) && nodes[i].is("order", "limit", "offset", "fetch")
	})
	result := r.branches(nodes[:end], outer)
	result.rows = join(result.rows, r.tail(nodes[end:], result, &scope{outer: outer, sources: []source{{relation: result}}}))
	return result
}

// with reads common table expressions into s, and returns what follows them.
func (r *reader) with(nodes list, s *scope) list {
	recursive := nodes.at(0).is("recursive")
	if recursive {
		nodes = nodes[1:]
	}
	for {
		body := nodes.find(func(i int) bool { return nodes[i].is("(") && nodes.at(i-1).is("as", "materialized") })
		if body == len(nodes) || !nodes[0].isName() {
			r.fail()
			return nil
		}
		name, itself := nodes[0].lower(), &cte{relation: relation{open: true}}
		if recursive {
			s.ctes[name] = itself
		}
		result := r.query(nodes[body].inside, s)
		if nodes[1].is("(") {
			result = result.renamed(nodes[1].inside.names())
		}
		if itself.used {
			result = result.blended()
		}
		s.ctes[name] = &cte{relation: result}
		if !nodes.at(body + 1).is(",") {
			return nodes[body+1:]
		}
		nodes = nodes[body+2:]
	}
}

func (r *reader) branches(nodes list, outer *scope) relation {
	end := nodes.find(nodes.isSetOperator)
	result := r.branch(nodes[:end], outer)
	compared := false
	for end < len(nodes) {
		operator := nodes[end].key
		nodes = nodes[end+1:]
		if nodes.at(0).is("all", "distinct") {
			operator += " " + nodes[0].key
			nodes = nodes[1:]
		}
		end = nodes.find(nodes.isSetOperator)
		result = result.union(r.branch(nodes[:end], outer))
		result.rows = join(result.rows, value{digest: operator})
		compared = compared || operator != "union all"
	}
	if compared {
		return result.blended()
	}
	return result
}

func (r *reader) branch(nodes list, outer *scope) relation {
	switch {
	case len(nodes) == 1 && nodes[0].isQuery():
		return r.query(nodes[0].inside, outer)
	case nodes.at(0).is("values"):
		return relation{open: true, rows: r.expression(nodes[1:], outer)}
	}
	return r.selection(nodes, outer)
}

func (r *reader) selection(nodes list, outer *scope) relation {
	if !nodes.at(0).is("select") {
		return r.fail()
	}
	nodes = nodes[1:]
	from := nodes.find(func(i int) bool {
		return nodes[i].is("from") && (!nodes.at(i-1).is("distinct") || !nodes.at(i-2).is("is", "not"))
	})
	tail := nodes.find(func(i int) bool { return (i > from || from == len(nodes)) && nodes.startsTail(i) })
	s := &scope{outer: outer, inFrom: true}
	var rows builder
	if from < tail {
		rows.add(r.from(nodes[from+1:tail], s))
	}
	s.inFrom = false

	items, compared := nodes[:min(from, tail)], false
	var distinctOn list
	switch first, second := items.at(0), items.at(1); {
	case first.is("distinct") && second.is("on"):
		distinctOn, items = items.at(2).inside, items.from(3)
	case first.is("distinct", "distinctrow", "unique"):
		compared, items = true, items[1:]
	case first.is("all"):
		items = items[1:]
	case first.is("top") && (second.kind == sqlscan.Number || second.is("(")), first.is("as"):
		return r.fail()
	}
	var result relation
	for _, item := range items.items() {
		r.selectItem(item, s, &result, &rows)
	}
	s.inTail = true
	rows.add(r.tail(nodes[tail:], result, s), r.expression(distinctOn, s), positions(distinctOn, result))
	result.rows = rows.value()
	if compared {
		return result.blended()
	}
	return result
}

func (r *reader) selectItem(item list, s *scope, result *relation, rows *builder) {
	parts, length := item.chain()
	switch {
	case len(item) == 1 && item[0].is("*"):
		expand(s.sources, result)
		result.open = result.open || s.merged
		return
	case len(item) == length+2 && length > 0 && item[length].is(".") && item[length+1].is("*"):
		sources := s.source(parts[len(parts)-1].lower())
		r.failed = r.failed || sources == nil
		expand(sources, result)
		return
	case len(item) == 0, isWildcard(item):
		r.fail()
		return
	}
	name, expression := aliasOf(item)
	c := column{name, r.expression(expression, s)}
	// A column whose name the database chooses cannot be followed.
	if name == "" || r.returnsSet(expression) {
		rows.add(c.value)
	}
	result.columns = append(result.columns, c)
	s.outputs = append(s.outputs, c)
}

// isWildcard reports an item that stands for several columns, such as * EXCLUDE (a) or (address).*.
func isWildcard(item list) bool {
	star := item.find(func(i int) bool { return item[i].is("*") && (i == 0 || i == len(item)-1 || item[i-1].is(".")) })
	return star < len(item) && !item.at(star+1).is("::")
}

func expand(sources []source, result *relation) {
	for _, src := range sources {
		for _, c := range src.columns {
			result.columns = append(result.columns, column{c.name, join(src.reference(c))})
		}
		result.copies = append(result.copies, src.copies...)
		result.open = result.open || src.open
	}
	slices.Sort(result.copies)
	result.copies = slices.Compact(result.copies)
}

// aliasOf splits an item of a select list. An alias with no AS stays in the expression, in case it is none.
func aliasOf(item list) (name string, expression list) {
	last, before := item[len(item)-1], item.at(len(item)-2)
	_, length := item.chain()
	switch {
	case !last.isName():
		return "", item
	case before.is("as"):
		return last.lower(), item[:len(item)-2]
	case reserved[last.key]:
		return "", item
	case length == len(item):
		return last.lower(), item
	case grammar[last.key], last.is("end"), reserved[before.key], grammar[before.key]:
		return "", item
	case before.kind == sqlscan.Symbol && !before.is("(", "["):
		return "", item
	}
	return last.lower(), item
}

// tail reads the clauses after FROM, all of which decide the rows.
func (r *reader) tail(nodes list, result relation, s *scope) value {
	var b builder
	b.add(r.expression(nodes, s))
	for i, n := range nodes {
		if n.is("by") {
			keys := nodes[i+1:]
			b.add(positions(keys[:keys.find(keys.startsTail)], result))
		}
	}
	return b.value()
}

// positions returns the outputs that a list such as that of GROUP BY names by number, or with ALL.
func positions(keys list, result relation) value {
	var b builder
	for i, n := range keys {
		before := keys.at(i - 1)
		starts := i == 0 || before.is(",", "distinct")
		position, _ := strconv.Atoi(n.spelling)
		switch numbered := starts && n.kind == sqlscan.Number; {
		case n.is("(") && (starts || before.is("rollup", "cube", "sets")):
			b.add(positions(n.inside, result))
		case starts && n.is("all"), numbered && result.open:
			b.add(result.whole())
		case numbered && position >= 1 && position <= len(result.columns):
			b.add(result.columns[position-1].value)
		}
	}
	return b.value()
}
