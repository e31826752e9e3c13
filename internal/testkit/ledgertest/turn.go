package ledgertest

import (
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// Attributes are those of a span.
type Attributes = map[string]any

// Turn returns a trace with one run, n hours after [Noon], that has a span for each of its
// calls. The trace's id starts with n, and the id of the ith call with n and i+2.
func Turn(n byte, agent Attributes, calls ...Attributes) ptrace.Traces {
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	agent["gen_ai.operation.name"] = "invoke_agent"
	for i, values := range append([]Attributes{agent}, calls...) {
		span := spans.AppendEmpty()
		span.SetTraceID(pcommon.TraceID{n})
		span.SetSpanID(pcommon.SpanID{n, byte(i + 1)})
		start, length := Noon.Add(time.Duration(n)*time.Hour+time.Duration(i)*time.Second), time.Minute
		if i > 0 {
			span.SetParentSpanID(pcommon.SpanID{n, 1})
			length = time.Millisecond
		}
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(start))
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(start.Add(length)))
		rt.Must(0, span.Attributes().FromRaw(values))
	}
	return traces
}

// ToolCall returns the attributes of one.
func ToolCall(name, arguments string) Attributes {
	return Attributes{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.arguments": arguments}
}

// TraceFile writes traces as OTLP protobuf, and returns the file's path.
func TraceFile(t testing.TB, traces ptrace.Traces) string {
	return File(t, string(rt.Must(new(ptrace.ProtoMarshaler).MarshalTraces(traces))))
}
