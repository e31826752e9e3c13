package tracefile

import (
	"bytes"
	"unicode/utf8"
)

const (
	seemsEmpty   = "an empty file"
	seemsNoSpans = "JSON with no spans"
)

// looks gathers the hints about what input is, in case it has no spans.
type looks struct {
	format     string // by its magic number
	other      signal // OTLP, but not traces
	binary     bool   // began like protobuf or records
	head       []byte // of text
	hasContent bool   // more than white space
	notJSON    bool
}

// seems names the input, and says whether that is more than a guess.
func (l *looks) seems() (what string, certain bool) {
	switch {
	case l.format != "":
		return l.format, true
	case l.other != signalNone:
		return string(l.other), true
	case l.binary:
		return "binary data with no spans", false
	case !l.hasContent:
		return seemsEmpty, false
	}
	isJSON := startsJSON(l.head)
	for _, known := range knownTexts {
		if (isJSON || !known.json) && containsAll(l.head, known.marks) {
			return known.name, true
		}
	}
	switch {
	case !l.notJSON:
		return seemsNoSpans, false
	case isBinary(l.head) || bytes.Count(bytes.ToValidUTF8(l.head, []byte{0}), []byte{0}) > utf8.RuneCount(l.head)/8:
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
	{"a Jaeger export", true, []string{`"traceID"`, `"operationName"`}},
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

var knownFormats = []struct {
	name   string
	offset int
	magic  string
}{
	{"a PNG image", 0, "\x89PNG"},
	{"a JPEG image", 0, "\xFF\xD8\xFF"},
	{"a GIF image", 0, "GIF8"},
	{"a PDF document", 0, "%PDF-"},
	{"a zip archive", 0, "PK\x03\x04"},
	{"a zip archive", 0, "PK\x05\x06"},
	{"a tar archive", 257, "ustar\x00"},
	{"a tar archive", 257, "ustar  \x00"},
	{"a 7-Zip archive", 0, "7z\xBC\xAF"},
	{"an xz file", 0, "\xFD7zXZ"},
	{"a bzip2 file", 4, "1AY&SY"},
	{"an LZ4 file", 0, "\x04\x22\x4D\x18"},
	{"a Parquet file", 0, "PAR1"},
	{"an SQLite database", 0, "SQLite format 3\x00"},
	{"a program", 0, "\x7FELF"},
	{"macOS folder settings", 0, "\x00\x00\x00\x01Bud1"},
	{"macOS file attributes", 0, "\x00\x05\x16\x07\x00\x02"},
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
