package lineage

import "strings"

var joinWords = []string{"natural", "inner", "cross", "left", "right", "full", "outer", "semi", "anti", "asof"}

// joinLength returns how many nodes at i are a comma or the words of a join.
func (l list) joinLength(i int) int {
	end := i
	for l.at(end).is(joinWords...) {
		end++
	}
	if l.at(end).is("join", "straight_join") || end > i && l.at(end).is("apply") || end == i && l.at(end).is(",") {
		return end + 1 - i
	}
	return 0
}

// from adds the sources of a FROM clause to s, and returns what decides its rows.
func (r *reader) from(nodes list, s *scope) value {
	var rows builder
	natural := false
	for {
		end := nodes.find(func(i int) bool { return nodes.joinLength(i) > 0 })
		item := nodes[:end]
		condition := item.find(func(i int) bool { return item[i].is("on", "using") })
		rows.add(r.fromItem(item[:condition], s), r.expression(item[condition:], s))
		s.merged = s.merged || natural || item.at(condition).is("using")
		if natural {
			for _, src := range s.sources {
				rows.add(src.whole())
			}
		}
		if end == len(nodes) {
			return rows.value()
		}
		next := end + nodes.joinLength(end)
		natural = nodes[end].is("natural")
		for _, word := range nodes[end:next] {
			rows.write(word.spelling)
		}
		nodes = nodes[next:]
	}
}

func (r *reader) fromItem(item list, s *scope) value {
	if item.at(0).is("lateral", "only") && len(item) > 1 {
		return join(value{digest: item[0].key}, r.fromItem(item[1:], s))
	}
	var src source
	parts, length := item.chain()
	switch first := item.at(0); {
	case first.isQuery():
		src.relation, length = r.query(first.inside, s), 1
	case first.is("(") && len(item) == 1:
		return r.from(first.inside, s)
	case first.is("("):
		inner := &scope{outer: s, inFrom: true}
		src.rows, length = r.from(first.inside, inner), 1
		expand(inner.sources, &src.relation)
		src.open = src.open || inner.merged
	case length == 0:
		return r.fail().rows
	case item.at(length).is("("):
		// All that a function is given decides the rows, so its columns need no inputs of their own.
		length++
		src = source{parts[len(parts)-1].lower(), relation{open: true, rows: r.expression(item[:length], s)}}
	default:
		src = source{parts[len(parts)-1].lower(), r.table(parts, s)}
	}
	rest := item[length:]
	if rest.at(0).is("with") && rest.at(1).is("ordinality") {
		rest = rest[2:]
	}
	if rest.at(0).is("as") {
		rest = rest[1:]
	}
	if rest.at(0).isName() && !rest[0].is("pivot", "unpivot", "match_recognize", "sample", "tablesample", "with") {
		src.alias, rest = rest[0].lower(), rest[1:]
		if rest.at(0).is("(") {
			src.relation, rest = src.renamed(rest[0].inside.names()), rest[1:]
		}
	}
	r.failed = r.failed || len(rest) > 0
	s.sources = append(s.sources, src)
	return join(src.rows, value{digest: src.alias})
}

func (r *reader) table(parts list, s *scope) relation {
	if found := s.cte(parts[0].lower()); found != nil && len(parts) == 1 {
		found.used = true
		return found.relation
	}
	names := make([]string, len(parts))
	for i, part := range parts {
		names[i] = part.name
	}
	table, found := r.lookup(strings.Join(names, "."))
	if !found {
		return r.fail()
	}
	r.seen[table.ID] = true
	return tableRelation(table)
}
