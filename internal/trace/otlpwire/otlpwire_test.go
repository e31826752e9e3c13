package otlpwire_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// A transcript is each span as one line, to compare with what pdata reads.
type transcript struct {
	scope string
	lines []string
}

func (t *transcript) VisitScope(s *otlpwire.Scope) {
	t.scope = fmt.Sprintln(ours(otlpwire.NewMap(s.Resource)), s.Name, s.ResourceSchema, s.ScopeSchema)
}

func (*transcript) VisitLog(*otlpwire.Log) {}

func (t *transcript) VisitSpan(s *otlpwire.Span) {
	if s == nil {
		t.lines = append(t.lines, "malformed")
		return
	}
	line := fmt.Sprintln(t.scope, s.TraceID, s.SpanID, s.ParentID, s.Name, s.TraceState, s.Kind, s.Status, s.Flags, s.Start, s.End,
		s.Dropped, ours(otlpwire.NewMap(s.Attributes)))
	for _, event := range s.Events {
		line += fmt.Sprintln(event.Name, ours(otlpwire.NewMap(event.Attributes)))
	}
	t.lines = append(t.lines, line)
}

func ours(v otlpwire.Value) any {
	parts := []any{}
	switch v.Type {
	case otlpwire.String:
		return v.Text()
	case otlpwire.Bytes:
		return []byte(v.Text())
	case otlpwire.Bool:
		return v.Bool()
	case otlpwire.Int:
		return v.Int()
	case otlpwire.Double:
		return v.Double()
	case otlpwire.Array:
		for element := range otlpwire.NewArray(slices.Collect(v.Elements())).Elements() {
			parts = append(parts, ours(element))
		}
		return parts
	case otlpwire.Map:
		for _, member := range v.Members() {
			parts = append(parts, member.Key+"=", ours(member.Value))
		}
		return parts
	}
	return nil
}

func theirs(v pcommon.Value) any {
	switch v.Type() {
	case pcommon.ValueTypeSlice:
		parts := []any{}
		for _, element := range v.Slice().All() {
			parts = append(parts, theirs(element))
		}
		return parts
	case pcommon.ValueTypeMap:
		return theirMap(v.Map())
	}
	return v.AsRaw()
}

func theirMap(m pcommon.Map) any {
	parts := []any{}
	for key, value := range m.All() {
		parts = append(parts, key+"=", theirs(value))
	}
	return parts
}

func byPdata(traces ptrace.Traces) (lines []string) {
	for _, single := range corpus.Split(traces) {
		resource, s := single.ResourceSpans().At(0), corpus.Span(single)
		scope := resource.ScopeSpans().At(0)
		line := fmt.Sprintln(fmt.Sprintln(theirMap(resource.Resource().Attributes()), scope.Scope().Name(), resource.SchemaUrl(), scope.SchemaUrl()),
			[16]byte(s.TraceID()), [8]byte(s.SpanID()), [8]byte(s.ParentSpanID()), s.Name(), s.TraceState().AsRaw(), int32(s.Kind()),
			int32(s.Status().Code()), s.Flags(), uint64(s.StartTimestamp()), uint64(s.EndTimestamp()),
			s.DroppedAttributesCount() > 0 || s.DroppedEventsCount() > 0 || s.DroppedLinksCount() > 0, theirMap(s.Attributes()))
		for _, event := range s.Events().All() {
			line += fmt.Sprintln(event.Name(), theirMap(event.Attributes()))
		}
		lines = append(lines, line)
	}
	return lines
}

func agree(t interface{ Fatalf(string, ...any) }, reader *otlpwire.Reader, body []byte, traces ptrace.Traces) {
	var got transcript
	if ok := reader.Read(string(body), &got); !ok || !slices.Equal(got.lines, byPdata(traces)) {
		t.Fatalf("well formed: %v\ngot  %q\nwant %q", ok, got.lines, byPdata(traces))
	}
}

func TestAgreesWithPdata(t *testing.T) {
	var reader otlpwire.Reader
	rapid.Check(t, func(t *rapid.T) {
		traces := tracetest.Draw(t)
		agree(t, &reader, tracetest.Proto(traces), traces)
	})
}

func TestMalformedInput(t *testing.T) {
	field := tracetest.Field
	inSpan := func(content ...[]byte) string { return string(field(1, field(2, field(2, content...), field(2)))) }
	deep := field(1, []byte("x"))
	for range 200 {
		deep = field(5, field(1, deep))
	}
	for name, test := range map[string]struct {
		request  string
		ok       bool
		bad, all int
	}{
		"a short id":          {inSpan(field(1, []byte("abc"))), true, 1, 2},
		"too deep":            {inSpan(field(9, field(2, deep))), true, 1, 2},
		"a cut value":         {inSpan(field(9, field(2, field(5, []byte{0x0a, 9})))), true, 1, 2},
		"a cut request":       {inSpan()[:5], false, 0, 0},
		"an endless varint":   {strings.Repeat("\x88", 20), false, 0, 0},
		"the deprecated list": {string(field(1, field(1000, field(2)))), true, 0, 1},
	} {
		var got transcript
		ok := new(otlpwire.Reader).Read(test.request, &got)
		if bad := strings.Count(strings.Join(got.lines, ""), "malformed"); ok != test.ok || bad != test.bad || len(got.lines) != test.all {
			t.Errorf("%s: got %v with %d of %d spans malformed", name, ok, bad, len(got.lines))
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, single := range corpus.Split(corpus.Named(f, "strands-js-events-error").Requests(f)...) {
		f.Add(tracetest.Proto(single))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var reader otlpwire.Reader
		reader.Read(string(body), new(transcript))
		if traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body); err == nil && len(body) < 300 {
			agree(t, &reader, tracetest.Proto(traces), traces)
		}
	})
}
