// Package tracefile turns files, streams and request bodies of OTLP traces,
// and files from Jaeger, into pdata.
//
// A [Reader] detects the form of its input and cuts it into chunks in bounded
// memory. Decoding a [Chunk] is the costly step, and can run on every core.
// The same spans come out identical from every form. docs/guides/trace-files.md lists
// the forms and the limits.
package tracefile

import (
	"bytes"
	"errors"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

// MaxRequest is the most bytes, after decompression, that one request body or
// one part of a file that cannot be split may have.
const MaxRequest = 64 << 20

// DecodeProto decodes a request that passes [CheckProto].
func DecodeProto(body []byte) (ptrace.Traces, error) { return decoded(CheckProto(body)) }

// CheckProto returns one uncompressed OTLP protobuf request with its strings made
// valid UTF-8. An empty request is valid. The error is an *Error or
// a *NotTracesError.
func CheckProto(body []byte) ([]byte, error) {
	if len(body) > MaxRequest {
		return nil, &Error{Place: place{}.String(), Cause: causeTooLarge}
	}
	if found := signalOf(request, body); found == signalLogs || found == signalMetrics {
		return nil, &NotTracesError{Seems: string(found)}
	}
	checked, bad := checkProto(request, body)
	if bad == nil {
		return checked, nil
	}
	lost := traceSet{}
	lost.searchProto(body)
	at := place{offset: int64(bad.offset)}
	return nil, &Error{Place: at.String(), Cause: bad.cause, Traces: lost.sorted()}
}

// FromJSON is CheckProto for OTLP JSON, which it turns into protobuf.
func FromJSON(body []byte) ([]byte, error) {
	start := place{line: 1, column: 1}
	if len(body) > MaxRequest {
		return nil, &Error{Place: start.String(), Cause: causeTooLarge}
	}
	if isUnmarkedUTF16(body) {
		return nil, &Error{Place: start.String(), Cause: causeNoMark}
	}
	if hasUTF16Mark(body) {
		body = textfile.Decode(body)
	}
	text := bytes.TrimPrefix(body, []byte(byteOrderMark))
	d, whole := newDecoder(), piece{data: text, at: start}
	defer d.release()
	if bad := d.try(whole); bad != nil {
		d.refuse(whole, bad)
	}
	checked, err := d.result()
	if err != nil || signalOf(request, checked) != signalNone {
		return checked, err
	}

	// Unknown members are ignored, so anything at all passes for an empty request.
	r := NewReader(bytes.NewReader(text))
	defer r.Close()
	chunk, err := r.Next()
	if len(chunk.parts) > 0 && !chunk.parts[0].isJSON() {
		return nil, &NotTracesError{Seems: seemsJaeger}
	}
	if other, ok := errors.AsType[*NotTracesError](err); ok && (other.Seems == seemsNoSpans || other.Seems == seemsEmpty) {
		return checked, nil
	}
	return checked, err
}
