package compiler

import (
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// searchFunctions end the names of the functions for vector and full-text search.
var searchFunctions = []string{
	"distance", "similarity", "inner_product", "dot_product", "dotproduct", "search", "search_preview", "tsquery", "against", "bm25", "freetext", "containstable",
}

// nullSafeSystems are those in which <=> compares for equality.
var nullSafeSystems = []string{"mysql", "mariadb", "spark", "databricks", "hive"}

// isSearch reports whether SQL has an operator or a function of vector or full-text search.
// It does not skip literals, since a false alarm only leaves a run in doubt.
func isSearch(sql, system string) bool {
	for i := range len(sql) {
		switch sql[i] {
		case '<':
			switch sql[i:min(i+3, len(sql))] {
			case "<->", "<#>", "<+>", "<~>", "<%>":
				return true
			case "<=>":
				if !slices.Contains(nullSafeSystems, system) {
					return true
				}
			}
		case '@':
			if strings.HasPrefix(sql[i:], "@@ ") {
				return true
			}
		case '(':
			if isSearchFunction(strings.TrimSuffix(sql[:i], " ")) {
				return true
			}
		}
	}
	return system == "sqlite" && strings.Contains(strings.ToLower(sql), " match ")
}

func isSearchFunction(before string) bool {
	return slices.ContainsFunc(searchFunctions, func(name string) bool {
		return len(before) >= len(name) && strings.EqualFold(before[len(before)-len(name):], name)
	})
}

// readsText reports whether a query reads a column that is named as a document's text is.
func readsText(q *sqlscan.Query) bool {
	isRead := func(table int) bool { return q.Tables[table].Read }
	return slices.ContainsFunc(q.Columns, func(column sqlscan.Column) bool {
		return !column.Optional && slices.ContainsFunc(column.Tables, isRead) && usage.NamesText(column.Name)
	})
}

// fetchedText reports whether a call gave prose that can have come only from a table.
func (n *node) fetchedText() bool {
	return n.givesText && (n.kind == dialect.KindQuery || n.explained && !n.holdsModel && !n.listsDocuments)
}

// addSearch adds a retrieval for a search in a database, or for a text that was read from one.
// No span lists those documents.
func (k *compilation) addSearch(n *node) {
	if !n.searched && !n.fetchedText() {
		return
	}
	if caller := k.callerOf(n); n.kind == dialect.KindRetrieval || caller != nil && caller.kind == dialect.KindRetrieval {
		return
	}
	item := k.add(n, dbom.TypeRetrieval)
	item.Started, item.Ended = time.Unix(0, n.start).UTC(), time.Unix(0, n.end).UTC()
	item.Status, item.KeyCoverage = n.outcome.String(), coverageNone
}
