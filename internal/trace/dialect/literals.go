package dialect

import (
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// maxLayers bounds how often a string may hold further encoded strings.
const maxLayers = 6

// A Literal is one string among a tool's arguments or results.
type Literal struct {
	Text  string
	IsKey bool
	// Cut is set if the string lacks its closing quote. Bare is set if it had no
	// quotes, so that a cut would not show.
	Cut, Bare bool
}

// EachLiteral visits the strings in a value. It reads JSON and Python's repr
// alike, cut short or not, and looks inside strings that hold more of either.
func EachLiteral(value otlpwire.Value, visit func(Literal)) {
	switch value.Type {
	case otlpwire.String:
		EachLiteralIn(value.Text(), visit)
	case otlpwire.Array:
		for element := range value.Elements() {
			EachLiteral(element, visit)
		}
	case otlpwire.Map:
		for _, member := range value.Members() {
			visit(Literal{Text: member.Key, IsKey: true})
			EachLiteral(member.Value, visit)
		}
	}
}

// EachLiteralIn is [EachLiteral] for a string.
func EachLiteralIn(text string, visit func(Literal)) {
	unwrap(Literal{Text: text, Bare: true}, maxLayers, visit)
}

func unwrap(outer Literal, layers int, visit func(Literal)) {
	s := outer.Text
	if layers == 0 || !looksLikeJSON(s) && !strings.HasPrefix(s, `"`) && !strings.HasPrefix(s, "('") && !strings.HasPrefix(s, `("`) {
		visit(outer)
		return
	}
	if s[0] == '"' {
		if _, end := closingQuote(s, 0); end < len(s)-1 {
			visit(outer) // prose that starts with a quotation
			return
		}
	}
	for i := 0; i < len(s); i++ {
		if s[i] != '"' && s[i] != '\'' {
			continue
		}
		escaped, end := closingQuote(s, i)
		inner := Literal{Text: s[i+1 : end], Cut: end == len(s)}
		if escaped {
			inner.Text = unescape(inner.Text)
		}
		inner.IsKey = !inner.Cut && strings.HasPrefix(strings.TrimLeft(s[end+1:], " "), ":")
		unwrap(inner, layers-1, visit)
		i = end
	}
}

// closingQuote finds the end of the string that opens at s[open], or len(s).
func closingQuote(s string, open int) (escaped bool, end int) {
	c := scanner{s: s, i: open}
	end = len(s)
	if c.skipString() {
		end = c.i - 1
	}
	return strings.IndexByte(s[open:end], '\\') >= 0, end
}

// unescape resolves the escapes of JSON and of Python.
func unescape(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	for {
		before, rest, found := strings.Cut(s, `\`)
		out.WriteString(before)
		if !found || rest == "" {
			return out.String()
		}
		s = rest[1:]
		if i := strings.IndexByte("ntrbf", rest[0]); i >= 0 {
			out.WriteByte("\n\t\r\b\f"[i])
		} else if r, width := codePoint(rest); width > 0 {
			s = rest[width:]
			if low, width := codePoint(after(s, `\`)); width > 0 && utf16.IsSurrogate(r) {
				r = utf16.DecodeRune(r, low)
				s = s[1+width:]
			}
			out.WriteRune(r)
		} else {
			out.WriteByte(rest[0])
		}
	}
}

// codePoint reads a numeric escape that follows a backslash.
func codePoint(s string) (r rune, width int) {
	if s == "" {
		return 0, 0
	}
	switch s[0] {
	case 'x':
		width = 3
	case 'u':
		width = 5
	case 'U':
		width = 9
	}
	if width == 0 || len(s) < width {
		return 0, 0
	}
	n, err := strconv.ParseUint(s[1:width], 16, 31)
	if err != nil {
		return 0, 0
	}
	return rune(n), width
}
