package sqlscan

import "slices"

// Usage is what a query uses of one table.
type Usage struct {
	// Columns are in the catalog's spelling, sorted.
	Columns []string
	// Complete says that the query uses no other column of the table.
	Complete bool
}

// Identifiers returns the sorted names of q.Columns that may be columns of
// q.Tables[table], whatever its schema. If the list is whole, the query uses no other
// column of it. A field inside a column goes by that column's name.
func (q *Query) Identifiers(table int) (names []string, whole bool) {
	has := func(tables []int) bool { return slices.Contains(tables, table) }
	for _, c := range q.Columns {
		if has(c.Tables) || slices.ContainsFunc(c.Outer, has) {
			names = append(names, c.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), !q.Cut && !q.Unreadable && !q.Tables[table].Partial
}

// Attribute settles the columns against schemas and returns one Usage for each
// table. schemas[i] belongs to q.Tables[i] and maps a Column.Name to the
// catalog's spellings; a nil or missing entry means that the schema is unknown.
func (q *Query) Attribute(schemas []map[string][]string) []Usage {
	usage := make([]Usage, len(q.Tables))
	for i, t := range q.Tables {
		usage[i].Complete = !q.Cut && !q.Unreadable && !t.Partial && i < len(schemas) && schemas[i] != nil
	}
	for _, c := range q.Columns {
		found := c.settle(c.Tables, schemas, usage)
		for i := 0; !found && i < len(c.Outer); i++ {
			found = c.settle(c.Outer[i], schemas, usage)
		}
	}
	for i := range usage {
		slices.Sort(usage[i].Columns)
		usage[i].Columns = slices.Compact(usage[i].Columns)
	}
	return usage
}

// settle credits c to the tables of one scope that have it. If none does, one of
// them may have had it when the query ran, even if an outer scope has it now.
func (c Column) settle(tables []int, schemas []map[string][]string, usage []Usage) (found bool) {
	for _, t := range tables {
		if t < 0 || t >= min(len(schemas), len(usage)) {
			continue
		}
		if spellings := schemas[t][c.Name]; len(spellings) > 0 {
			usage[t].Columns = append(usage[t].Columns, spellings...)
			found = true
		}
	}
	if found || c.Optional {
		return found
	}
	for _, t := range tables {
		if t >= 0 && t < len(usage) {
			usage[t].Complete = false
		}
	}
	return false
}
