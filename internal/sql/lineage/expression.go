package lineage

import (
	"slices"
	"strings"
)

func (r *reader) expression(nodes list, s *scope) value {
	var b builder
	r.walk(nodes, s, &b)
	result := b.value()
	r.named = append(r.named, result.inputs...)
	return result
}

// walk takes every name that could be a column for one, and so needs no grammar of expressions.
func (r *reader) walk(nodes list, s *scope, b *builder) {
	for i := 0; i < len(nodes); i++ {
		n, before := nodes[i], nodes.at(i-1)
		switch {
		case n.isQuery():
			b.add(r.query(n.inside, s).blended().rows)
		case n.is("(") && before.is("count") && len(n.inside) == 1 && n.inside[0].is("*"):
			b.write("(*)")
		case n.is("(", "["):
			b.write(n.key)
			r.walk(n.inside, s, b)
			b.write(")")
		case isUnfollowable(n, nodes.at(i+1)):
			r.fail()
		case n.is("*") && (i == 0 || before.is(",", "distinct")) && s != nil:
			for _, src := range s.sources {
				b.add(src.whole())
			}
		case n.isName() && !reserved[n.key] && !before.is("::"):
			i += r.name(nodes[i:], s, b) - 1
		default:
			b.write(n.spelling)
		}
	}
}

// isUnfollowable reports what shows a misread clause, or chooses columns by something other than their names.
func isUnfollowable(n, next node) bool {
	// In PostgreSQL, @a is an operator on a column, and elsewhere a variable.
	variable := strings.HasPrefix(n.key, "$") || strings.HasPrefix(n.key, "@") && strings.Trim(n.key, "@<>") != ""
	return n.is("select", "join", "connect", ";") || variable || n.is("columns", "identifier") && next.is("(")
}

// name reads the dotted name at the start of nodes, and returns how many it took.
func (r *reader) name(nodes list, s *scope, b *builder) int {
	parts, length := nodes.chain()
	next := nodes.at(length)
	outerJoinMark := len(next.inside) == 1 && next.inside[0].is("+")
	if next.is("(") && !outerJoinMark {
		for _, part := range parts {
			b.write(part.spelling)
		}
		return length
	}
	found, fields := resolve(parts, s)
	b.add(found...)
	for i, part := range parts {
		// Columns are matched in lower case, and quotes can make the case matter.
		if found == nil || i >= fields || part.spelling != part.lower() && part.name != part.lower() {
			b.write(part.spelling)
		}
	}
	return length
}

// resolve returns all that a dotted name can be, and the index at which the fields inside that start.
func resolve(parts list, s *scope) (found []value, fields int) {
	fields = 1
	qualified := false
	for i, part := range parts {
		for _, src := range s.source(part.lower()) {
			if i+1 == len(parts) {
				continue
			}
			name := parts[i+1].lower()
			listed := src.listed(name)
			if listed == nil {
				listed = []value{src.unlisted(name)}
			}
			found, qualified = append(found, listed...), true
			if i == 0 || i == len(parts)-2 {
				fields = i + 2
			}
		}
	}
	columns, known := s.column(parts[0].lower())
	if known || !qualified {
		found = append(found, columns...)
	}
	if !qualified {
		for _, src := range s.source(parts[len(parts)-1].lower()) {
			found = append(found, src.whole())
		}
	}
	return found, fields
}

// returnsSet reports a call that may give several rows for one, or none.
func (r *reader) returnsSet(nodes list) bool {
	for i, n := range nodes {
		name := nodes.at(i - 1).lower()
		own := func(function string) bool {
			return strings.EqualFold(function[strings.LastIndexByte(function, '.')+1:], name)
		}
		if n.is("(") && (multipliesRows[name] || slices.ContainsFunc(r.functions, own)) {
			return true
		}
		if !n.isQuery() && r.returnsSet(n.inside) {
			return true
		}
	}
	return false
}
