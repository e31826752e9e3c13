package tracefile

import (
	"bytes"
	"unicode/utf8"
)

const byteOrderMark = "\uFEFF"

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func trimSpace(data []byte) []byte { return bytes.TrimLeft(data, " \n\r\t") }

// appendValidUTF8 replaces each invalid byte with U+FFFD. Half a surrogate
// pair in three bytes is one character, as its JSON escape is.
func appendValidUTF8(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if size == 1 && len(text) >= 3 && text[0] == 0xED && text[1]&0xE0 == 0xA0 && text[2]&0xC0 == 0x80 {
			size = 3
		}
		dst = utf8.AppendRune(dst, r)
		text = text[size:]
	}
	return dst
}
