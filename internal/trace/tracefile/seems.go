package tracefile

import (
	"bytes"
	"unicode/utf8"
)

const (
	seemsEmpty   = "an empty file"
	seemsNoSpans = "JSON with no spans"
)

// hints say what the input is, in case it has no spans.
type hints struct {
	format     string // by its magic number
	other      signal // OTLP, but not traces
	binary     bool   // began like protobuf or records
	head       []byte // of text
	hasContent bool   // more than white space
	notJSON    bool
}

// seems names the input, and says whether that is more than a guess.
func (h *hints) seems() (what string, certain bool) {
	switch {
	case h.format != "":
		return h.format, true
	case h.other != signalNone:
		return string(h.other), true
	case h.binary:
		return "binary data with no spans", false
	case !h.hasContent:
		return seemsEmpty, false
	}
	isJSON := startsJSON(h.head)
	for _, known := range knownTexts {
		if (isJSON || !known.json) && containsAll(h.head, known.marks) {
			return known.name, true
		}
	}
	switch {
	case !h.notJSON:
		return seemsNoSpans, false
	case isBinary(h.head) || bytes.Count(bytes.ToValidUTF8(h.head, []byte{0}), []byte{0}) > utf8.RuneCount(h.head)/8:
		return "binary data", false
	case isJSON:
		return "text that is not valid JSON", false
	}
	return "plain text", false
}

const consoleOutput = "the console exporter's output"

var knownTexts = []struct {
	name  string
	json  bool
	marks []string
}{
	{"a Counterfoil receipt", true, []string{`"header"`, `"dbom"`}},
	{"a Counterfoil receipt", true, []string{`"payloadType"`, `dbom`}},
	{seemsJaeger, true, []string{`"traceID"`, `"operationName"`}},
	{"Zipkin JSON", true, []string{`"traceId"`, `"id"`, `"localEndpoint"`}},
	{"Zipkin JSON", true, []string{`"traceId"`, `"id"`, `"timestamp"`, `"duration"`}},
	{consoleOutput, true, []string{`"context"`, `"trace_id"`, `"parent_id"`}}, // Python
	{consoleOutput, true, []string{`"SpanContext"`, `"TraceID"`}},             // Go
	{consoleOutput, false, []string{`traceId: '`, ` id: '`}},                  // JavaScript
	{consoleOutput, false, []string{`Activity.TraceId:`}},                     // .NET
	{"the Collector's debug output", false, []string{`ResourceSpans #`}},
}

func containsAll(text []byte, marks []string) bool {
	for _, mark := range marks {
		if !bytes.Contains(text, []byte(mark)) {
			return false
		}
	}
	return true
}

// knownFormats are those that can hold traces, which the user must then take out.
var knownFormats = []struct {
	name   string
	offset int
	magic  string
}{
	{"a zip archive", 0, "PK\x03\x04"},
	{"a tar archive", 257, "ustar\x00"},
	{"a tar archive", 257, "ustar  \x00"},
	{"an xz file", 0, "\xFD7zXZ"},
	{"a bzip2 file", 4, "1AY&SY"},
	{"UTF-32 text, which must be saved as UTF-8", 0, "\xFF\xFE\x00\x00"},
	{"UTF-32 text, which must be saved as UTF-8", 0, "\x00\x00\xFE\xFF\x00"},
	{"a Git LFS pointer", 0, "version https://git-lfs"},
}

func formatOf(head []byte) string {
	for _, known := range knownFormats {
		if bytes.HasPrefix(head[min(known.offset, len(head)):], []byte(known.magic)) {
			return known.name
		}
	}
	return ""
}
