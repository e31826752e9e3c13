// Package tracefile turns files, streams and request bodies of OTLP traces
// into pdata.
//
// A [Reader] detects the form of its input and cuts it into chunks in bounded
// memory. Decoding a [Chunk] is the costly step, and can run on every core.
// The same spans come out identical from every form. docs/trace-files.md lists
// the forms and the limits.
package tracefile

import (
	"bytes"
	"errors"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// MaxRequest is the most bytes, after decompression, that one request body or
// one part of a file that cannot be split may have.
const MaxRequest = 64 << 20

// DecodeProto decodes one uncompressed OTLP protobuf request, whole or not at
// all. An empty request is valid. The error is an *Error or a *NotTracesError.
func DecodeProto(body []byte) (ptrace.Traces, error) {
	if len(body) > MaxRequest {
		return ptrace.NewTraces(), &Error{Place: place{}.String(), Cause: causeTooLarge}
	}
	if found := signalOf(request, body); found == signalLogs || found == signalMetrics {
		return ptrace.NewTraces(), &NotTracesError{Seems: string(found)}
	}
	checked, bad := checkProto(request, body)
	if bad == nil {
		if traces, ok := unmarshal(checked); ok {
			return traces, nil
		}
		bad = &fault{0, causeBadProto}
	}
	lost := traceSet{}
	lost.searchProto(body)
	at := place{offset: int64(bad.offset)}
	return ptrace.NewTraces(), &Error{Place: at.String(), Cause: bad.cause, Traces: lost.sorted()}
}

// DecodeJSON is DecodeProto for OTLP JSON.
func DecodeJSON(body []byte) (ptrace.Traces, error) {
	start := place{line: 1, column: 1}
	if len(body) > MaxRequest {
		return ptrace.NewTraces(), &Error{Place: start.String(), Cause: causeTooLarge}
	}
	text := body
	if wide := wideEncoding(body); wide != nil {
		text, _ = wide.NewDecoder().Bytes(body) // replaces what it cannot decode
	}
	text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	d, whole := newDecoder(), piece{data: text, at: start}
	defer d.release()
	if bad := d.try(whole); bad != nil {
		d.refuse(whole, bad)
	}
	traces, err := d.result([]part{{piece: whole}})
	if err != nil || traces.SpanCount() > 0 {
		return traces, err
	}

	// Unknown members are ignored, so anything at all passes for an empty request.
	r := NewReader(bytes.NewReader(text))
	defer r.Close()
	_, err = r.Next()
	if other, ok := errors.AsType[*NotTracesError](err); ok && (other.Seems == seemsNoSpans || other.Seems == seemsEmpty) {
		return traces, nil
	}
	return traces, err
}
