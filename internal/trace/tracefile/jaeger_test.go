package tracefile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

const jaegerTrace = `{"traceID": "abc", "spans": [
 {"traceID": "abc", "spanID": "2", "operationName": "chat", "startTime": 1790000000000001, "duration": 5, "processID": "p1",
  "references": [{"refType": "FOLLOWS_FROM", "traceID": "def", "spanID": "9"}, {"refType": "CHILD_OF", "traceID": "abc", "spanID": "1"}],
  "tags": [{"key": "span.kind", "type": "string", "value": "client"}, {"key": "error", "type": "bool", "value": true},
   {"key": "otel.scope.name", "type": "string", "value": "lib"}, {"key": "otel.dropped_attributes_count", "type": "int64", "value": 2},
   {"key": "big", "type": "int64", "value": "9007199254740993"}, {"key": "score", "type": "float64", "value": 0.5},
   {"key": "messages", "type": "string", "value": "[\"hi\"]"}, {"key": "dbom.ref", "type": "string", "value": "[\"a\",\"b\"]"}],
  "logs": [{"timestamp": 1790000000000002, "fields": [{"key": "event", "type": "string", "value": "gen_ai.choice"}, {"key": "index", "type": "int64", "value": 0}]}]}],
 "processes": {"p1": {"serviceName": "shop", "tags": [{"key": "service.version", "type": "string", "value": "1.2"}]}}, "warnings": null}`

func TestJaegersDownload(t *testing.T) {
	want := ptrace.NewTraces()
	resource := want.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "shop")
	resource.Resource().Attributes().PutStr("service.version", "1.2")
	scope := resource.ScopeSpans().AppendEmpty()
	scope.Scope().SetName("lib")
	span := scope.Spans().AppendEmpty()
	span.SetTraceID(pcommon.TraceID{14: 0xa, 15: 0xbc})
	span.SetSpanID(pcommon.SpanID{7: 2})
	span.SetParentSpanID(pcommon.SpanID{7: 1})
	span.SetName("chat")
	span.SetKind(ptrace.SpanKindClient)
	span.SetStartTimestamp(1790000000000001000)
	span.SetEndTimestamp(1790000000000006000)
	span.SetDroppedAttributesCount(2)
	span.Status().SetCode(ptrace.StatusCodeError)
	span.Attributes().PutInt("big", 9007199254740993)
	span.Attributes().PutDouble("score", 0.5)
	span.Attributes().PutStr("messages", `["hi"]`)
	require.NoError(t, span.Attributes().PutEmptySlice("dbom.ref").FromRaw([]any{"a", "b"}))
	link := span.Links().AppendEmpty()
	link.SetTraceID(pcommon.TraceID{14: 0xd, 15: 0xef})
	link.SetSpanID(pcommon.SpanID{7: 9})
	event := span.Events().AppendEmpty()
	event.SetName("gen_ai.choice")
	event.SetTimestamp(1790000000000002000)
	event.Attributes().PutInt("index", 0)

	download := `{"data": [` + jaegerTrace + `], "total": 0, "errors": null}`
	respelled := strings.NewReplacer(`"duration": 5`, `"duration": "5"`, `0001,`, `0001.0,`, `"value": 2}`, `"value": 2.0}`).Replace(download)
	for _, file := range []string{download, respelled, "\ufeff" + strings.ReplaceAll(download, "\n", "\r\n"), string(tracetest.Gzip([]byte(download))), jaegerTrace, "[" + jaegerTrace + "]"} {
		got := readAll(t, file)
		require.Empty(t, got.errors)
		require.Equal(t, tracetest.Spans(want), got.spans())
	}

	// A server must not acknowledge it as a request with no spans.
	_, err := tracefile.FromJSON([]byte(download))
	require.Equal(t, &tracefile.NotTracesError{Seems: "a Jaeger export"}, err)

	for _, bad := range []string{`{"traceID": "abc", "spanID": "` + canary + `"}`, `{"traceID": "abc", "spanID": "3", "duration": "` + canary + `"}`} {
		got := readAll(t, strings.Replace(download, `"spans": [`, `"spans": [`+bad+",", 1))
		requireOneError(t, got, "line 1, column 11", "span 1 of this Jaeger trace")
		require.Equal(t, tracetest.Spans(want), got.spans())
		require.Equal(t, []pcommon.TraceID{span.TraceID()}, got.lost())
	}
	requireOneError(t, readAll(t, download[:len(download)/2]), "", "cut short")
}

func TestSplitKeepsEverySpanWithItsHeaders(t *testing.T) {
	traces := tracetest.Merge(batch(3, 40, 100), batch(1, 1, 0))
	var spans []string
	for part := range tracefile.Split(tracetest.Proto(traces), 2000) {
		require.Less(t, len(part), 3000)
		decoded, err := tracefile.DecodeProto(part)
		require.NoError(t, err)
		spans = append(spans, tracetest.Spans(decoded)...)
	}
	require.ElementsMatch(t, tracetest.Spans(traces), spans)
}
