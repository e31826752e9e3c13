//go:build integration

package sqlscan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A relation is something that a generated query can read.
type relation struct {
	name    string
	columns []string
}

// generatedTables share column names, some of which are keywords. All are integers.
var generatedTables = []relation{
	{"account", strings.Fields(`id name balance region value first opened tier "Note" "order"`)},
	{"payment", strings.Fields("id account amount date fee key count method state batch")},
	{"price", strings.Fields("id sku amount cap source interval_days margin vendor lower range")},
	{"visit", strings.Fields("visitor account page rows filter zone text device referrer seconds")},
	{"large_payment", strings.Fields("id payer net paid channel")},
}

// generatedView defines the last of generatedTables.
const generatedView = "SELECT id, account AS payer, amount - fee AS net, date AS paid, method AS channel FROM payment WHERE amount > 100"

var generatedFunctions = map[string]string{
	"get_price": "SELECT max(amount) FROM price WHERE sku = 1",
	"nvl":       "SELECT min(balance) FROM account", // built in elsewhere
	"net_of":    "SELECT max(net) FROM large_payment",
}

// A generator writes queries with no regard for how they are read. Some are not
// valid, such as those with an ambiguous name, and PostgreSQL sorts those out.
type generator struct {
	*rand.Rand
	ctes  []relation
	names int
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) fresh(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) statement() string {
	g.ctes, g.names = nil, 0
	with := ""
	if g.oneIn(5) {
		body, columns := g.query(nil, 1, 2)
		// A CTE may hide a table.
		cte := relation{pick(g, "recent", "recent", "price"), columns}
		g.ctes = append(g.ctes, cte)
		with = "WITH " + cte.name + " AS (" + body + ") "
	}
	target := pick(g, generatedTables[:4]...)
	own := []relation{target}
	switch g.IntN(20) {
	case 0:
		return with + "UPDATE " + target.name + " SET " + pick(g, target.columns...) + " = " + g.value(own, 2) + " WHERE " + g.condition(own, 2)
	case 1:
		from, sources := g.source(nil, 1)
		own = append(own, sources)
		return with + "DELETE FROM " + target.name + " USING " + from + " WHERE " + g.condition(own, 1) + " RETURNING " + g.value(own, 1)
	case 2:
		body, _ := g.query(nil, 1, 1)
		return with + "INSERT INTO " + target.name + " (" + pick(g, target.columns...) + ") " + body
	}
	body, _ := g.query(nil, 2, 1+g.IntN(3))
	return with + body
}

func (g *generator) query(outer []relation, depth, width int) (text string, outputs []string) {
	from, sources := g.from(outer, depth)
	visible := slices.Concat(outer, sources, sources)
	grouped := g.oneIn(6)
	var items []string
	for i := range width {
		item := g.value(visible, depth)
		if grouped && i > 0 {
			item = fmt.Sprintf(pick(g, "max(%s)", "count(DISTINCT %s)::int", "min(%s) FILTER (WHERE "+g.condition(sources, 0)+")"), g.value(sources, 0))
		} else if !grouped && g.oneIn(12) {
			item = fmt.Sprintf("max(%s) OVER (PARTITION BY %s ORDER BY %s ROWS 1 PRECEDING)", item, g.column(sources), g.column(sources))
		}
		// An output often takes the name of some column.
		name := pick(g, g.fresh("c"), g.fresh("c"), pick(g, pick(g, generatedTables...).columns...))
		items, outputs = append(items, item+" AS "+name), append(outputs, name)
	}
	if width > 1 && !grouped && g.oneIn(25) {
		items = append(items, pick(g, "*", pick(g, sources...).name+".*", "to_jsonb("+pick(g, sources...).name+")"))
	}
	text = pick(g, "SELECT ", "select ", "SELECT /* FROM price */ ") + strings.Join(items, ", ") + " FROM " + from
	if !g.oneIn(3) {
		text += " WHERE " + g.condition(visible, depth)
	}
	switch {
	case grouped:
		text += " GROUP BY " + pick(g, "1", outputs[0], "1, ROLLUP("+g.column(sources)+")") + pick(g, "", " HAVING sum("+g.column(sources)+") > 1")
	case depth > 0 && g.oneIn(12):
		other, _ := g.query(outer, depth-1, width)
		text += pick(g, " UNION ALL (", " EXCEPT (") + other + ")"
	case g.oneIn(3):
		text += " ORDER BY " + pick(g, outputs[0], g.column(sources), g.column(sources)+" + 1") + pick(g, "", " DESC NULLS LAST LIMIT 5")
	}
	return text, outputs
}

func (g *generator) from(outer []relation, depth int) (text string, sources []relation) {
	text, first := g.source(outer, depth)
	sources = append(sources, first)
	for len(sources) < 3 && g.oneIn(3) {
		lateral := g.oneIn(8)
		visible := outer
		if lateral {
			visible = slices.Concat(outer, sources)
		}
		next, source := g.source(visible, depth)
		if lateral && next[0] == '(' {
			next = "LATERAL " + next
		}
		sources = append(sources, source)
		switch n := g.IntN(40); {
		case n == 0:
			text += " NATURAL JOIN " + next
		case n < 8:
			text += " JOIN " + next + " USING (" + pick(g, "id", "account", "amount") + ")"
		case n < 16:
			text += pick(g, ", ", " CROSS JOIN ") + next
		default:
			text += pick(g, " JOIN ", " LEFT OUTER JOIN ") + next + " ON " + g.condition(slices.Concat(outer, sources), 0)
		}
	}
	return text, sources
}

func (g *generator) source(outer []relation, depth int) (string, relation) {
	alias := g.fresh("t")
	if depth > 0 && g.oneIn(7) {
		body, columns := g.query(outer, depth-1, 2)
		return "(" + body + ") " + alias, relation{alias, columns}
	}
	r := pick(g, slices.Concat(generatedTables, g.ctes, g.ctes)...)
	switch {
	case g.oneIn(3):
		return r.name, r
	case g.oneIn(100):
		return r.name + " " + alias + "(renamed)", relation{alias, append([]string{"renamed"}, r.columns[1:]...)}
	}
	return r.name + pick(g, " ", " AS ") + alias, relation{alias, r.columns}
}

func (g *generator) column(visible []relation) string {
	r := pick(g, visible...)
	name := pick(g, r.columns...)
	if name[0] != '"' {
		name = pick(g, name, name, name, strings.ToUpper(name), `"`+name+`"`)
	}
	if g.oneIn(400) {
		return "(" + r.name + ")." + name
	}
	return pick(g, "", r.name+".") + name
}

// fill replaces each V in a form with a value, and each P with a condition.
func (g *generator) fill(form string, visible []relation, depth int) string {
	var b strings.Builder
	for _, r := range form {
		switch r {
		case 'V':
			b.WriteString(g.value(visible, depth))
		case 'P':
			b.WriteString(g.condition(visible, depth))
		case 'Q':
			body, _ := g.query(visible, depth, 1)
			b.WriteString(body)
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

func (g *generator) value(visible []relation, depth int) string {
	switch {
	case g.oneIn(400):
		return pick(g, "get_price", "nvl", "NET_OF") + "(" + g.column(visible) + ")"
	case depth == 0 || !g.oneIn(3):
		return g.column(visible)
	}
	return g.fill(pick(g, "V + V", "(V % 2)", "- V", "coalesce(V, V, 0)", "abs(V)", "greatest(V, 1)", "cast(V as int)", "(V)::int",
		"case when P then V else 0 end", "case V when 1 then V end", "(Q)", "(array[V, V])[V]", "cardinality((array[1])[V:V])",
		"length(substring('from price' from V for V))", "position('1' in (V)::text)", "length(trim(both '0' from (V)::text))",
		"extract(day from make_date(2026, 1, V))::int", "extract(epoch from make_interval(days => V))::int",
		"(jsonb_build_object('amount', V) ->> 'amount')::int", "nullif(V, length($$ id $$))"), visible, depth-1)
}

func (g *generator) condition(visible []relation, depth int) string {
	if depth == 0 {
		return g.fill(pick(g, "V = V", "V > 1", "V is not null"), visible, 0)
	}
	return g.fill(pick(g, "V = V", "V > 1", "P and P", "(P or not P)", "V between V and 9", "V in (1, V)", "V is distinct from V",
		"V in (Q)", "exists (Q)", "V > all (Q)", "(V, V) < (1, 2)", "V = any (array[V])", "(V)::text like 'id%'"), visible, depth-1)
}
