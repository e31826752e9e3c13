package tracefile

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
)

// A Chunk is a stretch of input that decodes on its own. It owns its bytes, so
// it outlives its Reader and can be decoded on any goroutine.
type Chunk struct {
	parts []part
	size  int
}

// A piece is undecoded input: the JSON of one element of field (of whole
// requests where field is nil), or some protobuf fields of message.
type piece struct {
	data    []byte
	at      place
	field   *field
	message *message
}

func (p piece) isJSON() bool { return p.message == nil }

// A part is whole requests or, where it has a scope, one span.
type part struct {
	piece
	scope *header
	// logs marks a piece that holds log records instead.
	logs bool
}

// A header holds what a ResourceSpans or ScopeSpans has besides its list.
type header struct {
	pieces   []piece
	size     int
	resource *header // of a scope
	legacy   bool    // a scope from instrumentationLibrarySpans
}

// Size returns about how many bytes of input the chunk holds.
func (c Chunk) Size() int { return c.size }

// Request returns the chunk's spans as a checked protobuf request, with its log
// events as [ReadLogs] gives them. With an *Error it still returns those that could be read.
func (c Chunk) Request() ([]byte, error) {
	d := newDecoder()
	defer d.release()
	d.appendParts(c.parts)
	return d.result()
}

// Decode is [Chunk.Request], decoded by pdata. The Traces value is always usable.
func (c Chunk) Decode() (ptrace.Traces, error) { return decoded(c.Request()) }

func (d *decoder) result() ([]byte, error) {
	checked := bytes.Clone(d.out)
	if d.failures == 0 {
		return checked, nil
	}
	if d.failures > 1 {
		d.first.Cause += fmt.Sprintf(" (%d more unreadable nearby)", d.failures-1)
	}
	d.first.Traces = d.lost.sorted()
	return checked, d.first
}

// decoded drops pdata's error, which can quote the input. Of pdata's decoders,
// only the request's reads instrumentation_library_spans.
func decoded(checked []byte, err error) (ptrace.Traces, error) {
	req := ptraceotlp.NewExportRequest()
	if req.UnmarshalProto(checked) != nil {
		return ptrace.NewTraces(), &Error{Place: place{}.String(), Cause: causeBadProto}
	}
	return req.Traces(), err
}

var transcoders = sync.Pool{New: func() any { return new(transcoder) }}

// A decoder joins the readable parts of a chunk into one protobuf request.
type decoder struct {
	*transcoder
	first    *Error
	failures int
	lost     traceSet
	// refusedSpans counts the spans left out, which is all that was lost unless
	// unframed is set.
	refusedSpans int
	unframed     bool
}

func newDecoder() *decoder { return &decoder{transcoder: transcoders.Get().(*transcoder)} }

func (d *decoder) release() {
	if cap(d.out)+cap(d.unquoted) <= 4*wholeLimit {
		d.reset(nil)
		d.out = d.out[:0]
		transcoders.Put(d.transcoder)
	}
}

func (d *decoder) appendParts(parts []part) {
	for len(parts) > 0 {
		switch {
		case parts[0].logs:
			d.appendLogs(parts[0].piece)
			parts = parts[1:]
		case parts[0].scope == nil:
			d.appendRequests(parts[0].piece)
			parts = parts[1:]
		default:
			parts = d.appendResource(parts)
		}
	}
}

// appendRequests cuts requests that do not decode into spans and tries those,
// so that one bad span does not take the others with it.
func (d *decoder) appendRequests(p piece) {
	bad := d.try(p)
	if bad == nil {
		return
	}
	if bad.cause == causeTooDense {
		d.unframed = true
		d.refuse(p, bad)
		return
	}
	before := d.failures
	f := framer{bySpan: true, isTraces: true, yield: func(c Chunk, err error) bool {
		d.appendParts(c.parts)
		if unframed, ok := errors.AsType[*Error](err); ok {
			d.unframed = true
			d.fail(unframed.Place, unframed.Cause)
			for _, id := range unframed.Traces {
				d.lost.add(id[:])
			}
		}
		return true
	}}
	s := newSource(bytes.NewReader(p.data), p.at)
	defer s.release()
	if p.isJSON() {
		f.text(s)
	} else {
		f.proto(s)
	}
	f.flush()
	if d.failures == before {
		d.unframed = true
		d.refuse(p, bad)
	}
}

// appendResource takes the leading parts that share a resource, and returns
// the others.
func (d *decoder) appendResource(parts []part) []part {
	resource := parts[0].scope.resource
	inResource := func(p part) bool { return p.scope != nil && p.scope.resource == resource }
	mine, others := cutWhile(parts, inResource)
	traceUnknown := false
	var shortIDs [][]byte
	d.appendHeaded(resourcesField, resource, mine, func() {
		for len(mine) > 0 {
			scope := mine[0].scope
			var spans []part
			spans, mine = cutWhile(mine, func(p part) bool { return p.scope == scope })
			d.appendHeaded(scopesField, scope, spans, func() {
				for _, span := range spans {
					bad := d.try(span.piece)
					if bad == nil {
						continue
					}
					d.refusedSpans++
					named := d.refuse(span.piece, bad)
					if id := shortTraceID(span.piece); id != nil {
						shortIDs = append(shortIDs, id)
					} else if !named {
						traceUnknown = true
					}
				}
			})
		}
	})
	if traceUnknown { // most likely it is the trace of a neighbour
		d.lose(parts[:len(parts)-len(others)])
	}
	d.loseShort(shortIDs, parts[:len(parts)-len(others)])
	return others
}

// loseShort marks the traces that 64-bit ids can stand for: each with zeros before
// it, and any neighbour that it is one half of.
func (d *decoder) loseShort(ids [][]byte, neighbours []part) {
	if len(ids) == 0 {
		return
	}
	halves := map[[8]byte]bool{}
	for _, id := range ids {
		halves[[8]byte(id)] = true
		d.lost.add(append(make([]byte, 8, 16), id...))
	}
	near := traceSet{}
	for _, p := range neighbours {
		near.search(p.data, p.isJSON())
	}
	for id := range near {
		if halves[[8]byte(id[:8])] || halves[[8]byte(id[8:])] {
			d.lost.add(id[:])
		}
	}
}

// appendHeaded writes one element of f. An unreadable header loses its spans.
func (d *decoder) appendHeaded(f *field, h *header, spans []part, appendList func()) {
	before := len(d.out)
	var start int
	d.out, start = openField(d.out, f.number)
	for _, p := range h.pieces {
		if bad := d.try(p); bad != nil {
			d.refuse(p, bad)
			d.out = d.out[:before]
			d.refusedSpans += len(spans)
			d.lose(spans)
			return
		}
	}
	appendList()
	closeField(d.out, start)
}

// try appends all of p or none of it.
func (d *decoder) try(p piece) (bad *fault) {
	before := len(d.out)
	if p.isJSON() {
		bad = d.appendJSON(p.field, p.data)
	} else {
		var checked []byte
		checked, bad = checkProto(p.message, p.data)
		d.out = append(d.out, checked...)
	}
	if bad != nil {
		d.out = d.out[:before]
	}
	return bad
}

// refuse records a fault in p, and reports whether p names any trace.
func (d *decoder) refuse(p piece, bad *fault) bool {
	d.fail(p.at.after(p.data[:bad.offset]).String(), bad.cause)
	named := traceSet{}
	named.search(p.data, p.isJSON())
	d.lost.merge(named)
	return len(named) > 0
}

func (d *decoder) fail(at, cause string) {
	d.failures++
	if d.first == nil {
		d.first, d.lost = &Error{Place: at, Cause: cause}, traceSet{}
	}
}

func (d *decoder) lose(parts []part) {
	for _, p := range parts {
		d.lost.search(p.data, p.isJSON())
	}
}

func cutWhile(parts []part, keep func(part) bool) (leading, rest []part) {
	n := 0
	for n < len(parts) && keep(parts[n]) {
		n++
	}
	return parts[:n], parts[n:]
}
