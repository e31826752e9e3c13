package lineage

import (
	"slices"
	"strings"
)

// A value is what something is computed from, and a digest of how.
type value struct {
	inputs []Input
	digest string
}

// A builder gathers a value.
type builder struct {
	inputs []Input
	text   strings.Builder
}

func (b *builder) write(parts ...string) {
	for _, part := range parts {
		writeCounted(&b.text, part)
	}
}

func (b *builder) add(values ...value) {
	for _, v := range values {
		b.inputs = append(b.inputs, v.inputs...)
		b.write(v.digest)
	}
}

func (b *builder) value() value { return value{distinct(b.inputs), digest(b.text.String())} }

func join(values ...value) value {
	var b builder
	b.add(values...)
	return b.value()
}

// A column has no name if the database would choose one.
type column struct {
	name string
	value
}

// A relation is a table, or the result of a query.
type relation struct {
	columns []column
	rows    value
	// copies are the tables whose columns it has under their own names, listed or not.
	copies []string
	// open says that the names or the positions of its columns are not all known.
	open bool
}

func tableRelation(table Table) relation {
	rel := relation{copies: []string{table.ID}, open: table.Columns == nil, rows: value{digest: table.ID}}
	for _, name := range table.Columns {
		name = strings.ToLower(name)
		rel.columns = append(rel.columns, column{name, value{inputs: []Input{{table.ID, name}}}})
	}
	return rel
}

// whole is the value of an entire row.
func (rel relation) whole() value {
	var b builder
	for _, c := range rel.columns {
		b.write(c.name)
		b.add(c.value)
	}
	for _, table := range rel.copies {
		b.add(value{[]Input{{Table: table}}, table})
	}
	return b.value()
}

// blended lets every column reach every other, for when they cannot be told apart.
func (rel relation) blended() relation {
	rel.rows = join(rel.rows, rel.whole())
	return rel
}

// renamed gives names to the first columns.
func (rel relation) renamed(names []string) relation {
	if rel.open || len(names) > len(rel.columns) {
		rel = rel.blended()
		rel.open = true
		rel.rows = join(rel.rows, value{digest: strings.Join(names, ",")})
		rel.columns = slices.Concat(make([]column, len(names)), rel.columns)
	}
	rel.columns, rel.copies = slices.Clone(rel.columns), nil
	for i, name := range names {
		c := rel.columns[i]
		rel.columns[i] = column{name, join(c.value, value{digest: c.name})}
	}
	return rel
}

// union puts the rows of other under those of rel.
func (rel relation) union(other relation) relation {
	if rel.open || other.open || len(rel.columns) != len(other.columns) {
		rel.rows = join(rel.blended().rows, other.blended().rows)
		return rel
	}
	rel.rows = join(rel.rows, other.rows)
	rel.copies = slices.Concat(rel.copies, other.copies)
	rel.columns = slices.Clone(rel.columns)
	for i, c := range other.columns {
		rel.columns[i].value = join(rel.columns[i].value, c.value)
	}
	return rel
}

// A source is a relation under the name that FROM gives it.
type source struct {
	alias string
	relation
}

// reference is the value of one of the source's columns.
func (s source) reference(c column) value {
	return join(value{digest: s.alias}, value{digest: c.name}, c.value)
}

// listed returns the known columns that have a name.
func (s source) listed(name string) (found []value) {
	for _, c := range s.columns {
		if c.name == name {
			found = append(found, s.reference(c))
		}
	}
	return found
}

// unlisted takes a name for a column that the catalog does not know of, or has seen dropped.
func (s source) unlisted(name string) value {
	c := column{name: name}
	for _, table := range s.copies {
		c.inputs = append(c.inputs, Input{table, name})
	}
	return s.reference(c)
}

// A scope holds the names that an expression can use.
type scope struct {
	outer   *scope
	ctes    map[string]*cte
	sources []source
	// merged says that USING or NATURAL has merged columns, so a wildcard's order is not the sources'.
	merged bool
	// outputs are the query's own columns so far, which many systems let it use by their aliases.
	outputs []column
	// inTail says that an output can hide a source's column, as in ORDER BY.
	inTail bool
	// inFrom says that FROM is being read, where a source may be out of sight and so hides no outer one.
	inFrom bool
}

type cte struct {
	relation
	used bool
}

func (s *scope) cte(name string) *cte {
	for ; s != nil; s = s.outer {
		if found := s.ctes[name]; found != nil {
			return found
		}
	}
	return nil
}

func (s *scope) source(alias string) (found []source) {
	for hidden := false; s != nil && !hidden; s = s.outer {
		for _, candidate := range s.sources {
			if candidate.alias == alias {
				found, hidden = append(found, candidate), !s.inFrom
			}
		}
	}
	return found
}

// column returns all that a bare name can be, and whether a known column has it.
func (s *scope) column(name string) (found []value, known bool) {
	var guesses []value
	for hidden := false; s != nil && !hidden; s = s.outer {
		for _, src := range s.sources {
			switch listed := src.listed(name); {
			case listed != nil:
				found, known, hidden = append(found, listed...), true, !s.inFrom
			case src.open:
				found = append(found, src.unlisted(name))
			default:
				guesses = append(guesses, src.unlisted(name))
			}
		}
		if !known || s.inTail {
			found = append(found, source{relation: relation{columns: s.outputs}}.listed(name)...)
		}
	}
	if known {
		return found, true
	}
	return append(found, guesses...), false
}
