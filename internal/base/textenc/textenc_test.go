package textenc_test

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/counterfoil-dev/counterfoil/internal/base/textenc"
)

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", "a", "é😀\r\n\ufffd", "\xff\xfe\x00\xd8", "\xfe\xff\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		slowly, err := io.ReadAll(textenc.NewReader(iotest.OneByteReader(bytes.NewReader([]byte(text)))))
		if err != nil || !bytes.Equal(slowly, textenc.Decode([]byte(text))) {
			t.Fatalf("the reader gives %q, %v", slowly, err)
		}
		if text = "{ " + text; !utf8.ValidString(text) {
			return
		}
		for _, e := range []encoding.Encoding{
			unicode.UTF8, unicode.UTF8BOM,
			unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
			unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		} {
			saved, _ := e.NewEncoder().Bytes([]byte(text))
			if got := textenc.Decode(saved); string(got) != text {
				t.Fatalf("%v: got %q", e, got)
			}
		}
	})
}

func TestBrokenUTF16StaysBroken(t *testing.T) {
	for _, saved := range []string{"\xff\xfea\x00\x00\xd8", "\xff\xfe\x00\xd8a\x00", "\xff\xfe\x00\xdc\x00\xd8", "\xff\xfea\x00b"} {
		if got := textenc.Decode([]byte(saved)); utf8.Valid(got) {
			t.Errorf("%q was repaired to %q", saved, got)
		}
	}
}

func TestReadErrorsAreNotTheEnd(t *testing.T) {
	for _, start := range []string{"a", "abcd", "\xff\xfea\x00b\x00"} {
		if _, err := io.ReadAll(textenc.NewReader(iotest.TimeoutReader(bytes.NewReader([]byte(start))))); !errors.Is(err, iotest.ErrTimeout) {
			t.Errorf("after %q: got %v", start, err)
		}
	}
}
