package tracefile

import (
	"encoding/binary"
	"errors"
	"io"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

const causeOverlong = "a declared length is over " + limitName + " and the data ends before it; copy the file again, or export the traces again"

// records reads requests that each follow their length, as a big-endian
// uint32. The file exporter may have compressed each one.
func (f *framer) records(s *source) {
	for number := int64(1); !f.stopped && len(s.peek(1)) > 0; number++ {
		at := place{record: number, offset: s.at.offset}
		if len(s.peek(4)) < 4 {
			f.report(&failure{at: at, cause: s.ended().cause, firm: true}, nil)
			return
		}
		body := &recordBody{s: s, left: int64(binary.BigEndian.Uint32(s.peek(4)))}
		s.discard(4)
		f.sawFiller(s, fillerValue)
		f.record(body, at)
	}
}

func (f *framer) record(body *recordBody, at place) {
	s := newSource(body, at)
	defer s.release()
	// If so little follows so large a length, it is the length that is damaged.
	if body.left > MaxRequest && len(s.peek(wholeLimit)) < wholeLimit {
		lost := traceSet{}
		lost.search(s.window(), startsJSON(s.window()) && !startsProto(s.window()))
		f.report(&failure{at: at, cause: causeOverlong, firm: true}, lost)
		return
	}
	if isCompressed(s.peek(4)) {
		f.decompressed(s, f.recordContent)
	} else {
		f.recordContent(s)
		f.checkEnd(s)
	}
	for !f.stopped && len(s.peek(1)) > 0 {
		f.sawFiller(s, len(s.window())/damageDiscount)
		s.discard(len(s.window()))
	}
}

func (f *framer) recordContent(s *source) {
	if head := s.peek(headSize); startsJSON(head) && !startsProto(head) {
		f.text(s)
	} else {
		f.proto(s)
	}
}

// A recordBody reads one record, and tells a short one from a whole one.
type recordBody struct {
	s    *source
	left int64
}

func (r *recordBody) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	n, err := r.s.Read(p[:min(int64(len(p)), r.left)])
	r.left -= int64(n)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// A protoFramer reads one protobuf request, or several in a row, which is the
// same thing.
type protoFramer struct {
	*framer
	s      *source
	entry  *entry
	signal signal // of the entry
}

// proto reads protobuf. It stops at damage, since nothing marks where the next field begins.
func (f *framer) proto(s *source) {
	p := protoFramer{framer: f, s: s}
	var bad *failure
	for bad == nil && len(s.peek(1)) > 0 {
		bad = p.field(request, math.MaxInt64)
	}
	if bad == nil {
		return
	}
	if (bad.cause == causeBadProto || bad.cause == causeTooLarge) && s.at.record == 0 && !f.bySpan {
		bad.cause += " (reading stops here)"
	}
	lost := traceSet{}
	if p.entry != nil {
		lost.merge(p.entry.abandon())
	}
	p.passOver(math.MaxInt64, bad, lost)
}

// field reads one field of m, which ends at the offset end.
func (p *protoFramer) field(m *message, end int64) *failure {
	if p.stopped {
		return halted
	}
	number, typ, prefix, length, err := fieldPrefix(p.s.peek(2 * binary.MaxVarintLen64))
	f := m.numbered(number)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return p.s.ended()
	case err != nil, f != nil && typ != protowire.BytesType, length > end-p.s.consumed-int64(prefix):
		return &failure{at: p.s.at, cause: causeBadProto, firm: true}
	}
	size := int64(prefix) + length
	whole := func() bool { return len(p.s.peek(int(size))) == int(size) }
	switch {
	case f == resourcesField && size <= wholeLimit && !p.bySpan && whole():
		p.wholeEntry(int(size))
		return nil
	case f == resourcesField, f == scopesField, f == legacyScopesField:
		p.s.discard(prefix)
		return p.split(f, length)
	case size > MaxRequest && f == spansField:
		p.passOver(size, &failure{at: p.s.at, cause: causeTooLarge, firm: true}, traceSet{})
	case size > MaxRequest:
		return &failure{at: p.s.at, cause: causeTooLarge, firm: true}
	case !whole():
		return p.s.ended()
	case f == spansField:
		p.innermost(prefix, int(size))
	case f != nil && length > 0:
		p.sawFiller(p.s, partOverhead)
		return p.entry.addHeader(m, p.take(m, int(size)))
	default:
		return p.unknown(m, int(size))
	}
	return nil
}

// fieldPrefix reads a field up to the content that has a declared length.
func fieldPrefix(data []byte) (number protowire.Number, typ protowire.Type, prefix int, length int64, err error) {
	if number, typ, prefix = protowire.ConsumeTag(data); prefix < 0 {
		return 0, 0, 0, 0, protowire.ParseError(prefix)
	}
	if typ != protowire.BytesType {
		prefix = readField(data).size
		return number, typ, prefix, 0, protowire.ParseError(prefix)
	}
	declared, n := protowire.ConsumeVarint(data[prefix:])
	return number, typ, prefix + n, int64(min(declared, 1<<62)), protowire.ParseError(n)
}

func (p *protoFramer) wholeEntry(size int) {
	switch found := signalOf(request, p.s.window()[:size]); found {
	case signalTraces:
		p.sawRecord(p.s, size)
		p.add(part{piece: p.take(request, size)})
		return
	case signalLogs:
		p.sawRecord(p.s, size)
		p.addLogs(p.s, size, piece{message: request})
		return
	case signalNone:
		p.sawFiller(p.s, max(size, fillerValue))
	default:
		p.hints.other = found
		p.sawRecord(p.s, size)
	}
	p.s.discard(size)
}

// split reads an entry or a scope field by field.
func (p *protoFramer) split(f *field, length int64) *failure {
	if f == resourcesField {
		p.entry = p.newEntry()
		p.signal = signalNone
	} else {
		p.entry.openScope(f)
	}
	p.sawFiller(p.s, fillerValue)
	for end := p.s.consumed + length; p.s.consumed < end; {
		if bad := p.field(f.message, end); bad != nil {
			if bad.cause == causeCutShort && length > MaxRequest && p.spans == 0 {
				bad.cause = causeOverlong
			}
			return bad
		}
	}
	if f == resourcesField {
		p.entry.release()
		p.entry = nil
	} else {
		p.entry.closeScope()
	}
	return nil
}

// innermost reads a span, a log or a metric.
func (p *protoFramer) innermost(prefix, size int) {
	if p.signal == signalNone {
		p.signal = signalOfRecord(p.s.window()[prefix:size])
	}
	p.sawRecord(p.s, size)
	switch p.signal {
	case signalLogs:
		p.addLogs(p.s, size, piece{message: scopeSpans})
	case signalMetrics:
		p.hints.other = p.signal
		p.s.discard(size)
	default:
		p.entry.addSpan(p.take(scopeSpans, size))
	}
}

// passOver reports a failure that spoils the next size bytes, and adds the
// traces in them to those lost.
func (p *protoFramer) passOver(size int64, bad *failure, lost traceSet) {
	for !p.stopped && p.filler <= MaxRequest {
		rest := p.s.peek(int(min(size, sourceBuffer)))
		lost.searchProto(rest)
		if len(rest) < sourceBuffer {
			p.s.discard(len(rest))
			break
		}
		n := len(rest) - salvageOverlap
		p.s.discard(n)
		size -= int64(n)
		p.filler += n / damageDiscount
	}
	p.report(bad, lost)
	p.sawFiller(p.s, fillerValue)
}

// unknown passes over a field from a later OTLP, unless it has spans in it:
// then it is a known field with a damaged tag.
func (p *protoFramer) unknown(m *message, size int) *failure {
	inside := traceSet{}
	inside.searchProto(p.s.window()[:size])
	if m == request && len(inside) > 0 {
		return &failure{at: p.s.at, cause: causeBadProto, firm: true}
	}
	p.s.discard(size)
	p.sawFiller(p.s, max(size, smallestRecord))
	return nil
}

func (p *protoFramer) take(m *message, n int) piece {
	taken := p.s.take(n)
	taken.message = m
	return taken
}
