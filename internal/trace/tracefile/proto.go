package tracefile

import (
	"errors"
	"io"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// A wireField is one field of a protobuf message.
type wireField struct {
	number protowire.Number
	typ    protowire.Type
	value  []byte // of a length-delimited field
	size   int    // with its tag; one of protowire's negative codes if unreadable
}

func readField(data []byte) (f wireField) {
	var tag, n int
	if f.number, f.typ, tag = protowire.ConsumeTag(data); tag < 0 {
		return wireField{size: tag}
	}
	switch f.typ {
	case protowire.BytesType:
		f.value, n = protowire.ConsumeBytes(data[tag:])
	case protowire.StartGroupType: // OTLP has no groups
		n = protowire.ConsumeFieldValue(f.number, protowire.EndGroupType, nil)
	default:
		n = protowire.ConsumeFieldValue(f.number, f.typ, data[tag:])
	}
	f.size = tag + n
	if n < 0 {
		f.size = n
	}
	return f
}

// openField starts a length-delimited field whose content begins at the offset
// returned. Its length is padded to five bytes, so closeField moves nothing.
func openField(dst []byte, number protowire.Number) ([]byte, int) {
	dst = append(protowire.AppendTag(dst, number, protowire.BytesType), 0, 0, 0, 0, 0)
	return dst, len(dst)
}

func closeField(dst []byte, start int) {
	n, length := len(dst)-start, dst[start-5:start]
	length[0], length[1], length[2] = byte(n)|0x80, byte(n>>7)|0x80, byte(n>>14)|0x80
	length[3], length[4] = byte(n>>21)|0x80, byte(n>>28)
}

// A checker walks protobuf before pdata does, to find the place of any damage
// and to apply the limits that hold for JSON.
type checker struct {
	budget      budget
	invalidUTF8 bool
}

// checkProto returns data, which holds fields of m, with its strings made valid
// UTF-8 as they would be in JSON. It copies only if one was not.
func checkProto(m *message, data []byte) ([]byte, *fault) {
	c := checker{budget: newBudget(len(data))}
	if bad := c.check(m, data, 0); bad != nil {
		return nil, bad
	}
	if c.invalidUTF8 {
		return appendRepaired(nil, m, data), nil
	}
	return data, nil
}

func (c *checker) check(m *message, data []byte, base int) *fault {
	if cause := c.budget.enter(m); cause != "" {
		return &fault{base, cause}
	}
	for pos := 0; pos < len(data); {
		var w wireField
		// Most fields are short and length-delimited.
		if rest := data[pos:]; len(rest) > 1 && rest[0]&0x87 == 2 && rest[0] > 7 && rest[1] < 0x80 && int(rest[1])+2 <= len(rest) {
			size := 2 + int(rest[1])
			w = wireField{protowire.Number(rest[0] >> 3), protowire.BytesType, rest[2:size], size}
		} else {
			w = readField(rest)
			if w.size < 0 {
				if m == request && errors.Is(protowire.ParseError(w.size), io.ErrUnexpectedEOF) {
					return &fault{base + len(data), causeCutShort}
				}
				return &fault{base + pos, causeBadProto}
			}
		}
		switch f := m.numbered(w.number); {
		case f == nil:
		case w.typ != f.wire:
			return &fault{base + pos, `"` + f.names[0] + `" has the wrong type: ` + causeBadProto}
		case f.message == keyValue && c.passStringAttribute(w.value):
		case f.kind == kindMessage:
			if bad := c.check(f.message, w.value, base+pos+w.size-len(w.value)); bad != nil {
				return bad
			}
		case f.kind == kindString:
			c.invalidUTF8 = c.invalidUTF8 || !utf8.Valid(w.value)
		case f.kind == kindTraceID, f.kind == kindSpanID:
			if len(w.value) != 0 && len(w.value) != f.kind.idSize() {
				return &fault{base + pos, f.wrongType()}
			}
		}
		pos += w.size
	}
	c.budget.leave(m)
	return nil
}

// passStringAttribute is a short cut for the commonest message. It leaves to check
// whatever might be a fault.
func (c *checker) passStringAttribute(data []byte) bool {
	weight := keyValue.weight + anyValue.weight
	key, text, ok := otlpwire.StringAttribute(data)
	if !ok || c.budget.bytes < weight || c.budget.depth == maxValueDepth {
		return false
	}
	c.budget.bytes -= weight
	c.invalidUTF8 = c.invalidUTF8 || !utf8.Valid(key) || !utf8.Valid(text)
	return true
}

// appendRepaired copies a message that has passed the check.
func appendRepaired(dst []byte, m *message, data []byte) []byte {
	for len(data) > 0 {
		w := readField(data)
		if f := m.numbered(w.number); f != nil && (f.kind == kindMessage || f.kind == kindString) {
			var start int
			dst, start = openField(dst, w.number)
			if f.kind == kindMessage {
				dst = appendRepaired(dst, f.message, w.value)
			} else {
				dst = appendValidUTF8(dst, w.value)
			}
			closeField(dst, start)
		} else {
			dst = append(dst, data[:w.size]...)
		}
		data = data[w.size:]
	}
	return dst
}
