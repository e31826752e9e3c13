package tracefile

import (
	"bytes"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// These describe as much of OTLP's logs as is read. A record needs only its span.
var (
	logRecord = newMessage(0,
		scalar(1, "timeUnixNano", kindFixed64),
		one(5, "body", anyValue),
		many(6, "attributes", keyValue),
		scalar(7, "droppedAttributesCount", kindUint32),
		scalar(9, "traceId", kindTraceID),
		scalar(10, "spanId", kindSpanID),
		scalar(11, "observedTimeUnixNano", kindFixed64),
		scalar(12, "eventName", kindString))
	resourceLogsField = many(1, "resourceLogs", newMessage(0,
		many(2, "scopeLogs", newMessage(0,
			many(2, "logRecords", logRecord)))))
	logsRequestField = one(1, "request", newMessage(0, resourceLogsField))
)

// mayHoldEvents spares the logs of ordinary applications from being decoded.
func mayHoldEvents(data []byte) bool {
	return bytes.Contains(data, []byte("gen_ai.")) || bytes.Contains(data, []byte("gemini_cli."))
}

// ErrNotLogs means that a request to the address for logs holds something else.
var ErrNotLogs = errors.New("the request is not OTLP logs, or is damaged; send an ExportLogsServiceRequest, with headers that give its encoding and compression")

// ReadLogs is [ReadRequest] for a request of logs. Proto has the records that may
// be AI events, in [otlpwire.LogField]. The others are dropped.
func ReadLogs(body []byte, isJSON bool) (Request, error) {
	whole := piece{data: body, message: request}
	if isJSON {
		whole = piece{data: textfile.Decode(body), field: logsRequestField}
	}
	found := signalOf(request, body)
	if isJSON {
		found = signalLogs
		if !bytes.Contains(whole.data, []byte("ogs\"")) && mentionsSpans(whole.data) {
			found = signalTraces
		}
	}
	if found == signalTraces || found == signalMetrics {
		return Request{}, ErrNotLogs
	}
	d := newDecoder()
	defer d.release()
	d.appendLogs(whole)
	if d.unframed {
		return Request{}, ErrNotLogs
	}
	read := Request{Proto: bytes.Clone(d.out), Refused: d.failures, Damaged: d.lost.sorted()}
	if d.first != nil {
		read.Cause = d.first.Cause
	}
	return read, nil
}

// addLogs takes the next bytes, which hold logs, if they are wanted and of use.
func (f *framer) addLogs(s *source, size int, as piece) {
	f.hints.other = signalLogs
	if !f.withLogs || !mayHoldEvents(s.window()[:size]) {
		s.discard(size)
		return
	}
	taken := s.take(size)
	as.data, as.at = taken.data, taken.at
	f.hasEvents = true
	f.chunk.parts = append(f.chunk.parts, part{piece: as, logs: true})
	f.chunk.size += size
	if f.chunk.size >= chunkTarget {
		f.flush()
	}
}

// appendLogs appends the events in a request, a resource or a scope of logs.
func (d *decoder) appendLogs(p piece) {
	lists := []protowire.Number{resourcesField.number, scopesField.number, spansField.number}
	data := p.data
	switch {
	case p.isJSON():
		before := len(d.out)
		if bad := d.try(p); bad != nil {
			d.unframed = true
			d.refuse(p, bad)
			return
		}
		data = bytes.Clone(d.out[before:])
		d.out = d.out[:before]
		if p.field == logsRequestField {
			data = readField(data).value
		}
	case p.message == scopeSpans:
		lists = lists[2:]
	}
	d.appendRecords(data, lists, p.at)
}

// appendRecords follows the numbers of lists, which logs share with traces, down to records.
func (d *decoder) appendRecords(data []byte, lists []protowire.Number, at place) {
	if len(lists) == 0 {
		d.appendRecord(data, at)
		return
	}
	if !isWholeMessage(data) {
		d.unframed = true
		d.fail(at.String(), causeBadProto)
	}
	for w := range wireFields(data) {
		if w.number == lists[0] {
			d.appendRecords(w.value, lists[1:], at)
		}
	}
}

func (d *decoder) appendRecord(data []byte, at place) {
	if !mayHoldEvents(data) {
		return
	}
	checked, bad := checkProto(logRecord, data)
	if bad == nil {
		d.out = protowire.AppendBytes(protowire.AppendTag(d.out, otlpwire.LogField, protowire.BytesType), checked)
		return
	}
	d.fail(at.String(), bad.cause)
	for w := range wireFields(data) {
		if f := logRecord.numbered(w.number); f != nil && f.kind == kindTraceID && len(w.value) == f.kind.idSize() {
			d.lost.add(w.value)
		}
	}
}
