package dialect

import "slices"

// A GapSet has one bit for each of gapCodes.
type GapSet uint32

// These are stored in facts: add to the end only.
const (
	GapNoAgentSpan GapSet = 1 << iota
	GapMissingParent
	GapUnattributedCall
	GapUnreadableSpans
	GapLateSpans
	GapNoContent
	GapTruncatedContent
	GapDroppedAttributes
	GapTruncatedSQL
	GapUnreadableSQL
	GapOpaqueTool
	GapOpaqueRetrieval
	GapOpaqueQuery
	GapUnknownSchema
	GapSampled
	GapInvalidTimes
	GapInvalidAttribute
	GapUnnamedDependency
	GapAmbiguousTable
	GapCatalogUnavailable
)

var gapCodes = []string{
	"no-agent-span",
	"missing-parent",
	"unattributed-call",
	"unreadable-spans",
	"late-spans",
	"content-not-captured",
	"truncated-content",
	"dropped-attributes",
	"truncated-sql",
	"unreadable-sql",
	"opaque-tool",
	"opaque-retrieval",
	"opaque-query",
	"unknown-schema-url",
	"sampled",
	"invalid-times",
	"invalid-attribute",
	"unnamed-dependency",
	"ambiguous-table",
	"catalog-unavailable",
}

// Codes returns the gaps as receipts name them, sorted.
func (s GapSet) Codes() []string {
	var codes []string
	for i, code := range gapCodes {
		if s&(1<<i) != 0 {
			codes = append(codes, code)
		}
	}
	slices.Sort(codes)
	return codes
}
