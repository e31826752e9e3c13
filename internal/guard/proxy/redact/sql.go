package redact

import (
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
)

// Prose that is taken for SQL only loses its numbers and quotations, so this errs
// the other way from the scanner that reads tables' names out of traces.
var statement = lazy.Regexp(`(?is)\b(?:select\b.*?(?:\bfrom\b|')|insert\s+(?:into|overwrite)\b|update\s+\S+(?:\s+\S+){0,2}\s+set\b|delete\s+from\b|merge\s+into\b` +
	`|with\s+\S+\s+as\s*\(|(?:create|alter)\s+(?:\w+\s+){0,3}(?:table|view)\b|(?:call|exec|execute)\s+[\w.]+\s*[('@]|values\s*\(|case\s+when\b` +
	`|where\s+\S+\s*(?:[=<>!]|i?like\b|in\s*\(|between\b))`)

var verbs = []string{"select", "insert", "update", "delete", "merge", "with", "create", "alter", "call", "exec", "values", "case", "where"}

// sqlStart returns where SQL starts in a text, or -1.
func sqlStart(text string) int {
	lower := strings.ToLower(text)
	for _, verb := range verbs {
		if !strings.Contains(lower, verb) {
			continue
		}
		at := statement.FindStringIndex(text)
		if at == nil {
			break
		}
		if lead := strings.TrimSpace(text); strings.HasPrefix(lead, "--") || strings.HasPrefix(lead, "/*") {
			return 0
		}
		return at[0]
	}
	return -1
}

var dollarQuote = lazy.Regexp(`^\$(?:[A-Za-z_]\w*)?\$`)

func isWordByte(c byte) bool {
	return c == '_' || c >= 0x80 || c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9'
}

// sql removes literals and comments. Where dialects disagree on the end of one,
// all the rest goes. If strict, so does whatever some dialect takes for one.
func (s *scrubber) sql(text string, strict bool) string {
	var out strings.Builder
	// previous is the last word or sign, and inList is set within IN ( or VALUES (.
	previous, inList := "", false
	for len(text) > 0 {
		n, open, shut := 1, "", ""
		switch c := text[0]; {
		case strings.HasPrefix(text, Mask):
			n = len(Mask)
		case strings.HasPrefix(text, "--"), strings.HasPrefix(text, "//") && previous != ":", strings.HasPrefix(text, "# "):
			n = through(text, 2, "\n")
			open = text[:2]
			if text[n-1] == '\n' {
				shut = "\n"
			}
		case strict && strings.HasPrefix(text, "{#"):
			n, open, shut = through(text, 2, "#}"), "{#", "#}"
		case strict && c == '#':
			n, open = through(text, 1, "\n"), "#"
			if text[n-1] == '\n' {
				shut = "\n"
			}
		case strings.HasPrefix(text, "/*"):
			n = through(text, 2, "*/")
			open = "/*"
			shut = "*/"
			if strings.Contains(text[2:n], "/*") {
				n = len(text)
			}
		case c == '$' && dollarQuote.MatchString(text):
			tag := dollarQuote.FindString(text)
			n = through(text, len(tag), tag)
			open = "'"
			shut = "'"
		case c == '\'':
			n = quoted(text)
			open = "'"
			shut = "'"
			if previous == "q" || previous == "nq" {
				n = len(text)
			}
		case c == '"' || c == '`':
			// MySQL and BigQuery write strings so, and the others names.
			n = quoted(text)
			isValue := inList || strings.Contains(" = < > like ilike then else between ", " "+previous+" ") && !strings.HasPrefix(text[n:], ".")
			if c == '"' && isValue || strict && !s.isQuotedName(text[:n], previous, text[n:]) || strings.ContainsAny(text[:n], `'\`) || n == len(text) && text[n-1] != c {
				open, shut = text[:1], text[:1]
			}
		case isWordByte(c):
			for n < len(text) && (isWordByte(text[n]) || c <= '9' && text[n] == '.') {
				n++
			}
			if c <= '9' && previous != "limit" && previous != "offset" && previous != "by" && previous != "$" && strings.Trim(text[:n], "0.") != "" {
				s.count++
				out.WriteByte('0')
				previous, text = "0", text[n:]
				continue
			}
		}
		token := text[:n]
		inside := strings.TrimSuffix(strings.TrimPrefix(token, open), shut)
		if open != "" {
			token = open + s.hide(inside) + shut
		}
		out.WriteString(token)
		text = text[n:]
		if strings.TrimSpace(token) != "" {
			previous = strings.ToLower(token)
			inList = previous == "in" || previous == "values" || inList && previous != "select" && previous != "and" && previous != "or" && previous != "by" && previous != ";"
		}
	}
	return out.String()
}

// isQuotedName reports whether a quotation is known to be a column, or stands where only a name can.
func (s *scrubber) isQuotedName(quotation, previous, rest string) bool {
	return s.columns[strings.ToLower(strings.Trim(quotation, "\"`"))] || strings.HasPrefix(rest, ".") ||
		slices.Contains([]string{".", "from", "join", "into", "update", "table", "view"}, previous)
}

// through returns the length of text up to and with the first marker after from.
func through(text string, from int, marker string) int {
	if at := strings.Index(text[from:], marker); at >= 0 {
		return from + at + len(marker)
	}
	return len(text)
}

// quoted returns the length of the quotation that text starts with.
func quoted(text string) int {
	quote := text[:1]
	if len(text) > 3 && text[1:3] == quote+quote && text[3] != text[0] {
		return len(text) // three quotes open a string in BigQuery
	}
	for n := 1; ; n++ {
		n = through(text, n, quote)
		if n < len(text) && text[n-2] == '\\' {
			return len(text)
		}
		if !strings.HasPrefix(text[n:], quote) {
			return n
		}
	}
}
