package tracefile

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// A jsonFramer follows the envelope of OTLP JSON down to its spans, and takes
// those and their headers as they are.
type jsonFramer struct {
	*framer
	s     *source
	entry *entry
	// stray holds the traces of spans under members that OTLP does not have.
	stray traceSet
	// damaged is set by the first failure. From then on it is unknown whether
	// the requests are inside an array.
	damaged bool
	// noLine is the offset up to which wholeLine has looked in vain.
	noLine int64
}

// maxWrappers bounds how many objects may be wrapped around a request.
const maxWrappers = 4

func (f *framer) text(s *source) {
	if bytes.HasPrefix(s.peek(3), []byte(byteOrderMark)) {
		s.discard(3)
	}
	if s.at.line == 0 {
		s.at.line, s.at.column = 1, 1
	}
	if f.hints.head == nil {
		f.hints.head = bytes.Clone(s.peek(headSize))
	}
	j := jsonFramer{framer: f, s: s}
	for j.skipSpace() && !f.stopped {
		f.hints.hasContent = true
		start := s.consumed
		if bad := j.topLevel(); bad != nil {
			j.recover(bad, s.consumed > start)
		}
	}
}

func (j *jsonFramer) topLevel() *failure {
	switch c := j.s.window()[0]; {
	case c == '{' && j.wholeLine():
	case c == '{':
		return j.request()
	case c == '[':
		return j.sequence(']', true, j.request)
	case j.damaged && (c == ',' || c == ']'):
		j.s.discard(1)
		j.sawFiller(j.s, fillerValue)
	case bytes.HasPrefix(j.s.peek(3), []byte(byteOrderMark)): // of files joined together
		j.s.discard(3)
		j.sawFiller(j.s, fillerValue)
	default:
		return j.invalid()
	}
	return nil
}

// wholeLine takes a line of JSON Lines without scanning it. Only at the top
// level can "}" be followed by "{", so such a line end is always a boundary.
func (j *jsonFramer) wholeLine() bool {
	if j.bySpan || j.s.consumed < j.noLine {
		return false
	}
	end := j.lineEnd()
	j.noLine = j.s.consumed + int64(end)
	if end > wholeLimit {
		return false
	}
	ahead := j.s.peek(end + 64)
	line := bytes.TrimRight(ahead[:end], " \t\r")
	next := trimSpace(ahead[end:])
	atEnd := len(next) == 0 && len(ahead) < end+64 && errors.Is(j.s.err, io.EOF)
	if !bytes.HasPrefix(line, []byte(`{"resourceSpans"`)) || line[len(line)-1] != '}' ||
		!atEnd && !bytes.HasPrefix(next, []byte("{")) ||
		!containsAll(line, []string{`"scopeSpans"`, `"spans"`, `"spanId"`}) {
		return false
	}
	j.sawRecord(j.s, len(line))
	j.add(part{piece: j.s.take(len(line))})
	return true
}

// lineEnd returns the length of the line ahead, or more than wholeLimit.
func (j *jsonFramer) lineEnd() int {
	for searched := 0; ; {
		window := j.s.window()
		if i := bytes.IndexByte(window[searched:], '\n'); i >= 0 {
			return searched + i
		}
		searched = len(window)
		if searched > wholeLimit || !j.s.fill() {
			return searched
		}
	}
}

func (j *jsonFramer) request() *failure {
	if !j.bySpan && startsJaegerTrace(j.s.peek(lookahead)) {
		return j.jaeger()
	}
	at, spans := j.s.at, j.spans
	j.sawFiller(j.s, fillerValue)
	isObject := j.s.window()[0] == '{'
	var bad *failure
	if isObject {
		bad = j.object(request, 0)
	} else {
		bad = j.skipOne()
	}
	if bad != nil {
		return bad
	}
	if !isObject || j.spans == spans && len(j.stray) > 0 {
		j.report(&failure{at: at, cause: causeNotRequest}, j.stray)
	}
	j.stray = nil
	return nil
}

// object reads a request, an entry or a scope.
func (j *jsonFramer) object(m *message, wrappers int) *failure {
	var seen uint32
	return j.sequence('}', false, func() *failure {
		at := j.s.at
		name, bad := j.name()
		if bad != nil {
			return bad
		}
		f, bit := m.named(name)
		if seen&bit != 0 {
			return &failure{at: at, cause: f.givenTwice()}
		}
		seen |= bit
		other := signalNone
		if m == request {
			other = otherSignals[string(name)]
			if f == resourcesField && string(name) != "batches" {
				j.confirm()
			}
		}
		mayBeJaeger := m == request && !j.bySpan && string(name) == "data"
		if bad := j.expect(':'); bad != nil {
			return bad
		}
		c, bad := j.next(f == wrapperField)
		switch {
		case bad != nil:
			return bad
		case other != signalNone:
			j.hints.other = other
			return j.skip(func() *failure { return j.otherResource(other) })
		case mayBeJaeger:
			return j.skip(j.jaeger)
		case f == wrapperField && c == '{' && wrappers < maxWrappers:
			return j.object(request, wrappers+1)
		case f == nil, f == wrapperField, j.atNull():
			return j.skip(j.skipOne)
		case !f.repeated:
			return j.header(m, f)
		case c != '[':
			return j.wrongType(f)
		}
		return j.sequence(']', false, func() *failure { return j.element(f) })
	})
}

var otherSignals = map[string]signal{
	"resourceLogs": signalLogs, "resource_logs": signalLogs,
	"resourceMetrics": signalMetrics, "resource_metrics": signalMetrics,
	"resourceProfiles": signalProfiles, "resource_profiles": signalProfiles,
}

// name reads a member's name, valid until the next read.
func (j *jsonFramer) name() ([]byte, *failure) {
	if j.s.window()[0] != '"' {
		return nil, j.invalid()
	}
	n, bad := j.scanValue()
	if bad != nil {
		return nil, bad
	}
	raw := j.s.window()[:n]
	name := raw[1 : n-1]
	if bytes.IndexByte(name, '\\') >= 0 {
		name, _ = jsontext.AppendUnquote(nil, raw) // a bad name is an unknown one
	}
	j.s.discard(n)
	j.filler += n
	return name, nil
}

func (j *jsonFramer) header(m *message, f *field) *failure {
	n, bad := j.scanValue()
	if bad != nil {
		return bad
	}
	p := j.s.take(n)
	p.field = f
	if f.kind == kindString && string(p.data) == `""` {
		return nil
	}
	j.sawFiller(j.s, n)
	return j.entry.addHeader(m, p)
}

// element reads one entry, scope or span.
func (j *jsonFramer) element(f *field) *failure {
	switch {
	case j.atNull():
		return j.skipOne()
	case f == spansField:
		n, bad := j.scanValue()
		if bad != nil {
			return bad
		}
		p := j.s.take(n)
		p.field = f
		j.sawRecord(j.s, n)
		j.entry.addSpan(p)
		return nil
	case j.s.window()[0] != '{':
		return j.wrongType(f)
	}
	j.sawFiller(j.s, fillerValue)
	if f != resourcesField {
		j.entry.openScope(f)
		defer j.entry.closeScope()
		return j.object(scopeSpans, 0)
	}
	j.entry = j.newEntry()
	if bad := j.object(resourceSpans, 0); bad != nil {
		return bad
	}
	j.entry.release()
	j.entry = nil
	return nil
}

// wrongType reports the value ahead and passes over it.
func (j *jsonFramer) wrongType(f *field) *failure {
	n, bad := j.scanValue()
	if bad != nil {
		return bad
	}
	lost := traceSet{}
	lost.searchJSON(j.s.window()[:n])
	j.report(&failure{at: j.s.at, cause: f.wrongType()}, lost)
	j.s.discard(n)
	j.sawFiller(j.s, max(n, fillerValue))
	return nil
}

// skip passes over a value; over an array one element at a time, so that it
// may have any size.
func (j *jsonFramer) skip(one func() *failure) *failure {
	if j.s.window()[0] == '[' {
		return j.sequence(']', false, one)
	}
	return one()
}

func (j *jsonFramer) skipOne() *failure {
	n, bad := j.scanValue()
	if bad != nil {
		return bad
	}
	if value := j.s.window()[:n]; mentionsSpans(value) {
		j.stray = j.stray.merge(traceSet{})
		j.stray.searchJSON(value)
	}
	j.s.discard(n)
	j.sawFiller(j.s, max(n, smallestRecord))
	return nil
}

// otherResource reads what one resource has of a signal other than traces.
func (j *jsonFramer) otherResource(of signal) *failure {
	n, bad := j.scanValue()
	if bad != nil {
		return bad
	}
	if of == signalLogs {
		j.addLogs(j.s, n, piece{field: resourceLogsField})
	} else {
		j.s.discard(n)
	}
	j.sawRecord(j.s, n)
	return nil
}

// recover reports a failure, and moves on to the next line that begins a
// request. That can be right here only if the failed value began earlier.
func (j *jsonFramer) recover(bad *failure, progressed bool) {
	j.damaged = true
	j.hints.notJSON = j.hints.notJSON || bad.cause == causeBadJSON || bad.cause == causeBrokenString
	lost := traceSet{}.merge(j.stray)
	if j.entry != nil {
		lost.merge(j.entry.abandon())
	}
	j.entry, j.stray = nil, nil
	hasSpans := j.isTraces || len(lost) > 0
	weight := 1
	for resume := progressed && j.s.at.column == 1; !j.stopped && (!resume || !resumesAt(j.s.peek(lookahead))); {
		text := j.s.peek(sourceBuffer)
		n := resumePoint(text, len(text) < sourceBuffer)
		resume = n >= 0
		searched := text[:max(n, 0)]
		if !resume {
			searched, n = text, len(text)
			if n == sourceBuffer {
				n -= lookahead
			}
		}
		lost.searchJSON(searched)
		hasSpans = hasSpans || mentionsSpans(searched)
		if hasSpans {
			weight = damageDiscount
		}
		j.s.discard(n)
		j.filler += n / weight
		if n == 0 || j.filler > MaxRequest {
			break
		}
	}
	if !hasSpans {
		lost = nil
	}
	j.report(bad, lost)
	j.sawFiller(j.s, fillerValue)
}
