package strictjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func split(in io.Reader, limit int) (pieces []string, err error) {
	s := NewSplitter(in, limit)
	s.LinePrefix = `{"line"`
	for {
		piece, line, err := s.Next()
		if errors.Is(err, io.EOF) {
			return pieces, nil
		} else if err != nil {
			return pieces, err
		}
		pieces = append(pieces, fmt.Sprintf("%d %s", line, piece))
	}
}

var splitCases = map[string][]string{
	"":                                  nil,
	"{}{} [1]\r\n\n{}":                  {"1 {}", "1 {}", "1 [1]", "3 {}"},
	"{\n\"a\":\n{\n},\"b\":[\n{}]\n}{}": {"1 {\n\"a\":\n{\n},\"b\":[\n{}]\n}", "6 {}"},
	`{"a":"}\"{\\"}{}`:                  {`1 {"a":"}\"{\\"}`, "1 {}"},
	"{\"a\":\"cut\n{}":                  {"1 {\"a\":\"cut\n", "2 {}"},
	"{\"a\":\"cut\\\n{}":                {"1 {\"a\":\"cut\\\n", "2 {}"},
	"{\"a\":[1\n{}":                     {"1 {\"a\":[1\n", "2 {}"},
	"{\"line\":\n{}{\"line\":1}{}":      {`1 {"line":`, "2 {}", `2 {"line":1}{}`},
	"{}}\n junk\n{}":                    {"1 {}", "1 }\n junk\n", "3 {}"},
	`{"a":"` + strings.Repeat("x", 99) + "\"} {}\n{}": {`1 {"a":"` + strings.Repeat("x", 27), "2 {}"},
}

func TestSplitter(t *testing.T) {
	for input, want := range splitCases {
		for _, in := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
			if got, err := split(in, 32); err != nil || !slices.Equal(got, want) {
				t.Errorf("%q gave %q, %v; want %q", input, got, err, want)
			}
		}
	}
}

func TestSplitterReturnsAReadError(t *testing.T) {
	broken := errors.New("disk failed")
	if got, err := split(io.MultiReader(strings.NewReader(`{} {"a"`), iotest.ErrReader(broken)), 32); !errors.Is(err, broken) || len(got) != 1 {
		t.Errorf("got %q, %v", got, err)
	}
}

// However the input arrives, the pieces are the same, and no byte of it goes
// unreported.
func FuzzSplitter(f *testing.F) {
	for input := range splitCases {
		f.Add([]byte(input))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, limit := range []int{8, len(data)} {
			whole, _ := split(bytes.NewReader(data), limit)
			if slowly, _ := split(iotest.OneByteReader(bytes.NewReader(data)), limit); !slices.Equal(whole, slowly) {
				t.Fatalf("at once: %q\nbyte by byte: %q", whole, slowly)
			}
		}
		pieces, _ := split(bytes.NewReader(data), len(data))
		rest := string(data)
		for _, piece := range pieces {
			_, text, _ := strings.Cut(piece, " ")
			var found bool
			if rest, found = strings.CutPrefix(strings.TrimLeft(rest, " \t\r\n"), text); !found {
				t.Fatalf("%q is not next in %q", text, rest)
			}
		}
		if strings.Trim(rest, " \t\r\n") != "" {
			t.Fatalf("%q was dropped", rest)
		}
		if v, _ := Canonical(data); v.IsObject() && v.Get("line") == nil && len(pieces) != 1 {
			t.Fatalf("one object became %q", pieces)
		}
	})
}
