package usage

import (
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// SourceTables are the whole names of tables that are built from no other. In each, a "*"
// matches anything, and letter case does not count.
type SourceTables []string

// HasAll reports whether every table is among them.
func (s SourceTables) HasAll() bool { return slices.Contains(s, "*") }

// HasDataset reports whether the table with a URN is among them.
func (s SourceTables) HasDataset(entity string) bool {
	dataset, ok := urn.ParseDataset(entity)
	return ok && slices.ContainsFunc(s, func(pattern string) bool { return fits(urn.Encode(pattern), dataset.Name) })
}

// HasSpelling reports whether a table is among them, by its name in SQL. That may leave out
// the first parts, as long as something besides stars is left to compare it with. Otherwise
// raw.* would take in every table whose schema goes without saying.
func (s SourceTables) HasSpelling(name string) bool {
	return slices.ContainsFunc(s, func(pattern string) bool {
		parts := strings.Split(pattern, ".")
		ending := strings.Join(parts[max(len(parts)-1-strings.Count(name, "."), 0):], ".")
		return fits(pattern, name) || strings.Trim(ending, "*.") != "" && fits(ending, name)
	})
}

// HasDependency reports whether the table that a run used is among them.
func (s SourceTables) HasDependency(item *dbom.Item) bool {
	if item.URN != "" {
		return s.HasDataset(item.URN)
	}
	if s.HasSpelling(item.Table) {
		return true
	}
	// A span sets its schema off from its database with a bar.
	whole := strings.ReplaceAll(item.Database, "|", ".") + "." + item.Table
	return item.Database != "" && !strings.Contains(item.Table, ".") && slices.ContainsFunc(s, func(pattern string) bool { return fits(pattern, whole) })
}

func fits(pattern, name string) bool {
	pieces := strings.Split(strings.ToLower(pattern), "*")
	rest, ok := strings.CutPrefix(strings.ToLower(name), pieces[0])
	if len(pieces) == 1 {
		return ok && rest == ""
	}
	for i := 1; ok && i < len(pieces)-1; i++ {
		_, rest, ok = strings.Cut(rest, pieces[i])
	}
	return ok && strings.HasSuffix(rest, pieces[len(pieces)-1])
}
