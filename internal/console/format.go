package console

import (
	"bytes"
	"fmt"
	"html/template"
	"unicode"
	"unicode/utf8"
)

func functions() template.FuncMap {
	return template.FuncMap{"static": staticURL}
}

// hidden reports whether a character could reorder or conceal the text around it.
// Joiners are part of Persian and of emoji.
func hidden(r rune) bool {
	return r != '\n' && r != '\t' && !unicode.Is(unicode.Join_Control, r) && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// visible spells out such characters in a whole page, so that no template can
// forget to. The escapes mean nothing to HTML, wherever they land.
func visible(html []byte) []byte {
	if !bytes.ContainsFunc(html, hidden) && utf8.Valid(html) {
		return html
	}
	out := make([]byte, 0, len(html)+256)
	for _, r := range string(html) {
		if hidden(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}
