package sqlscan

import (
	"slices"
	"strings"
)

const (
	// Up to this many entries, a search is quicker than a map.
	shortList = 32
	// How many derived tables a wildcard is followed through.
	maxWildcardDepth = 8
)

// finish turns what the parser recorded into a Query.
func (p *parser) finish() Query {
	q := Query{Tables: p.distinctTables(), Cut: p.cut, Writes: p.writes, Functions: p.functions, Session: p.currentSession()}
	if len(q.Tables) > 0 {
		r := resolver{parser: p, tables: q.Tables}
		for _, ref := range p.refs {
			r.resolve(ref)
		}
		q.Columns = r.columns
	}
	q.setUnreadable(p.unreadable)
	return q
}

func (p *parser) distinctTables() []Table {
	var tables []Table
	var byName map[string]int
	if len(p.mentions) > shortList {
		byName = make(map[string]int)
	}
	for i := range p.mentions {
		m := &p.mentions[i]
		m.index = -1
		if m.dropped || m.AtEnd && p.cut {
			continue
		}
		table := Table{Name: m.Name, Candidates: m.Candidates, AtEnd: m.AtEnd}
		if m.session != nil && !m.session.place(&table) {
			p.unreadable = true
		}
		if byName == nil {
			m.index = slices.IndexFunc(tables, func(t Table) bool { return t.Name == table.Name && slices.Equal(t.Candidates, table.Candidates) })
		} else if index, ok := byName[table.key()]; ok {
			m.index = index
		} else {
			byName[table.key()] = len(tables)
		}
		if m.index < 0 {
			m.index = len(tables)
			// Copies, so that keeping the names does not keep the text.
			table.Name = strings.Clone(table.Name)
			for j, candidate := range table.Candidates {
				table.Candidates[j] = strings.Clone(candidate)
			}
			tables = append(slices.Grow(tables, len(p.mentions)-i), table)
		}
		t := &tables[m.index]
		t.Read, t.Written, t.Partial = t.Read || m.Read, t.Written || m.Written, t.Partial || m.Partial
	}
	return tables
}

func (t *Table) key() string { return t.Name + "\x00" + strings.Join(t.Candidates, "\x00") }

type resolver struct {
	*parser
	tables  []Table
	columns []Column
	indexes []int // backs the columns' slices
}

func (p *parser) part(ref reference, i int) *token { return &p.tokens[ref.first+2*i] }

func (r *resolver) resolve(ref reference) {
	if ref.role&wildcard != 0 && ref.parts == 0 {
		r.markPartial(ref.scope)
		return
	}
	if r.cut && r.part(ref, ref.parts-1).end == r.textEnd {
		return
	}
	qualifiers := ref.parts - 1
	if ref.role&wildcard != 0 {
		qualifiers++
	}
	// In a.b.c the source may be b (a is a schema) or a (c is a field).
	for i := qualifiers - 1; i >= 0; i-- {
		if r.qualified(ref, i) {
			return
		}
	}
	if qualifiers > 0 {
		r.strayQualifier(ref)
	}
	if ref.role&maybeText != 0 && (ref.role&likelyText != 0 || !r.ansiQuotes) {
		for s := ref.scope; s != 0 && r.step(); s = r.scopes[s].parent {
			r.markPartial(s)
		}
		return
	}
	r.unqualified(ref)
}

// strayQualifier handles a.b where no source in sight is called a. That is a field of
// the column a, unless the system sees further than this reader does, as when it
// accepts a table's own name beside its alias.
func (r *resolver) strayQualifier(ref reference) {
	if key := r.part(ref, 0).key; key == "inserted" || key == "deleted" {
		return // OUTPUT has made its table partial
	}
	for i := 1; i < len(r.sources) && r.step(); i++ {
		src := r.sources[i]
		src.aliased = false
		for at := range min(ref.parts, 2) {
			if r.answersTo(&src, ref, at) && (at < ref.parts-1 || ref.role&wildcard != 0) {
				r.useWholeRow(&src)
			}
		}
	}
	if r.engine == postgresEngine || r.dialect.in(mysql|mssql|sqlite) { // They have no such fields.
		r.markPartial(ref.scope)
	}
}

func (r *resolver) markPartial(scope int) {
	s := r.scopes[scope]
	for i := s.last; i != s.stop && r.step(); i = r.sources[i].prev {
		r.useWholeRow(&r.sources[i])
	}
}

// useWholeRow leaves derived tables alone: their own query names what they hold.
func (r *resolver) useWholeRow(src *source) {
	if t := r.mentions[src.mention].index; t >= 0 {
		r.tables[t].Partial, r.tables[t].Read = true, true
	}
}

// qualified resolves ref if its part at names a source.
func (r *resolver) qualified(ref reference, at int) bool {
	for s := ref.scope; s != 0 && r.step(); s = r.scopes[s].parent {
		found := false
		for i := r.scopes[s].last; i != r.scopes[s].stop && r.step(); i = r.sources[i].prev {
			src := &r.sources[i]
			if !r.answersTo(src, ref, at) {
				continue
			}
			found = true
			if at == ref.parts-1 {
				r.useWholeRow(src)
				continue
			}
			name := r.part(ref, at+1)
			r.candidates = r.candidates[:0]
			if !r.gather(src, name, 0) {
				r.add(Column{Tables: r.keepCandidates()}, name, ref.role)
			}
		}
		if found {
			return true
		}
	}
	return false
}

// answersTo reports whether the parts of ref up to at name src.
func (p *parser) answersTo(src *source, ref reference, at int) bool {
	if at == 0 && p.sameName(src.name, p.part(ref, 0)) {
		return true
	}
	if src.aliased || src.mention == 0 {
		return false
	}
	// Either may leave out leading parts that the other has.
	table := p.mentions[src.mention].Name
	for i := at; i >= 0 && table != ""; i-- {
		dot := strings.LastIndexByte(table, '.')
		if !strings.EqualFold(table[dot+1:], p.unquoted(p.part(ref, i))) {
			return false
		}
		table = table[:max(dot, 0)]
	}
	return true
}

// gather adds the tables from which src could take the column name to the
// candidates, and reports whether src defines that name itself.
func (r *resolver) gather(src *source, name *token, depth int) (defined bool) {
	if src.result == 0 {
		if t := r.mentions[src.mention].index; t >= 0 {
			r.candidates = append(r.candidates, t)
		}
		return false
	}
	for i := r.scopes[src.result].output; i != 0 && depth < maxWildcardDepth && r.step(); i = r.outputs[i].prev {
		o := &r.outputs[i]
		if o.wildcard == 0 {
			if r.sameName(o.name, name) && (!o.computed || r.engine == postgresEngine) {
				return true
			}
			continue
		}
		for j := r.scopes[o.wildcard].last; j != 0 && r.step(); j = r.sources[j].prev {
			inner := &r.sources[j]
			if (o.name == nil || r.sameName(o.name, inner.name)) && r.gather(inner, name, depth+1) {
				return true
			}
		}
	}
	return false
}

func (r *resolver) unqualified(ref reference) {
	name := r.part(ref, 0)
	var c Column
	defined := false
	for s := ref.scope; s != 0 && !defined && r.step(); s = r.scopes[s].parent {
		r.candidates = r.candidates[:0]
		for i := r.scopes[s].last; i != r.scopes[s].stop && r.step(); i = r.sources[i].prev {
			src := &r.sources[i]
			defined = r.gather(src, name, 0) || defined
			if ref.role&assigned == 0 && r.answersTo(src, ref, 0) {
				r.useWholeRow(src)
				if c.Tables == nil && s == ref.scope {
					ref.role |= optional
				}
			}
		}
		switch {
		case len(r.candidates) == 0:
		case c.Tables == nil:
			c.Tables = r.keepCandidates()
			c.Optional = defined
		default:
			c.Outer = append(c.Outer, r.keepCandidates())
		}
	}
	r.add(c, name, ref.role)
}

func (r *resolver) keepCandidates() []int {
	if len(r.candidates) == 0 {
		return nil
	}
	kept := r.candidates
	if len(kept) > 1 {
		slices.Sort(kept)
		kept = slices.Compact(kept)
	}
	if r.indexes == nil {
		r.indexes = make([]int, len(r.tables))
		for i := range r.indexes {
			r.indexes[i] = i
		}
	}
	if first, end := kept[0], kept[len(kept)-1]+1; end-first == len(kept) {
		return r.indexes[first:end:end]
	}
	return slices.Clone(kept)
}

func (r *resolver) add(c Column, name *token, role role) {
	if c.Tables == nil {
		return
	}
	c.Name = strings.ToLower(r.unquoted(name))
	if name.kind == parameter {
		c.Name = strings.TrimLeft(c.Name, "@")
	}
	c.Optional = c.Optional || role&optional != 0
	if role&assigned == 0 && !c.Optional {
		for _, t := range c.Tables {
			r.tables[t].Read = true
		}
	}
	for i := max(0, len(r.columns)-shortList); i < len(r.columns); i++ {
		if d := &r.columns[i]; d.Name == c.Name && d.Optional == c.Optional &&
			slices.Equal(d.Tables, c.Tables) && slices.EqualFunc(d.Outer, c.Outer, slices.Equal) {
			return
		}
	}
	if r.columns == nil {
		r.columns = make([]Column, 0, min(len(r.refs), shortList))
	}
	r.columns = append(r.columns, c)
}
