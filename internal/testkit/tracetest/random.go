package tracetest

import (
	"math"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
)

// Spans returns each span of traces, with its resource and scope, as one line
// of JSON. Equal lists mean equal spans in every field, however they are batched.
func Spans(traces ptrace.Traces) []string {
	var spans []string
	for _, alone := range corpus.Split(traces) {
		spans = append(spans, string(JSON(alone)))
	}
	return spans
}

// Draw returns a request of at least one span, with every field random.
func Draw(t *rapid.T) ptrace.Traces {
	d := drawer{t}
	traces := ptrace.NewTraces()
	for range d.count(1, 2) {
		resource := traces.ResourceSpans().AppendEmpty()
		resource.SetSchemaUrl(d.text())
		resource.Resource().SetDroppedAttributesCount(d.uint32())
		d.attributes(resource.Resource().Attributes(), 0)
		for range d.count(1, 2) {
			scope := resource.ScopeSpans().AppendEmpty()
			scope.SetSchemaUrl(d.text())
			scope.Scope().SetName(d.text())
			scope.Scope().SetVersion(d.text())
			scope.Scope().SetDroppedAttributesCount(d.uint32())
			d.attributes(scope.Scope().Attributes(), 0)
			for range d.count(1, 2) {
				d.span(scope.Spans().AppendEmpty())
			}
		}
	}
	return traces
}

type drawer struct{ t *rapid.T }

var (
	texts = rapid.OneOf(rapid.StringN(0, 12, -1), rapid.SampledFrom([]string{
		"", `\`, `"`, "}\n{", `{"resourceSpans":[`, "\x00", "\uFEFF", "名前😀", "NaN", "null",
	}))
	doubles = rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1), 1, 1e21}))
)

func (d drawer) count(least, most int) int { return rapid.IntRange(least, most).Draw(d.t, "count") }
func (d drawer) text() string              { return texts.Draw(d.t, "text") }
func (d drawer) uint32() uint32            { return rapid.Uint32().Draw(d.t, "uint32") }

func (d drawer) time() pcommon.Timestamp { return pcommon.Timestamp(rapid.Uint64().Draw(d.t, "time")) }

func (d drawer) bytes(n int) []byte { return rapid.SliceOfN(rapid.Byte(), n, n).Draw(d.t, "bytes") }

// id is never all zeros.
func (d drawer) id(n int) []byte { return append(d.bytes(n-1), byte(d.count(1, 255))) }

func (d drawer) span(span ptrace.Span) {
	span.SetTraceID(pcommon.TraceID(d.id(16)))
	span.SetSpanID(pcommon.SpanID(d.id(8)))
	if d.count(0, 1) == 1 {
		span.SetParentSpanID(pcommon.SpanID(d.id(8)))
	}
	span.TraceState().FromRaw(d.text())
	span.SetFlags(d.uint32())
	span.SetName(d.text())
	span.SetKind(ptrace.SpanKind(d.count(0, 6)))
	span.SetStartTimestamp(d.time())
	span.SetEndTimestamp(d.time())
	d.attributes(span.Attributes(), 0)
	span.SetDroppedAttributesCount(d.uint32())
	span.SetDroppedEventsCount(d.uint32())
	span.SetDroppedLinksCount(d.uint32())
	span.Status().SetCode(ptrace.StatusCode(d.count(0, 2)))
	span.Status().SetMessage(d.text())
	for range d.count(0, 2) {
		event := span.Events().AppendEmpty()
		event.SetName(d.text())
		event.SetTimestamp(d.time())
		event.SetDroppedAttributesCount(d.uint32())
		d.attributes(event.Attributes(), 0)
	}
	for range d.count(0, 1) {
		link := span.Links().AppendEmpty()
		link.SetTraceID(pcommon.TraceID(d.id(16)))
		link.SetSpanID(pcommon.SpanID(d.id(8)))
		link.TraceState().FromRaw(d.text())
		link.SetFlags(d.uint32())
		link.SetDroppedAttributesCount(d.uint32())
		d.attributes(link.Attributes(), 0)
	}
}

func (d drawer) attributes(attributes pcommon.Map, depth int) {
	for range d.count(0, 3) {
		d.value(attributes.PutEmpty(d.text()), depth)
	}
}

func (d drawer) value(value pcommon.Value, depth int) {
	switch kind := d.count(0, 7); {
	case kind == 0:
		value.SetStr(d.text())
	case kind == 1:
		value.SetInt(rapid.Int64().Draw(d.t, "int"))
	case kind == 2:
		value.SetDouble(doubles.Draw(d.t, "double"))
	case kind == 3:
		value.SetBool(d.count(0, 1) == 1)
	case kind == 4:
		value.SetEmptyBytes().FromRaw(d.bytes(d.count(0, 5)))
	case kind == 5 && depth < 3:
		d.attributes(value.SetEmptyMap(), depth+1)
	case kind == 6 && depth < 3:
		list := value.SetEmptySlice()
		for range d.count(0, 3) {
			d.value(list.AppendEmpty(), depth+1)
		}
	}
}
