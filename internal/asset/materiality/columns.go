package materiality

import (
	"slices"
	"strings"
	"unicode"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
)

// This file says which columns a dependency used. Those from a query are spelled as in the
// catalog, and those that an application stated are spelled as its author would in SQL.

func (s *Subject) mayUse(run *usage.Run, item *dbom.Item, field string) bool {
	return s.uses(item, field) || !s.rulesOut(item, field) && !s.neverNames(run, item, field)
}

func (s *Subject) isStated(item *dbom.Item) bool { return s.FollowsLinks() && item.Via == "recorded" }

// uses is [lists] that also reads lists, quotes and the table's name in a stated column.
func (s *Subject) uses(item *dbom.Item, field string) bool {
	return lists(item, field) || s.isStated(item) && slices.ContainsFunc(item.Columns, func(stated string) bool {
		return slices.ContainsFunc(usage.StatedNames(stated), func(column string) bool {
			return overlap(field, column) || overlap(field, withoutTable(item, column))
		})
	})
}

// rulesOut reports whether a dependency's columns prove that a field which is not among them
// was not used. A wildcard does not, nor does an alias or an expression around the field's name.
func (s *Subject) rulesOut(item *dbom.Item, field string) bool {
	if item.ColumnCoverage != "complete" {
		return false
	}
	return !s.isStated(item) || !slices.ContainsFunc(item.Columns, func(stated string) bool {
		return strings.Contains(stated, "*") || strings.Contains(spaced(stated), spaced(usage.ColumnName(field)))
	})
}

// spaced returns the words of a text in lower case, with a space on both sides of each.
func spaced(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return " " + strings.Join(words, " ") + " "
}

// withoutTable returns what follows the name of the dependency's table in a dotted name.
func withoutTable(item *dbom.Item, column string) string {
	table := usage.Name(item)
	if dataset, ok := urn.ParseDataset(item.URN); ok {
		table = dataset.Name
	}
	_, rest, _ := strings.Cut("."+strings.ToLower(column), "."+usage.Key(table)+".")
	return rest
}

// lists reports whether a dependency has the field among its columns, or a part
// of it, or something that it is a part of.
func lists(item *dbom.Item, field string) bool {
	return slices.ContainsFunc(item.Columns, func(column string) bool { return overlap(field, column) })
}

func overlap(a, b string) bool { return within(a, b) || within(b, a) }

func within(path, parent string) bool {
	return strings.EqualFold(path, parent) || len(path) > len(parent) && path[len(parent)] == '.' && strings.EqualFold(path[:len(parent)], parent)
}

// mayUseGenerated reports whether a run may have used a column that is computed from the changed one.
func (s *Subject) mayUseGenerated(run *usage.Run, item *dbom.Item, c *Cause) bool {
	return s.Reach != nil && Travels(c.Kind) &&
		slices.ContainsFunc(s.Reach.Generated[usage.ColumnName(c.Field)], func(column string) bool { return s.mayUse(run, item, column) })
}
