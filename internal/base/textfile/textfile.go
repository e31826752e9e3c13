// Package textfile reads text files as editors and shells save them: as UTF-8, or
// in the encoding that their byte-order mark names.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader gives a file as UTF-8 with no mark. It repairs nothing.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Decode is [NewReader] for a file in memory.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // Neither decoder fails.
	return text
}

// Text is [Decode] for a reader that would not notice bytes that are no text.
func Text(data []byte) ([]byte, error) {
	text := Decode(data)
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8; save the file as UTF-8, or as UTF-16 with a byte-order mark", number)
		}
	}
	return text, nil
}

// Secret returns value, or else what a file holds, or "" if neither is given. Callers
// ask each time that they need it, so that a rotated secret takes effect.
func Secret(value, file string) (string, error) {
	if value != "" || file == "" {
		return value, nil
	}
	data, err := os.ReadFile(file)
	return string(bytes.TrimSpace(Decode(data))), err
}
