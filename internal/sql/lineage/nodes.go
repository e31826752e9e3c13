package lineage

import (
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/base/set"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
)

const maxDepth = 200

// A node is a token, or a pair of brackets with what is inside them.
type node struct {
	kind sqlscan.TokenKind
	// key is a symbol, or a word in lower case. A word after a dot or AS has none, as it is no keyword.
	key string
	// name is that of a word or a quoted name, unquoted. spelling is what digests take.
	name, spelling string
	inside         list
}

type list []node

func spelling(token sqlscan.Token, sql string) string {
	if token.Kind == sqlscan.Word {
		return strings.ToLower(token.Text)
	}
	return sql[token.Start:token.End]
}

// nest puts tokens inside their brackets. It fails on those that could mean anything.
func nest(tokens []sqlscan.Token, sql string) (list, bool) {
	stack := []list{nil}
	for _, token := range tokens {
		top := len(stack) - 1
		n := node{kind: token.Kind, spelling: spelling(token, sql)}
		switch token.Kind {
		case sqlscan.Doubt, sqlscan.Command:
			return nil, false
		case sqlscan.Symbol:
			n.key = n.spelling
		case sqlscan.QuotedName:
			n.name = token.Text
		case sqlscan.Word:
			n.name = token.Text
			before := stack[top].at(len(stack[top]) - 1)
			if !before.is(".", "as") || before.is("as") && slices.Contains(afterAs, n.spelling) {
				n.key = n.spelling
			}
		}
		switch {
		case n.is("(", "["):
			stack[top] = append(stack[top], n)
			stack = append(stack, nil)
		case n.is(")", "]") && top == 0, top > maxDepth:
			return nil, false
		case n.is(")", "]"):
			outer := stack[top-1]
			outer[len(outer)-1].inside = stack[top]
			stack = stack[:top]
		default:
			stack[top] = append(stack[top], n)
		}
	}
	return stack[0], len(stack) == 1
}

var afterAs = []string{"select", "with", "values", "not", "materialized"}

func (n node) is(keys ...string) bool { return n.key != "" && slices.Contains(keys, n.key) }

func (n node) isName() bool { return n.name != "" }

func (n node) lower() string { return strings.ToLower(n.name) }

// isQuery reports parentheses around a query.
func (n node) isQuery() bool {
	if !n.is("(") {
		return false
	}
	first := n.inside.at(0)
	if first.is("values") {
		return n.inside.at(1).is("(", "row")
	}
	continues := len(n.inside) == 1 || n.inside.isSetOperator(1) || n.inside.at(1).is("order", "limit")
	return first.is("select", "with") || continues && first.isQuery()
}

// at returns an empty node beyond either end.
func (l list) at(i int) node {
	if i < 0 || i >= len(l) {
		return node{}
	}
	return l[i]
}

// from returns the nodes from i on, which may be beyond the end.
func (l list) from(i int) list { return l[min(i, len(l)):] }

// find returns the first index that matches, or the length.
func (l list) find(match func(int) bool) int {
	for i := range l {
		if match(i) {
			return i
		}
	}
	return len(l)
}

// items splits at commas.
func (l list) items() (items []list) {
	for len(l) > 0 {
		end := l.find(func(i int) bool { return l[i].is(",") })
		items = append(items, l[:end])
		l = l.from(end + 1)
	}
	return items
}

// names reads a list of columns, with or without types.
func (l list) names() (names []string) {
	for _, item := range l.items() {
		names = append(names, item.at(0).lower())
	}
	return names
}

// chain returns the parts of the dotted name at the start, and how many nodes it takes.
func (l list) chain() (parts list, length int) {
	for l.at(length).isName() {
		parts = append(parts, l[length])
		if !l.at(length+1).is(".") || !l.at(length+2).isName() {
			return parts, length + 1
		}
		length += 2
	}
	return nil, 0
}

func (l list) isSetOperator(i int) bool { return l.at(i).is("union", "intersect", "except", "minus") }

// startsTail reports the first word of a clause that can follow FROM.
func (l list) startsTail(i int) bool {
	if l[i].is("group", "order", "cluster", "distribute", "sort") {
		return l.at(i + 1).is("by")
	}
	return l[i].is("where", "having", "qualify", "window", "limit", "offset", "fetch", "for")
}

// reserved words are never the bare name of a column.
var reserved = set.OfWords(`and or not in is like between case when then else as on distinct null true false
	where group order by having`)

// grammar holds the words that, at the end of an expression or just before it, show that it ends in no alias.
var grammar = set.OfWords(`ilike rlike regexp glob match similar to escape collate at zone interval over div mod xor
	isnull notnull unknown binary prior precision varying year quarter month week day hour minute second
	years months weeks days hours minutes seconds from of`)

// multipliesRows holds the built-in functions that return a set, and so decide the rows from a select list.
var multipliesRows = set.OfWords(`unnest generate_series generate_subscripts explode explode_outer posexplode
	posexplode_outer inline inline_outer stack json_each jsonb_each json_each_text jsonb_each_text
	json_array_elements jsonb_array_elements json_array_elements_text jsonb_array_elements_text json_object_keys
	jsonb_object_keys json_populate_recordset jsonb_populate_recordset json_to_recordset jsonb_to_recordset
	jsonb_path_query jsonb_path_query_tz regexp_matches regexp_split_to_table string_to_table ts_debug ts_parse`)
