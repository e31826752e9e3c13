package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
)

// NamesIn returns [Field.GeneratedFrom] for an expression, which is empty if the database hides it.
func NamesIn(expression, platform string) (names []string) {
	if expression == "" {
		return []string{"*"}
	}
	for _, token := range sqlscan.Tokens(expression, platform) {
		switch token.Kind {
		case sqlscan.Doubt, sqlscan.Command:
			return []string{"*"}
		case sqlscan.Word, sqlscan.QuotedName:
			names = append(names, strings.ToLower(token.Text))
		}
	}
	return union(names)
}

// Generated returns the sorted columns of a dataset that the database computes from some
// others of its own, directly or not. They are in lower case.
func (c *Catalog) Generated(ctx context.Context, dataset string, columns ...string) ([]string, error) {
	assets, err := c.Assets(ctx, dataset)
	return assets[dataset].generated(columns), err
}

func (a *Asset) generated(columns []string) (found []string) {
	if a == nil {
		return nil
	}
	for queue := slices.Clone(columns); len(queue) > 0; queue = queue[1:] {
		isInput := func(name string) bool { return name == "*" || usage.ColumnName(name) == usage.ColumnName(queue[0]) }
		for _, field := range a.fields() {
			if slices.ContainsFunc(field.GeneratedFrom, isInput) && !slices.Contains(found, strings.ToLower(field.Path)) {
				found = append(found, strings.ToLower(field.Path))
				queue = append(queue, field.Path)
			}
		}
	}
	return union(found)
}
