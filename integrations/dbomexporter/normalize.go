package dbomexporter

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

// plainDepth is well within the nesting that trace files may have.
const plainDepth = 8

// normalize returns the spans as they would be read from a file: with invalid
// UTF-8 replaced, and without those that are nested too deeply. The Collector's
// receivers do neither, and receipts must not depend on the way that spans took.
// It leaves traces as they are, since other exporters may be reading them.
func normalize(traces ptrace.Traces) (readable ptrace.Traces, damage []*tracefile.Error, err error) {
	if plainTraces(traces) {
		return traces, nil, nil
	}
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	if err != nil {
		return readable, nil, err
	}
	reader := tracefile.NewReader(bytes.NewReader(body))
	defer reader.Close()
	for readable = ptrace.NewTraces(); ; {
		chunk, err := reader.Next()
		if err == nil {
			var part ptrace.Traces
			part, err = chunk.Decode()
			part.ResourceSpans().MoveAndAppendTo(readable.ResourceSpans())
		}
		if damaged, ok := errors.AsType[*tracefile.Error](err); ok {
			damage = append(damage, damaged)
		} else if errors.Is(err, io.EOF) {
			return readable, damage, nil
		} else if err != nil {
			return readable, nil, err
		}
	}
}

func plainTraces(traces ptrace.Traces) bool {
	for _, resource := range traces.ResourceSpans().All() {
		if !plain(resource.Resource().Attributes(), resource.SchemaUrl()) {
			return false
		}
		for _, scoped := range resource.ScopeSpans().All() {
			if scope := scoped.Scope(); !plain(scope.Attributes(), scope.Name(), scope.Version(), scoped.SchemaUrl()) {
				return false
			}
			for _, span := range scoped.Spans().All() {
				if !plainSpan(span) {
					return false
				}
			}
		}
	}
	return true
}

func plainSpan(span ptrace.Span) bool {
	for _, event := range span.Events().All() {
		if !plain(event.Attributes(), event.Name()) {
			return false
		}
	}
	for _, link := range span.Links().All() {
		if !plain(link.Attributes(), link.TraceState().AsRaw()) {
			return false
		}
	}
	return plain(span.Attributes(), span.Name(), span.Status().Message(), span.TraceState().AsRaw())
}

func plain(attributes pcommon.Map, texts ...string) bool {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return false
		}
	}
	return plainMap(attributes, plainDepth)
}

func plainMap(m pcommon.Map, depth int) bool {
	for key, value := range m.All() {
		if !utf8.ValidString(key) || !plainValue(value, depth) {
			return false
		}
	}
	return true
}

func plainValue(value pcommon.Value, depth int) bool {
	if depth == 0 {
		return false
	}
	switch value.Type() {
	case pcommon.ValueTypeStr:
		return utf8.ValidString(value.Str())
	case pcommon.ValueTypeMap:
		return plainMap(value.Map(), depth-1)
	case pcommon.ValueTypeSlice:
		for _, element := range value.Slice().All() {
			if !plainValue(element, depth-1) {
				return false
			}
		}
	}
	return true
}
