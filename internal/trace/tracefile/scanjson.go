package tracefile

import "bytes"

// lookahead is enough to see whether a line begins a request.
const lookahead = 2 * salvageOverlap

// skipSpace reports whether anything follows the white space ahead.
func (j *jsonFramer) skipSpace() bool {
	for !j.stopped && len(j.s.peek(1)) > 0 {
		window := j.s.window()
		if !isSpace(window[0]) {
			return true
		}
		n := len(window) - len(trimSpace(window))
		j.s.discard(n)
		j.sawFiller(j.s, n)
	}
	return false
}

// next returns the byte after any white space, within a value. Unless a request
// may come here, one at the start of a line means that the last was cut short.
func (j *jsonFramer) next(requestFits bool) (byte, *failure) {
	before := j.s.at
	switch more := j.skipSpace(); {
	case j.stopped:
		return 0, halted
	case !more:
		return 0, j.s.ended()
	case !requestFits && j.s.at.column == 1 && startsRequest(j.s.peek(lookahead)):
		return 0, &failure{at: before, cause: causeCutShort}
	}
	return j.s.window()[0], nil
}

func (j *jsonFramer) expect(want byte) *failure {
	c, bad := j.next(false)
	if bad != nil {
		return bad
	}
	if c != want {
		return j.invalid()
	}
	j.s.discard(1)
	return nil
}

func (j *jsonFramer) invalid() *failure { return &failure{at: j.s.at, cause: causeBadJSON} }

func (j *jsonFramer) atNull() bool {
	return j.s.window()[0] == 'n' && string(j.s.peek(4)) == "null"
}

// sequence reads the object or array ahead, and calls each at the first byte of
// every member or element.
func (j *jsonFramer) sequence(closer byte, ofRequests bool, each func() *failure) *failure {
	j.s.discard(1)
	j.sawFiller(j.s, smallestRecord)
	c, bad := j.next(ofRequests)
	if bad != nil {
		return bad
	}
	for c != closer {
		if bad := each(); bad != nil {
			return bad
		}
		c, bad = j.next(false)
		if bad != nil {
			return bad
		}
		if c == closer {
			break
		}
		if bad := j.expect(','); bad != nil {
			return bad
		}
		if _, bad := j.next(ofRequests); bad != nil {
			return bad
		}
	}
	j.s.discard(1)
	return nil
}

var (
	stopsInString  = byteSet("\"\\\n")
	stopsInValue   = byteSet("\"{}[]\n")
	endsBareScalar = byteSet("\",:{}[] \t\r\n")
)

func byteSet(members string) (set [256]bool) {
	for _, c := range []byte(members) {
		set[c] = true
	}
	return set
}

func skipUntil(stops *[256]bool, data []byte, i int) int {
	for i < len(data) && !stops[data[i]] {
		i++
	}
	return i
}

// scanValue brings the value ahead into the window and returns its length. It
// matches only quotes and brackets; whoever decodes the value checks the rest.
func (j *jsonFramer) scanValue() (int, *failure) {
	fail := func(i int, cause string) (int, *failure) {
		return 0, &failure{at: j.s.at.after(j.s.window()[:i]), cause: cause, firm: cause == causeTooLarge || cause == causeTooDeep}
	}
	data := j.s.window()
	stops := &stopsInValue
	if c := data[0]; c != '"' && c != '{' && c != '[' {
		stops = &endsBareScalar
		if bytes.IndexByte([]byte("-0123456789tfnNI"), c) < 0 {
			return 0, j.invalid()
		}
	}
	for i, depth := 0, 0; ; i++ {
		for i = skipUntil(stops, data, i); i >= len(data) && i <= MaxRequest; i = skipUntil(stops, data, i) {
			if !j.s.fill() {
				return 0, j.s.ended()
			}
			data = j.s.window()
		}
		if i >= MaxRequest {
			return fail(0, causeTooLarge)
		}
		switch c := data[i]; {
		case stops == &endsBareScalar:
			return i, nil
		case c == '\\':
			if i+1 == len(data) {
				j.s.fill()
				data = j.s.window()
			}
			if i+1 < len(data) && data[i+1] != '\n' {
				i++
			}
		case c == '"' && stops == &stopsInValue:
			stops = &stopsInString
		case c == '"':
			stops = &stopsInValue
			if depth == 0 {
				return i + 1, nil
			}
		case c == '\n' && stops == &stopsInString:
			return fail(i, causeBrokenString)
		case c == '\n':
			if i+1 < len(data) && isSpace(data[i+1]) {
				continue
			}
			ahead := j.s.peek(i + 1 + lookahead)[i+1:]
			data = j.s.window()
			if beginsOtherValue(data[:i], ahead) {
				return fail(i, causeCutShort)
			}
		case c == '{', c == '[':
			depth++
			// Span by span, the decoder refuses a deep one alone.
			if depth > maxJSONDepth && !j.bySpan {
				return fail(i, causeTooDeep)
			}
		default:
			depth--
			if depth == 0 {
				return i + 1, nil
			}
		}
	}
}

const causeBrokenString = "the line ends inside a string, so it is cut short or a quote is missing; repair it or export the traces again"

// beginsOtherValue reports whether line cannot be the rest of the unfinished
// value before it.
func beginsOtherValue(before, line []byte) bool {
	if startsRequest(line) {
		return true
	}
	if !bytes.HasPrefix(line, []byte("{")) {
		return false
	}
	before = bytes.TrimRight(before, " \t\r\n")
	return bytes.IndexByte([]byte("[,:"), before[len(before)-1]) < 0
}

// startsRequest reports whether text begins an OTLP request or an array of them.
func startsRequest(text []byte) bool {
	if rest, ok := bytes.CutPrefix(text, []byte("[")); ok {
		text = trimSpace(rest)
	}
	text, isObject := bytes.CutPrefix(text, []byte("{"))
	if !isObject {
		return false
	}
	text, isName := bytes.CutPrefix(trimSpace(text), []byte(`"`))
	name, _, _ := bytes.Cut(text, []byte(`"`))
	f, _ := request.named(name)
	return isName && (f != nil || otherSignals[string(name)] != signalNone)
}

// resumesAt reports whether reading can go on with this line after damage.
func resumesAt(line []byte) bool {
	line = bytes.TrimPrefix(line[:min(len(line), lookahead)], []byte(byteOrderMark))
	return bytes.HasPrefix(line, []byte(`{"`)) || startsRequest(bytes.TrimLeft(line, " \t,"))
}

// resumePoint returns the start of the first later line at which reading can go
// on, or -1. Unless text is the last, lines too near its end are left for later.
func resumePoint(text []byte, last bool) int {
	for start := 0; ; {
		i := bytes.IndexByte(text[start:], '\n')
		start += i + 1
		if i < 0 || !last && start > len(text)-lookahead {
			return -1
		}
		if resumesAt(text[start:]) {
			return start
		}
	}
}
