package tracefile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

// headSize is how much of a stream decides its form.
const headSize = 4 << 10

// detect reads an uncompressed stream in whichever form it has.
func (f *framer) detect(s *source) {
	head := s.peek(headSize)
	f.hints.format = formatOf(head)
	if f.hints.format != "" {
		return
	}
	switch {
	case isUnmarkedUTF16(head):
		f.report(&failure{at: place{line: 1, column: 1}, cause: causeNoMark, firm: true}, nil)
	case hasUTF16Mark(head):
		text := newSource(textfile.NewReader(s), s.at)
		defer text.release()
		f.text(text)
		f.checkEnd(text)
	case startsProto(head):
		f.hints.binary = true
		f.proto(s)
	case startsRecords(head):
		f.hints.binary = true
		f.records(s)
	case isBinary(head) && hasProtoSpans(head):
		f.proto(s) // damaged at its very start
	default:
		f.text(s)
	}
}

// hasUTF16Mark spares all other input a copy through textfile.
func hasUTF16Mark(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\xFF\xFE")) || bytes.HasPrefix(head, []byte("\xFE\xFF"))
}

// isUnmarkedUTF16 looks for JSON that begins with a zero beside each character.
var isUnmarkedUTF16 = lazy.Regexp(`^\x00?(?:\s\x00)*[\[{]\x00(?:[\s!-~]\x00){2}`).Match

func isControl(c byte) bool { return c < ' ' && !isSpace(c) && c != '\f' && c != 0x1B }

func isBinary(head []byte) bool { return slices.ContainsFunc(head, isControl) }

func startsJSON(head []byte) bool {
	head = trimSpace(bytes.TrimPrefix(head, []byte(byteOrderMark)))
	return len(head) > 0 && (head[0] == '{' || head[0] == '[')
}

// startsProto reports whether head begins a request. Its first byte is then a
// line feed and the next can be a brace, so it has to be followed some way.
func startsProto(head []byte) bool {
	return len(head) > 0 && head[0] == 0x0A && isBinary(head) && fitsEnvelope(request, head)
}

// fitsEnvelope follows the first field of m down to the first record or resource.
func fitsEnvelope(m *message, data []byte) bool {
	number, typ, prefix, length, err := fieldPrefix(data)
	if err != nil {
		return errors.Is(err, io.ErrUnexpectedEOF)
	}
	f := m.numbered(number)
	switch {
	case f == nil || typ != protowire.BytesType:
		return false
	case f == spansField || f.message == nil || m != request && m != resourceSpans && m != scopeSpans:
		return true
	}
	return fitsEnvelope(f.message, data[prefix:min(int64(len(data)), int64(prefix)+length)])
}

// startsRecords reports whether head begins with a length and a request.
func startsRecords(head []byte) bool {
	for len(head) > 4 && binary.BigEndian.Uint32(head) == 0 { // empty requests
		head = head[4:]
	}
	length, body := head[:min(4, len(head))], head[min(4, len(head)):]
	switch {
	case isCompressed(body), startsProto(body):
		return true
	case !isBinary(length) && !bytes.Contains(length, []byte{0xFF}): // it could be text
		return false
	case startsJSON(body):
		// JSON in a record has no line breaks; damaged JSON Lines do.
		return body[0] == '{' && !bytes.Contains(body, []byte("}\n{"))
	}
	return len(body) == 0 || body[0] == 0x0A && fitsEnvelope(request, body)
}

func hasProtoSpans(head []byte) bool {
	found := traceSet{}
	found.searchProto(head)
	return len(found) > 0
}
