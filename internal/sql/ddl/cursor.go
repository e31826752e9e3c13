package ddl

import (
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
)

// A cursor is the tokens that are still to be read.
type cursor []sqlscan.Token

// is reports whether the token at i is one of some words or symbols, which are
// separated by "|".
func (c cursor) is(i int, choices string) bool {
	if i < 0 || i >= len(c) || c[i].Kind != sqlscan.Word && c[i].Kind != sqlscan.Symbol {
		return false
	}
	for choice := range strings.SplitSeq(choices, "|") {
		if len(choice) == len(c[i].Text) && strings.EqualFold(choice, c[i].Text) {
			return true
		}
	}
	return false
}

func (c cursor) starts(phrase ...string) bool {
	for i, choices := range phrase {
		if !c.is(i, choices) {
			return false
		}
	}
	return true
}

// take moves past a phrase if all of it comes next.
func (c *cursor) take(phrase ...string) bool {
	found := c.starts(phrase...)
	if found {
		*c = (*c)[len(phrase):]
	}
	return found
}

// skip moves past any number of the given words.
func (c *cursor) skip(choices string) {
	for c.is(0, choices) {
		*c = (*c)[1:]
	}
}

// find returns where a phrase first starts outside parentheses, or -1.
func (c cursor) find(phrase ...string) int {
	depth := 0
	for i := range c {
		if depth <= 0 && c[i:].starts(phrase...) {
			return i
		}
		depth += c.nesting(i)
	}
	return -1
}

// past moves past the first phrase outside parentheses, if there is one.
func (c *cursor) past(phrase ...string) bool {
	i := c.find(phrase...)
	if i >= 0 {
		*c = (*c)[i+len(phrase):]
	}
	return i >= 0
}

func (c cursor) nesting(i int) int {
	switch {
	case c.is(i, "(|["):
		return 1
	case c.is(i, ")|]"):
		return -1
	}
	return 0
}

// group moves past parentheses, and returns what is in them.
func (c *cursor) group() (inside cursor, ok bool) {
	if !c.is(0, "(") {
		return nil, false
	}
	end := (*c)[1:].find(")") + 1
	if end == 0 {
		return nil, false
	}
	inside, *c = (*c)[1:end], (*c)[end+1:]
	return inside, true
}

// list splits at the commas outside parentheses, and outside STRUCT<a INT, b INT>.
func (c cursor) list() (items []cursor) {
	from, depth, angles := 0, 0, 0
	for i, t := range c {
		depth += c.nesting(i)
		switch {
		case c.is(i, "<") && c.is(i-1, "struct|array|map|range"):
			angles++
		case angles > 0 && t.Kind == sqlscan.Symbol && strings.Trim(t.Text, ">") == "":
			angles = max(angles-len(t.Text), 0)
		case depth == 0 && angles == 0 && c.is(i, ","):
			items = append(items, c[from:i])
			from = i + 1
		}
	}
	return append(items, c[from:])
}

func (c cursor) mentions(choices string) bool {
	for i := range c {
		if c.is(i, choices) {
			return true
		}
	}
	return false
}

func (c cursor) balanced() bool {
	depth := 0
	for i := range c {
		depth += c.nesting(i)
		if depth < 0 {
			return false
		}
	}
	return depth == 0
}

// text returns what a plain literal says.
func (c *cursor) text() (string, bool) {
	if len(*c) == 0 || (*c)[0].Kind != sqlscan.Literal {
		return "", false
	}
	quoted := strings.TrimLeft((*c)[0].Text, "nN")
	if len(quoted) < 2 || quoted[0] != '\'' || strings.ContainsAny(quoted, "\\\uFFFD") {
		return "", false
	}
	*c = (*c)[1:]
	return strings.ReplaceAll(quoted[1:len(quoted)-1], "''", "'"), true
}
