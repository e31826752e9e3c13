package gate

var changeFacts = []Fact{
	{Name: "change.operation", Empty: aString, About: "such as drop-column, rename-table, add-column or unreadable"},
	{Name: "change.line", Empty: aNumber, About: "the line on which its statement starts"},
	{Name: "change.table", Empty: aString, About: "the table as the SQL names it, or ''"},
	{Name: "change.resolution", Empty: aString, About: "resolved, ambiguous, absent, new (the file creates the table) or none (it names no table)"},
	{Name: "change.breaking", Empty: aBool, About: "it removes, renames or narrows what a consumer may use"},
	{Name: "change.mismatch", Empty: aBool, About: "the new type is of another family, or makes money inexact"},
	{Name: "change.old_type", Empty: aString, About: "a retyped column's type in the catalog, or ''"},
	{Name: "change.new_type", Empty: aString, About: "its type in the statement, or ''"},
	{Name: "change.cascade", Empty: aBool, About: "the statement says CASCADE"},
	{Name: "change.score", Empty: aNumber, About: "the risk from 0 to 100; 0 for a table that is new, and for no table"},
	{Name: "asset.production", Empty: aBool, About: "its environment is PROD, PRD or CORP"},
	{Name: "lineage.production_models", Empty: aList, About: "the names of the ML models in production that depend on it, at any distance"},
	{Name: "lineage.dashboards", Empty: aList, About: "the names of the dashboards that depend on it, at any distance"},
}

var changeSteps = []string{}
