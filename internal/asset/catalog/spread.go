package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/sql/lineage"
)

// An Effect is how far a change gets in one asset. The zero value is not at all.
type Effect struct {
	// All says that it reaches the rows, and so every reader. Otherwise it reaches Columns,
	// which are sorted and in lower case.
	All     bool
	Columns []string
	// Unknown says that it may reach more than that.
	Unknown bool
}

// Reaches reports whether the change is known to reach a column.
func (e Effect) Reaches(column string) bool {
	column = strings.ToLower(column)
	return e.All || slices.ContainsFunc(e.Columns, func(reached string) bool {
		// A nested field is a part of its column.
		return column == "" || reached == column || strings.HasPrefix(reached, column+".") || strings.HasPrefix(column, reached+".")
	})
}

// Clears reports whether the change is proved not to reach a column, or with "" any column.
func (e Effect) Clears(column string) bool { return !e.Unknown && !e.Reaches(column) }

func (e Effect) plus(other Effect) Effect {
	if e.All || other.All {
		return Effect{All: true}
	}
	return Effect{Columns: union(e.Columns, other.Columns), Unknown: e.Unknown || other.Unknown}
}

// Through returns what an effect on parent does to the asset that has this lineage.
func (l *Lineage) Through(parent string, e Effect) Effect {
	if e.All || e.Clears("") {
		return e
	}
	reached := func(input lineage.Input) bool { return input.Table == parent && e.Reaches(input.Column) }
	if slices.ContainsFunc(l.Rows, reached) {
		return Effect{All: true}
	}
	result := Effect{Unknown: e.Unknown || !l.Complete || !slices.Contains(l.Traced, parent)}
	for _, column := range l.Columns {
		if slices.ContainsFunc(column.Inputs, reached) {
			result.Columns = append(result.Columns, column.Name)
		}
	}
	if slices.Contains(l.Copies, parent) {
		result.Columns = append(result.Columns, e.Columns...)
	}
	result.Columns = union(result.Columns)
	return result
}

// A Spread is a [Reach] with the effect of a change on its root and on each descendant.
// Of any other asset it says nothing: see [Reach.Complete] and [Catalog.Lineage].
type Spread struct {
	*Reach
	Effects map[string]Effect
}

// Spread follows a change to some columns of root downstream, or with no columns a change to
// all of it. Its bounds are those of [Catalog.Descendants]. What it cannot read is unknown.
func (c *Catalog) Spread(ctx context.Context, root string, columns []string, hops, entities int) *Spread {
	start := Effect{All: len(columns) == 0}
	for _, column := range columns {
		start.Columns = union(start.Columns, []string{strings.ToLower(column)})
	}
	s := &Spread{c.Descendants(ctx, root, hops, entities), map[string]Effect{root: start}}
	assets, err := c.Assets(ctx, append([]string{root}, s.Order...)...)
	s.Err = cmp.Or(s.Err, err)
	s.Effects[root] = start.plus(Effect{Columns: assets[root].generated(start.Columns), Unknown: err != nil})
	children := map[string][]string{}
	for _, child := range s.Order {
		// A walk that stopped short may have missed another way to the child.
		s.Effects[child] = Effect{Unknown: !s.Complete()}
		for _, parent := range s.Parents[child] {
			children[parent] = append(children[parent], child)
		}
	}
	lineages := map[string]*Lineage{}
	// Effects only grow, so this ends on a cycle too.
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		for _, child := range children[parent] {
			if lineages[child] == nil {
				l, err := c.Lineage(ctx, child)
				lineages[child], s.Err = cmp.Or(l, &Lineage{}), cmp.Or(s.Err, err)
				queue = append(queue, child)
			}
			before := s.Effects[child]
			after := before.plus(lineages[child].Through(parent, s.Effects[parent]))
			after = after.plus(Effect{Columns: assets[child].generated(after.Columns)})
			after.Unknown = !after.All && (after.Unknown || !lineages[child].Known)
			s.Effects[child] = after
			if after.All != before.All || after.Unknown != before.Unknown || len(after.Columns) != len(before.Columns) {
				queue = append(queue, child)
			}
		}
	}
	return s
}
