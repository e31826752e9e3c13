package tracefile

import (
	"bytes"
	"encoding/hex"
	"errors"
	"iter"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

// A Request is the spans of a request body that could be read.
type Request struct {
	// Proto has passed the checks of [CheckProto].
	Proto []byte
	// Refused counts the other spans, and Cause says what was wrong with the first.
	Refused int
	Cause   string
	// Damaged are the traces that those spans may belong to.
	Damaged []pcommon.TraceID
}

// ReadRequest is [CheckProto] or [FromJSON], except that a bad span is refused alone.
// It fails if the damage hides where the spans begin and end.
func ReadRequest(body []byte, isJSON bool) (Request, error) {
	check, whole := CheckProto, piece{data: body, message: request}
	if isJSON {
		check, whole = FromJSON, piece{data: body, at: place{line: 1, column: 1}}
	}
	checked, err := check(body)
	if _, damaged := errors.AsType[*Error](err); !damaged {
		return Request{Proto: checked}, err
	}
	if isJSON && hasUTF16Mark(body) {
		whole.data = textfile.Decode(body)
	}
	d := newDecoder()
	defer d.release()
	d.appendRequests(whole)
	if d.unframed || d.refusedSpans == 0 {
		return Request{}, err
	}
	return Request{Proto: bytes.Clone(d.out), Refused: d.refusedSpans, Cause: ForSender(d.first), Damaged: d.lost.sorted()}, nil
}

var shortIDInJSON = lazy.Regexp(`"trace(?:Id|_id)"\s*:\s*"([0-9a-fA-F]{16})"`)

// shortTraceID returns the 64-bit trace id of a span from an older tracer, if it has one.
func shortTraceID(span piece) []byte {
	if span.isJSON() {
		match := shortIDInJSON.FindSubmatch(span.data)
		if match == nil {
			return nil
		}
		id, _ := hex.DecodeString(string(match[1])) // The pattern has checked it.
		return id
	}
	for w := range wireFields(readField(span.data).value) {
		if w.number == 1 && len(w.value) == 8 {
			return w.value
		}
	}
	return nil
}

// wireFields yields each field of a message with its bytes, up to any damage.
func wireFields(data []byte) iter.Seq2[wireField, []byte] {
	return func(yield func(wireField, []byte) bool) {
		for len(data) > 0 {
			w := readField(data)
			if w.size < 0 || !yield(w, data[:w.size]) {
				return
			}
			data = data[w.size:]
		}
	}
}

// Split cuts a well-formed protobuf request into requests of about size bytes, so
// that what is made of its spans need not all be in memory at once.
func Split(body []byte, size int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		splitList(body, size, []*field{resourcesField, scopesField, spansField}, yield)
	}
}

// splitList cuts a message along its list lists[0], and repeats its other fields in
// each part. The further lists are those within an element.
func splitList(data []byte, size int, lists []*field, yield func([]byte) bool) bool {
	if len(data) <= size || len(lists) == 0 {
		return yield(data)
	}
	list := lists[0].number
	var others []byte
	for w, raw := range wireFields(data) {
		if w.number != list {
			others = append(others, raw...)
		}
	}
	// Repeating so much would cost more than it saves.
	if len(others) > size/2 {
		return yield(data)
	}
	part := bytes.Clone(others)
	add := func(element []byte) bool {
		if len(part) > len(others) && len(part)+len(element) > size {
			if !yield(part) {
				return false
			}
			part = bytes.Clone(others)
		}
		part = protowire.AppendBytes(protowire.AppendTag(part, list, protowire.BytesType), element)
		return true
	}
	for w := range wireFields(data) {
		if w.number == list && !splitList(w.value, size, lists[1:], add) {
			return false
		}
	}
	return yield(part)
}
