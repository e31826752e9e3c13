// Package markup keeps the names in a message from acting as markup.
package markup

import (
	"strings"
	"unicode"
)

// CodeSpan keeps a name from the catalog from acting as Markdown.
func CodeSpan(name string) string {
	const maxRunes = 512
	runes := []rune(name)
	return "`" + strings.Map(func(r rune) rune {
		if r == '`' || !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, string(runes[:min(len(runes), maxRunes)])) + "`"
}

// EscapeSlack keeps Slack from reading a link or a mention into a message's text.
func EscapeSlack(text string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
}
