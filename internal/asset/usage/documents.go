package usage

import (
	"slices"
	"strings"
	"unicode"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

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

// mayHoldDocuments holds for a search engine's index, for a Document of the catalog, for a stated
// source that nothing shows to be a table, and for a table whose names speak of text.
func mayHoldDocuments(source *dbom.Item) bool {
	switch {
	case source.Access == dbom.AccessWrite || citedReceipt(source) != "":
		return false
	case strings.HasPrefix(source.URN, "urn:li:document:"):
		return true
	case source.Via == "tool-result" || source.Via == "service" || source.Via == "memory":
		return false
	case source.Platform == "elasticsearch" || source.Platform == "opensearch":
		return true
	}
	isTable := source.Schema != "" || len(source.Columns) > 0 || source.KeyCoverage != ""
	if !isTable && (source.Via == "recorded" || source.Via == "config" || source.Via == "data-source") {
		return true
	}
	table := Name(source)
	if table == "" {
		dataset, _ := urn.ParseDataset(source.URN)
		table = dataset.Name
	}
	return namesDocuments(table) || slices.ContainsFunc(source.Columns, NamesText)
}

var (
	// documentWords count anywhere in a table's name, and documentEndings at its end, since
	// page_views has no pages.
	documentWords   = []string{"doc", "docs", "kb", "faq", "faqs", "wiki", "rag", "corpus"}
	documentStems   = []string{"document", "knowledge", "chunk", "embedding", "docstore", "passage"}
	documentEndings = strings.Fields(`article articles policy policies page pages file files note notes post posts content contents text texts
		manual manuals guide guides guidelines handbook procedure procedures runbooks playbooks template templates terms clauses attachments`)

	textEndings = strings.Fields(`body content contents text txt markdown html document passage chunk excerpt snippet wording answer transcript`)
	textStarts  = []string{"body_", "content_", "text_"}
	// measureEndings make a column one about a text, as in content_type.
	measureEndings = strings.Fields(`id type length len size count hash url status version language lang at`)
)

func namesDocuments(table string) bool {
	table = strings.ToLower(table)
	last := ""
	for word := range strings.FieldsFuncSeq(table, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if slices.Contains(documentWords, word) {
			return true
		}
		last = word
	}
	return slices.Contains(documentEndings, last) || slices.ContainsFunc(documentStems, func(stem string) bool { return strings.Contains(table, stem) })
}

// NamesText reports whether a column's name is one that the text of a document has.
func NamesText(column string) bool {
	column = strings.ToLower(column)
	if slices.ContainsFunc(textEndings, func(ending string) bool { return strings.HasSuffix(column, ending) }) {
		return true
	}
	return slices.ContainsFunc(textStarts, func(start string) bool { return strings.HasPrefix(column, start) }) &&
		!slices.Contains(measureEndings, column[strings.LastIndexByte(column, '_')+1:])
}
