package dbt

import (
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
)

var (
	jinjaStatement  = lazy.Regexp(`(?s)\{#.*?#\}|\{%.*?%\}|\{\{-?\s*config\s*\(.*?\}\}`)
	jinjaExpression = lazy.Regexp(`(?s)\{\{.*?\}\}`)
	procedureCall   = lazy.Regexp(`(?i)(^|;)\s*(call|do|exec|execute)\s`)
	// How Snowpark, Spark, pandas, BigQuery's client and database cursors fetch data.
	pythonRead = lazy.Regexp(`\.\s*(table|sql|read\w*|execute\w*|query|call)\s*[(.\\\n]`)
)

// hasUndeclaredReads reports a model that reads data with no ref or source, so that
// neither its depends_on nor its compiled SQL has all of its inputs.
func (m *manifest) hasUndeclaredReads(n *node, inlined []*node) bool {
	for _, h := range slices.Concat(n.Config.PreHook, n.Config.PostHook) {
		if procedureCall.MatchString(h.SQL) || m.namesTable(h.SQL) {
			return true
		}
	}
	if n.Language == "sql" && n.CompiledCode != "" {
		return false
	}
	return slices.ContainsFunc(append(inlined, n), func(model *node) bool {
		if model.Language == "python" {
			return pythonRead.MatchString(model.RawCode)
		}
		return model.Language == "sql" && m.namesTable(model.RawCode)
	})
}

// namesTable reports a template that reads a table whose name it spells out.
func (m *manifest) namesTable(template string) bool {
	const placeholder = "jinja_expression"
	sql := jinjaExpression.ReplaceAllString(jinjaStatement.ReplaceAllString(template, " "), placeholder)
	return slices.ContainsFunc(sqlscan.Scan(sql, sqlscan.Options{System: m.platform}).Tables, func(t sqlscan.Table) bool {
		return t.Read && t.Name != placeholder
	})
}
