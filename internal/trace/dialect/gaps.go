package dialect

import "slices"

// A GapSet has one bit for each of gapCodes.
type GapSet uint32

// The bits are stored in facts, so a new gap takes the next free one.
var (
	GapNoAgentSpan        = gap(0, "no-agent-span")
	GapMissingParent      = gap(1, "missing-parent")
	GapUnattributedCall   = gap(2, "unattributed-call")
	GapUnreadableSpans    = gap(3, "unreadable-spans")
	GapLateSpans          = gap(4, "late-spans")
	GapNoContent          = gap(5, "content-not-captured")
	GapTruncatedContent   = gap(6, "truncated-content")
	GapDroppedAttributes  = gap(7, "dropped-attributes")
	GapTruncatedSQL       = gap(8, "truncated-sql")
	GapUnreadableSQL      = gap(9, "unreadable-sql")
	GapOpaqueTool         = gap(10, "opaque-tool")
	GapOpaqueRetrieval    = gap(11, "opaque-retrieval")
	GapOpaqueQuery        = gap(12, "opaque-query")
	GapUnknownSchema      = gap(13, "unknown-schema-url")
	GapSampled            = gap(14, "sampled")
	GapInvalidTimes       = gap(15, "invalid-times")
	GapInvalidAttribute   = gap(16, "invalid-attribute")
	GapUnnamedDependency  = gap(17, "unnamed-dependency")
	GapAmbiguousTable     = gap(18, "ambiguous-table")
	GapCatalogUnavailable = gap(19, "catalog-unavailable")
	GapOpaqueService      = gap(20, "opaque-service")
	GapUnrecordedCall     = gap(21, "unrecorded-call")
	GapUnknownSpan        = gap(22, "unknown-span")
	GapUnrecordedModel    = gap(23, "unrecorded-model")
)

var gapCodes [32]string

func gap(bit int, code string) GapSet {
	gapCodes[bit] = code
	return 1 << bit
}

// Codes returns the gaps as receipts name them, sorted.
func (s GapSet) Codes() []string {
	var codes []string
	for i, code := range gapCodes {
		if s&(1<<i) != 0 && code != "" {
			codes = append(codes, code)
		}
	}
	slices.Sort(codes)
	return codes
}
