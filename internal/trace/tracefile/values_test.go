package tracefile_test

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

var spanOpening = `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"` + traceID(1).String() + `","spanId":"0100000000000000",`

func withMembers(members string) string { return spanOpening + members + "}]}]}]}" }

func attribute(value string) string { return `"attributes":[{"key":"k","value":` + value + `}]` }

func firstSpan(traces ptrace.Traces) ptrace.Span {
	return traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)
}

func TestLenientValues(t *testing.T) {
	for value, want := range map[string]any{
		`{"intValue":9007199254740993}`:        int64(1<<53 + 1),
		`{"intValue":"-9223372036854775808"}`:  int64(math.MinInt64),
		`{"intValue":1.760000000000000001e18}`: int64(1760000000000000001),
		`{"intValue":2.0}`:                     int64(2),
		`{"intValue":1200e-2}`:                 int64(12),
		`{"doubleValue":"-Infinity"}`:          math.Inf(-1),
		`{"doubleValue":"0.25"}`:               0.25,
		`{"doubleValue":null}`:                 nil,
		`{"bytesValue":"-_8"}`:                 []byte{0xFB, 0xFF},
		`{"string\u0056alue":"a"}`:             "a",
		`{"x":1,"x":2,"stringValue":""}`:       "",
		`{"stringValue":"a\ud83d"}`:            "a\uFFFD",
		`{"stringValue":"\ud83d\n\ude00b"}`:    "\uFFFD\n\uFFFDb",
		`{"stringValue":"\ud83d\ud83d\ude00"}`: "\uFFFD😀",
		"{\"stringValue\":\"a\xff\\n\"}":       "a\uFFFD\n",
		"{\"stringValue\":\"\xed\xa0\xbd\"}":   "\uFFFD",

		`{"arrayValue":{"values":[null,{"boolValue":false}]}}`: []any{nil, false},
	} {
		traces, err := tracefile.DecodeJSON([]byte(withMembers(attribute(value))))
		require.NoError(t, err, value)
		require.Equal(t, map[string]any{"k": want}, firstSpan(traces).Attributes().AsRaw(), value)
	}
}

func TestInvalidUTF8IsReplacedInProtobufToo(t *testing.T) {
	request := batch(1, 1, 0)
	firstSpan(request).Attributes().PutStr("k\xff", "a\xed\xa0\xbd")
	want := batch(1, 1, 0)
	firstSpan(want).Attributes().PutStr("k\uFFFD", "a\uFFFD")
	requireSpans(t, want, readAll(t, tracetest.Proto(request)))
}

func TestRepeatedAttributeKeysAreKeptAsInProtobuf(t *testing.T) {
	got := readAll(t, withMembers(`"attributes":[{"key":"k","value":{"intValue":1}},{"key":"k","value":{"intValue":2}}]`))
	require.Equal(t, 2, firstSpan(got.traces).Attributes().Len())
}

func TestSpansSentInBothListsCountOnce(t *testing.T) {
	scopes := `[{"spans":[{"spanId":"0100000000000000"}]}]`
	entry := `[{"instrumentationLibrarySpans":` + scopes + `,"scopeSpans":` + scopes + `}]}`
	for _, opening := range []string{`{"resourceSpans":`, `{ "resourceSpans":`} {
		require.Equal(t, 1, readAll(t, opening+entry).traces.SpanCount())
	}
}

func nested(levels int) string {
	return strings.Repeat(`{"kvlistValue":{"values":[{"key":"k","value":`, levels-1) + "{}" + strings.Repeat("}]}}", levels-1)
}

func TestWrongValues(t *testing.T) {
	// A caret marks the place that the error must name.
	for members, cause := range map[string]string{
		`"name":^4417`:                            `"name" must be a string`,
		`"name":"a",^"name":"b"`:                  `"name" is repeated`,
		`^"trace_id":""`:                          `"traceId" is repeated`,
		`"parentSpanId":^"` + canary + `!"`:       "16 hex digits",
		`"parentSpanId":^"01020304"`:              "16 hex digits",
		`"kind":^"` + canary + `"`:                `"kind" must be`,
		`"startTimeUnixNano":^-1`:                 "unsigned 64-bit",
		`"endTimeUnixNano":^18446744073709551616`: "unsigned 64-bit",
		`"flags":^4294967296`:                     "unsigned 32-bit",
		`"attributes":^{"` + canary + `":1}`:      "must be an array",
		`"events":[^"` + canary + `"]`:            "must be an array",
		`"status":^2`:                             "must be an object",
		`"name":^` + canary:                       "not valid JSON",

		attribute(`{"intValue":^1.5}`):                  "signed 64-bit",
		attribute(`{"intValue":^""}`):                   "signed 64-bit",
		attribute(`{"intValue":^9223372036854775808}`):  "signed 64-bit",
		attribute(`{"boolValue":^"true"}`):              "true or false",
		attribute(`{"doubleValue":^true}`):              "a number",
		attribute(`{"intValue":1,^"stringValue":"a"}`):  "two types",
		attribute(`{"bytesValue":^"` + canary + `!!"}`): "base64",
	} {
		t.Run(members, func(t *testing.T) {
			marked := withMembers(members)
			body, column := strings.Replace(marked, "^", "", 1), 1+strings.Index(marked, "^")
			_, err := tracefile.DecodeJSON([]byte(body))
			require.ErrorContains(t, err, fmt.Sprintf("line 1, column %d: ", column))
			// The space takes the file off the path for JSON Lines.
			for shift, file := range []string{body, "{ " + body[1:]} {
				got := readAll(t, "\n"+file)
				requireOneError(t, got, fmt.Sprintf("line 2, column %d", column+shift), cause)
				require.Equal(t, []pcommon.TraceID{traceID(1)}, got.lost())
				require.Zero(t, got.traces.SpanCount())
			}
		})
	}
}

func TestUnreadableResourceLosesOnlyItsSpans(t *testing.T) {
	file := tracetest.Encode("json-array", batch(1, 2, 0), batch(2, 2, 0))
	got := readAll(t, bytes.Replace(file, []byte(`"orders"`), []byte("7"), 1))
	requireOneError(t, got, "line 1", `"stringValue" must be`)
	require.Equal(t, []int{0, 2}, []int{got.spansOf(1), got.spansOf(2)})
	require.Equal(t, []pcommon.TraceID{traceID(1)}, got.lost())
}

func TestBadSpanLosesNoOtherInItsRequest(t *testing.T) {
	request := batch(1, 1, 0)
	spans := request.ResourceSpans().At(0).ScopeSpans().At(0).Spans()
	for n := 2; n <= 3; n++ {
		firstSpan(batch(n, 1, 0)).CopyTo(spans.AppendEmpty())
	}
	spans.At(1).SetName("evil")
	for form, edit := range map[string][2]string{
		"jsonl": {`"evil"`, "4417"}, "json-pretty": {`"evil"`, "4417"}, "proto": {"\x2a\x04evil", "\x42\x04evil"},
	} {
		got := readAll(t, strings.Replace(string(tracetest.Encode(form, request)), edit[0], edit[1], 1))
		requireOneError(t, got, "", `"`)
		require.Equal(t, []int{1, 0, 1}, []int{got.spansOf(1), got.spansOf(2), got.spansOf(3)}, form)
		require.Equal(t, []pcommon.TraceID{traceID(2)}, got.lost(), form)
	}

	// With its trace id unreadable, the span could belong to either neighbour.
	got := readAll(t, strings.Replace(string(tracetest.JSON(request)), traceID(2).String(), "zz", 1))
	require.Equal(t, []pcommon.TraceID{traceID(1), traceID(3)}, got.lost())
}

func TestDepthLimitIsTheSameInEveryForm(t *testing.T) {
	deepest, err := tracefile.DecodeJSON([]byte(withMembers(attribute(nested(32)))))
	require.NoError(t, err)
	_, err = tracefile.DecodeProto(tracetest.Proto(deepest))
	require.NoError(t, err)

	deeper := batch(1, 1, 0)
	firstSpan(deepest).Attributes().CopyTo(firstSpan(deeper).Attributes().PutEmptyMap("k"))
	for _, form := range []string{"proto", "json", "json-pretty"} {
		requireOneError(t, readAll(t, tracetest.Encode(form, deeper)), "", "32 levels")
	}
}

func TestRequestBodies(t *testing.T) {
	for _, body := range []string{"", "{}", `{"resourceSpans":[]}`, `{"resourceSpans":null,"later":1}`} {
		traces, err := tracefile.DecodeJSON([]byte(body))
		require.NoError(t, err, body)
		require.Zero(t, traces.SpanCount())
	}
	_, err := tracefile.DecodeProto(nil)
	require.NoError(t, err)

	whole := tracetest.Proto(batch(1, 2, 0))
	var bad *tracefile.Error
	_, err = tracefile.DecodeProto(whole[:len(whole)-1])
	require.ErrorAs(t, err, &bad)
	require.Contains(t, bad.Cause, "cut short")
	require.Equal(t, []pcommon.TraceID{traceID(1)}, bad.Traces)
	_, err = tracefile.DecodeProto(tracetest.JSON(batch(1, 2, 0)))
	require.ErrorAs(t, err, &bad)
	for _, body := range []string{string(whole), "null", canary, withMembers(`"name":"a"`) + "x"} {
		_, err = tracefile.DecodeJSON([]byte(body))
		require.ErrorAs(t, err, &bad)
	}

	oversized := make([]byte, tracefile.MaxRequest+1)
	_, err = tracefile.DecodeProto(oversized)
	require.ErrorContains(t, err, "64 MiB")
	_, err = tracefile.DecodeJSON(oversized)
	require.ErrorContains(t, err, "64 MiB")
}
