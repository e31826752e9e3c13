package gate

var changeFacts = []Fact{
	{Name: "change.operation", Empty: aString, About: "such as drop-column, rename-table, add-column or unreadable"},
	{Name: "change.line", Empty: aNumber, About: "the line on which its statement starts"},
	{Name: "change.table", Empty: aString, About: "the table as the SQL names it, or ''"},
	{Name: "change.resolution", Empty: aString, About: "resolved, ambiguous, absent, new (this or an earlier file creates the table) or none (it names no table, or a migration tool's own)"},
	{Name: "change.breaking", Empty: aBool, About: "it removes, renames or narrows what a consumer may use, or alters the answers that they get"},
	{Name: "change.alters", Empty: aString, About: "what it alters besides names and types: values, rows, access, policy, definition, function, expiry, or ''"},
	{Name: "change.required", Empty: aBool, About: "it adds a column that takes no null and has no default"},
	{Name: "change.mismatch", Empty: aBool, About: "the new type is of another family, or makes money inexact"},
	{Name: "change.old_type", Empty: aString, About: "a retyped column's type in the catalog, or ''"},
	{Name: "change.new_type", Empty: aString, About: "its type in the statement, or ''"},
	{Name: "change.cascade", Empty: aBool, About: "the statement says CASCADE"},
	{Name: "change.score", Empty: aNumber, About: "the risk from 0 to 100; 0 for a table that is new, and for no table"},
	{Name: "decisions.stale", Empty: aNumber, About: "the past decisions that the breaking changes to this table would make stale; 0 if this change is not breaking"},
	{Name: "decisions.at_risk", Empty: aNumber, About: "those that they would put at risk"},
	{Name: "decisions.unknown", Empty: aNumber, About: "those of which it cannot be told"},
	{Name: "decisions.agents", Empty: aList, About: "the agents whose decisions would be stale or at risk"},
	{Name: "decisions.observed", Empty: aBool, About: "the change is breaking, and some past decision used the table, affected or not"},
	{Name: "asset.production", Empty: aBool, About: "its environment is PROD, PRD or CORP"},
	{Name: "lineage.production_models", Empty: aList, About: "the names of the ML models in production that depend on it, at any distance"},
	{Name: "lineage.dashboards", Empty: aList, About: "the names of the dashboards that depend on it, at any distance"},
}

var changeSteps = []string{}
