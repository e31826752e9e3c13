package usage

import "github.com/counterfoil-dev/counterfoil/dbom"

// The Via of a retrieval whose documents all have only one kind of name.
const (
	ByID     = "id"
	BySource = "source"
)

// hidesDocuments reports whether a dependency may have given documents that no retrieval lists.
func (r *Run) hidesDocuments(source *dbom.Item) bool {
	return mayHoldDocuments(source) && !r.any(dbom.TypeRetrieval, func(retrieval *dbom.Item) bool {
		during := !source.Started.Before(retrieval.Started) && !source.Ended.After(retrieval.Ended)
		return retrieval.SpanID == source.SpanID || retrieval.Parent == source.SpanID ||
			source.Via == "db-span" && source.Parent == retrieval.Parent && during
	})
}

// mayHoldDocuments holds for a search engine's index, and for a stated source that nothing shows to be a table.
func mayHoldDocuments(source *dbom.Item) bool {
	if source.Access == dbom.AccessWrite {
		return false
	}
	switch source.Via {
	case "db-span":
		return source.Platform == "elasticsearch" || source.Platform == "opensearch"
	case "recorded", "config", "data-source":
		isTable := source.Schema != "" || len(source.Columns) > 0 || source.KeyCoverage != ""
		return !isTable && citedReceipt(source) == ""
	}
	return false
}
