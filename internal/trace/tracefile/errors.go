package tracefile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// Error reports a part of the input that could not be read. It quotes nothing
// from the input.
type Error struct {
	// Place reads "line 12, column 40" or "record 3 at byte 9120".
	Place string
	// Cause says what is wrong and what to do next.
	Cause string
	// Traces lists, as far as can be told, the traces that had spans in the
	// unreadable part. Their other spans do not make a whole run.
	Traces []pcommon.TraceID
}

func (e *Error) Error() string { return e.Place + ": " + e.Cause }

// NotTracesError reports input that holds no OTLP spans.
type NotTracesError struct {
	// Seems completes "it seems to be", for example with "OTLP logs".
	Seems string
	// HasEvents is set if a [Reader] gave log events from it, for spans from elsewhere.
	HasEvents bool
}

func (e *NotTracesError) Error() string {
	return "no OTLP traces: it seems to be " + e.Seems
}

// ForSender words an error for the sender of a request, who has no file to copy.
func ForSender(err error) string {
	const advice = "send an ExportTraceServiceRequest, with headers that give its encoding and compression"
	if _, ok := errors.AsType[*Error](err); !ok {
		return err.Error() + "; " + advice
	}
	return strings.NewReplacer(adviceWait, advice, adviceCopy, advice).Replace(err.Error())
}

const (
	adviceWait = "wait until its writer has finished, or copy it again"
	adviceCopy = "copy the file again in binary mode, or export the traces again"
	limitName  = "the limit of 64 MiB"

	causeCutShort  = "the data is cut short; " + adviceWait
	causeBadJSON   = "not valid JSON, which has no comments, trailing commas, bare NaN or text around it; repair it or export the traces again"
	causeBadProto  = "not valid OTLP protobuf; " + adviceCopy
	causeTooLarge  = "one request or span is larger than " + limitName + "; send smaller batches or limit the length of attribute values"
	causeTooDeep   = "values are nested too deeply (the limit is 32 levels in an attribute); record such a value as a JSON string"
	causeNoMark    = "the text is UTF-16 with no byte-order mark; save it as UTF-8, or as UTF-16 with a mark"
	causeTooDense  = "too many elements for one request, which would exhaust memory; send smaller batches"
	causeNoContent = "too much filler with no telemetry in it (the limit is 64 MiB or 65,536 values in a row); check that this is a trace file (reading stops here)"
)

// A fault is a cause and its offset in the bytes that were being decoded.
type fault struct {
	offset int
	cause  string
}

// A place locates a byte of the input, after decompression.
type place struct {
	offset       int64
	line, column int64 // zero outside text; columns count bytes
	record       int64 // zero outside length-prefixed records
}

// after returns the place that follows data, which starts at p.
func (p place) after(data []byte) place {
	if p.record == 0 {
		p.offset += int64(len(data))
	}
	if p.line == 0 {
		return p
	}
	if lines := bytes.Count(data, []byte{'\n'}); lines > 0 {
		p.line += int64(lines)
		p.column, data = 1, data[bytes.LastIndexByte(data, '\n')+1:]
	}
	p.column += int64(len(data))
	return p
}

func (p place) String() string {
	switch {
	case p.record > 0:
		return fmt.Sprintf("record %d at byte %d", p.record, p.offset)
	case p.line > 0:
		return fmt.Sprintf("line %d, column %d", p.line, p.column)
	}
	return fmt.Sprintf("byte %d", p.offset)
}
