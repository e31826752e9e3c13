package tracefile

import "io"

const (
	// chunkTarget is the size up to which small parts are grouped.
	chunkTarget = 128 << 10
	// wholeLimit is the size up to which a request is not cut into spans.
	wholeLimit = 1 << 20
	// partOverhead is about the size of a part, so that tiny ones add up too.
	partOverhead = 96
	// fillerValue is the least that a value with no telemetry counts for.
	fillerValue = MaxRequest >> 16
	// damageDiscount makes what is passed over after a failure count for less
	// as filler, so that reading gets past one oversized request.
	damageDiscount = 4
	// smallestRecord is less than any span, log or metric that says something.
	smallestRecord = 24
)

// A framer finds the parts of a stream without decoding them.
type framer struct {
	yield   func(Chunk, error) bool
	stopped bool
	chunk   Chunk
	// bySpan has even small requests cut into spans.
	bySpan bool
	// withLogs has AI log events kept, and hasEvents is set once one may have been.
	withLogs, hasEvents bool

	// isTraces is set by the first sign that the input is meant as traces.
	// Until then failures are deferred: a README is not a damaged trace file.
	isTraces bool
	deferred []*failure
	// yielded is set by the first spans or error.
	yielded bool
	spans   int
	hints   hints

	// filler counts the bytes since the last telemetry, to stop decompression bombs.
	filler int
	// unverified holds the traces read from a compressed stream whose checksum is still to come.
	unverified traceSet
}

// A failure becomes an Error once the traces that it spoils are known.
type failure struct {
	at    place
	cause string
	// firm failures are reported even if nothing shows that the input is traces.
	firm bool
}

// halted unwinds the framer once it has stopped; it is never reported.
var halted = new(failure)

func (f *framer) run(r io.Reader) {
	s := newSource(r, place{})
	defer s.release()
	if isCompressed(s.peek(4)) {
		f.decompressed(s, f.detect)
	} else {
		f.detect(s)
		f.checkEnd(s)
	}
	f.flush()
	if f.hasEvents {
		f.confirm()
	}
	if f.yielded {
		return
	}
	seems, certain := f.hints.seems()
	for _, bad := range f.deferred {
		if bad.firm && !certain {
			f.send(Chunk{}, &Error{Place: bad.at.String(), Cause: bad.cause})
			return
		}
	}
	f.send(Chunk{}, &NotTracesError{Seems: seems, HasEvents: f.hasEvents})
}

func (f *framer) send(chunk Chunk, err error) {
	f.yielded = f.yielded || err != nil
	if f.yield != nil && !f.yield(chunk, err) {
		f.yield, f.stopped = nil, true
	}
}

func (f *framer) flush() {
	if chunk := f.chunk; len(chunk.parts) > 0 {
		f.chunk = Chunk{}
		f.send(chunk, nil)
	}
}

// confirm notes that the input is traces, and reports the deferred failures.
func (f *framer) confirm() {
	f.isTraces = true
	for _, bad := range f.deferred {
		f.send(Chunk{}, &Error{Place: bad.at.String(), Cause: bad.cause})
	}
	f.deferred = nil
}

func (f *framer) add(p part) {
	f.confirm()
	f.yielded = true
	if f.unverified != nil {
		f.unverified.search(p.data, p.isJSON())
	}
	// Every chunk decodes its headers anew, so large ones get larger chunks.
	headers := 0
	if p.scope != nil {
		headers = p.scope.size + p.scope.resource.size
		if n := len(f.chunk.parts); n == 0 || f.chunk.parts[n-1].scope == nil || f.chunk.parts[n-1].scope.resource != p.scope.resource {
			f.chunk.size += headers
		} else if f.chunk.parts[n-1].scope != p.scope {
			f.chunk.size += p.scope.size
		}
	}
	f.chunk.parts = append(f.chunk.parts, p)
	f.chunk.size += max(len(p.data), partOverhead)
	if f.chunk.size >= max(chunkTarget, 2*headers) {
		f.flush()
	}
}

// report passes on a failure, after the parts that came before it.
func (f *framer) report(bad *failure, lost traceSet) {
	if bad == halted {
		return
	}
	if bad.cause == causeCorrupt {
		lost = lost.merge(f.unverified)
	}
	if !f.isTraces && len(lost) == 0 {
		f.deferred = append(f.deferred, bad)
		return
	}
	f.confirm()
	f.flush()
	f.send(Chunk{}, &Error{Place: bad.at.String(), Cause: bad.cause, Traces: lost.sorted()})
}

// sawRecord accounts for a span, a log or a metric, or for a request of them.
func (f *framer) sawRecord(s *source, size int) {
	if size < smallestRecord {
		f.sawFiller(s, fillerValue)
	} else {
		f.filler = 0
	}
}

// sawFiller stops the framer once too many bytes in a row have held no telemetry.
func (f *framer) sawFiller(s *source, size int) {
	f.filler += size
	if f.filler > MaxRequest && !f.stopped {
		f.report(&failure{at: s.at, cause: causeNoContent, firm: !f.hints.hasContent}, nil)
		f.stopped = true
	}
}
