package strictjson

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// A Value is canonical JSON, as [Canonical] returns it, or a part of that. Its
// methods rely on this and check only the type. A nil Value has no type.
type Value []byte

// IsObject reports whether v is an object.
func (v Value) IsObject() bool { return len(v) > 0 && v[0] == '{' }

// IsArray reports whether v is an array.
func (v Value) IsArray() bool { return len(v) > 0 && v[0] == '[' }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return len(v) > 0 && v[0] == '"' }

// Members yields the names and values of an object, and nothing for any other
// type. Names keep their quotes.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		if !v.IsObject() {
			return
		}
		for c := NewCursor(v); c.Next(); {
			if name := c.Name(); !yield(name, c.Value()) {
				return
			}
		}
	}
}

// Get returns the member with a name that needs no escaping, or nil.
func (v Value) Get(name string) Value {
	for quoted, value := range v.Members() {
		if string(quoted[1:len(quoted)-1]) == name {
			return value
		}
	}
	return nil
}

// Has reports whether v is an object with exactly the given members, which
// must be sorted.
func (v Value) Has(names ...string) bool {
	for quoted := range v.Members() {
		if len(names) == 0 || string(quoted[1:len(quoted)-1]) != names[0] {
			return false
		}
		names = names[1:]
	}
	return v.IsObject() && len(names) == 0
}

// Elements yields the elements of an array, and nothing for any other type.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if !v.IsArray() {
			return
		}
		for c := NewCursor(v); c.Next() && yield(c.Value()); {
		}
	}
}

// Text returns the content of a string, and "" for any other type.
func (v Value) Text() string {
	if !v.IsString() {
		return ""
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return string(v[1 : len(v)-1])
	}
	text, _ := jsontext.AppendUnquote(nil, []byte(v)) // checked by Canonical
	return string(text)
}

// Texts returns an array of strings.
func (v Value) Texts() (texts []string, ok bool) {
	for element := range v.Elements() {
		if !element.IsString() {
			return nil, false
		}
		texts = append(texts, element.Text())
	}
	return texts, v.IsArray()
}

// Int returns an integer.
func (v Value) Int() (n int64, ok bool) {
	n, err := strconv.ParseInt(string(v), 10, 64)
	return n, err == nil
}

// Hex fills dst from a string of exactly as many bytes in lower-case hex.
func (v Value) Hex(dst []byte) bool {
	return v.IsString() && DecodeHex(dst, v[1:len(v)-1])
}

var nibbles = func() (table [256]byte) {
	for c := range table {
		table[c] = byte(bytes.IndexByte([]byte("0123456789abcdef"), byte(c)))
	}
	return table
}()

// DecodeHex fills dst from exactly as many bytes in lower-case hex.
func DecodeHex[T ~string | ~[]byte](dst []byte, text T) bool {
	if len(text) != 2*len(dst) {
		return false
	}
	var all byte
	for i := range dst {
		high, low := nibbles[text[2*i]], nibbles[text[2*i+1]]
		dst[i] = high<<4 | low
		all |= high | low
	}
	return all < 16
}

// A Cursor walks nested objects and arrays in a single pass.
type Cursor struct {
	data Value
	at   int
}

// NewCursor returns a cursor on the opening bracket of an object or array.
func NewCursor(v Value) Cursor { return Cursor{data: v} }

// Next steps from an opening bracket, or from the end of an element, to the
// next element or member. If there is none, it steps past the closing bracket.
func (c *Cursor) Next() bool {
	b := c.data[c.at]
	c.at++
	if (b == '{' || b == '[') && (c.data[c.at] == '}' || c.data[c.at] == ']') {
		c.at++
		return false
	}
	return b != '}' && b != ']'
}

// Name reads a member's name, with its quotes.
func (c *Cursor) Name() Value {
	start := c.at
	c.at = stringEnd(c.data, start) + len(":")
	return c.data[start : c.at-1]
}

// Value reads a whole value.
func (c *Cursor) Value() Value {
	start, i := c.at, c.at
	if c.data[i] == '"' {
		c.at = stringEnd(c.data, i)
		return c.data[start:c.at:c.at]
	}
	for depth := 0; ; {
		switch c.data[i] {
		case '"':
			i = stringEnd(c.data, i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		// A value inside an object or array is always followed by something.
		i++
		if depth == 0 && (c.data[i] == ',' || c.data[i] == '}' || c.data[i] == ']') {
			c.at = i
			return c.data[start:i:i]
		}
	}
}

// stringEnd returns the index after the string that opens at i.
func stringEnd(data Value, i int) int {
	// Most strings are short names, which end before a call to IndexByte would have begun.
	if len(data)-i > 16 {
		w := data[i+1 : i+17]
		first, second := specialIn(binary.LittleEndian.Uint64(w)), specialIn(binary.LittleEndian.Uint64(w[8:]))
		n := bits.TrailingZeros64(first) / 8
		if first == 0 {
			n += bits.TrailingZeros64(second) / 8
		}
		if n < len(w) && w[n] == '"' {
			return i + n + len(`""`)
		}
	}
	for {
		i += 1 + bytes.IndexByte(data[i+1:], '"')
		escaped := false
		for before := i - 1; data[before] == '\\'; before-- {
			escaped = !escaped
		}
		if !escaped {
			return i + 1
		}
	}
}

// specialIn sets the high bit of the first of eight bytes that is a quote, a backslash or not ASCII.
func specialIn(w uint64) uint64 {
	return (((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones) | w) & (0x80 * ones)
}

// Rest returns all that has not been read.
func (c *Cursor) Rest() Value { return c.data[c.at:] }

// Since returns what was read after [Cursor.Rest] returned rest.
func (c *Cursor) Since(rest Value) Value { return c.data[len(c.data)-len(rest) : c.at : c.at] }
