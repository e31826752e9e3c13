// Package textenc turns text files as editors and shells save them into UTF-8.
package textenc

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

// NewReader drops a byte-order mark and decodes UTF-16, which it also knows
// without a mark if the text starts with an ASCII character. Broken UTF-16
// becomes broken UTF-8, not U+FFFD, so that a strict reader still refuses it.
func NewReader(r io.Reader) io.Reader {
	in := bufio.NewReader(r)
	head, err := in.Peek(3)
	switch {
	case err != nil && err != io.EOF:
		return failedReader{err}
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		_, _ = in.Discard(3)
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		_, _ = in.Discard(2)
		return &utf16Reader{in: in, order: binary.LittleEndian}
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		_, _ = in.Discard(2)
		return &utf16Reader{in: in, order: binary.BigEndian}
	case len(head) > 1 && head[0] != 0 && head[1] == 0:
		return &utf16Reader{in: in, order: binary.LittleEndian}
	case len(head) > 1 && head[0] == 0 && head[1] != 0:
		return &utf16Reader{in: in, order: binary.BigEndian}
	}
	return in
}

// Decode is [NewReader] for text in memory. The result may share it.
func Decode(data []byte) []byte {
	if len(data) < 2 || data[0] < utf8.RuneSelf && data[0] != 0 && data[1] != 0 {
		return data
	}
	text, _ := io.ReadAll(NewReader(bytes.NewReader(data))) // memory does not fail
	return text
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

type utf16Reader struct {
	in      *bufio.Reader
	order   binary.ByteOrder
	decoded bytes.Buffer
	err     error
}

func (r *utf16Reader) Read(p []byte) (int, error) {
	for r.err == nil && r.decoded.Len() < len(p) {
		r.decodeRune()
	}
	if r.decoded.Len() == 0 {
		return 0, r.err
	}
	return r.decoded.Read(p)
}

func (r *utf16Reader) decodeRune() {
	const invalid = 0xff
	units, err := r.in.Peek(4)
	if len(units) == 0 || err != nil && err != io.EOF {
		r.err = err
		return
	}
	size := min(2, len(units))
	if size == 1 {
		r.decoded.WriteByte(invalid)
	} else if first := rune(r.order.Uint16(units)); !utf16.IsSurrogate(first) {
		r.decoded.WriteRune(first)
	} else if len(units) < 4 {
		r.decoded.WriteByte(invalid)
	} else if pair := utf16.DecodeRune(first, rune(r.order.Uint16(units[2:]))); pair == utf8.RuneError {
		r.decoded.WriteByte(invalid)
	} else {
		r.decoded.WriteRune(pair)
		size = 4
	}
	_, _ = r.in.Discard(size)
}
