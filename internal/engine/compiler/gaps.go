package compiler

import "slices"

// A gapSet has one bit for each of gapCodes.
type gapSet uint32

// These are stored in facts: add to the end only.
const (
	gapNoAgentSpan gapSet = 1 << iota
	gapMissingParent
	gapUnattributedCall
	gapUnreadableSpans
	gapLateSpans
	gapNoContent
	gapTruncatedContent
	gapDroppedAttributes
	gapTruncatedSQL
	gapUnreadableSQL
	gapOpaqueTool
	gapOpaqueRetrieval
	gapOpaqueQuery
	gapUnknownSchema
	gapSampled
	gapInvalidTimes
	gapInvalidAttribute
	gapUnnamedDependency
	gapAmbiguousTable
	gapCatalogUnavailable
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

func (s gapSet) codes() []string {
	var codes []string
	for i, code := range gapCodes {
		if s&(1<<i) != 0 {
			codes = append(codes, code)
		}
	}
	slices.Sort(codes)
	return codes
}
