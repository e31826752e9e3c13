package sqlscan

import "strings"

// closingQuote returns the position after the quote that ends what starts at i,
// or -1. A doubled quote stands for itself.
func (l *lexer) closingQuote(i int, quote byte, backslashes bool) int {
	for ; i < len(l.text); i++ {
		switch c := l.text[i]; {
		case c == '\\' && backslashes:
			i++
		case c != quote:
		case l.byteAt(i+1) == quote:
			i++
		default:
			return i + 1
		}
	}
	return -1
}

// after returns the position after the first marker from i on, or -1.
func (l *lexer) after(i int, marker string) int {
	if n := strings.Index(l.text[i:], marker); n >= 0 {
		return i + n + len(marker)
	}
	return -1
}

// tripled reports whether three quotes open a BigQuery literal at open, and where
// that ends.
func (l *lexer) tripled(open int) (end int, ok bool) {
	quote := l.text[open]
	if l.byteAt(open+1) != quote || l.byteAt(open+2) != quote {
		return 0, false
	}
	for i := open + 3; i < len(l.text); i++ {
		if l.text[i] == '\\' {
			i++
		} else if strings.HasPrefix(l.text[i:], l.text[open:open+3]) {
			return i + 3, true
		}
	}
	return -1, true
}

// disputed reports whether some dialect would end the quotation at open
// elsewhere than standard SQL does.
func (l *lexer) disputed(open, end int) bool {
	if l.dialect != unknown || end < 0 {
		return false
	}
	switch quotation := l.text[open:end]; {
	case quotation == `'\'` && l.previous().key == "escape":
		return false
	case strings.Contains(quotation, `\`) && l.closingQuote(open+1, l.text[open], true) != end:
		return true
	}
	tripleEnd, ok := l.tripled(open)
	return ok && tripleEnd != end
}

func (l *lexer) stringLiteral(start, open int, backslashes bool) int {
	if l.dialect == bigquery {
		if end, ok := l.tripled(open); ok {
			return l.endLiteral(start, end)
		}
	}
	end := l.closingQuote(open+1, l.text[open], backslashes)
	if !backslashes && l.disputed(open, end) {
		l.emit(literal, start, end)
		return l.abandon()
	}
	return l.endLiteral(start, end)
}

func (l *lexer) endLiteral(start, end int) int {
	if end < 0 {
		l.emit(literal, start, len(l.text))
		return l.stopShort()
	}
	l.emit(literal, start, end)
	if l.wordEnd(end) > end {
		return l.abandon() // 'O'Brien': what follows is still the author's literal
	}
	return end
}

// prefixedLiteral reads E'..', N'..', q'[..]' and the like, if the word from
// start to open is such a prefix.
func (l *lexer) prefixedLiteral(start, open int) (end int, ok bool) {
	quote := l.text[open]
	prefix := strings.ToLower(l.text[start:open])
	switch {
	case quote == '&':
		if prefix != "u" || l.byteAt(open+1) != '\'' && l.byteAt(open+1) != '"' {
			return 0, false
		}
		if l.text[open+1] == '"' {
			return l.abandon(), true
		}
		return l.stringLiteral(start, open+1, false), true
	case prefix == "r" || prefix == "b" || prefix == "rb" || prefix == "br":
	case quote == '"':
		return 0, false
	case prefix == "e":
		return l.stringLiteral(start, open, true), true
	case (prefix == "q" || prefix == "nq") && open+1 < len(l.text):
		closer := l.text[open+1 : open+2]
		if i := strings.Index("[({<", closer); i >= 0 {
			closer = "])}>"[i : i+1]
		}
		return l.endLiteral(start, l.after(open+2, closer+"'")), true
	case prefix != "n" && prefix != "x" && prefix[0] != '_':
		return 0, false
	}
	return l.stringLiteral(start, open, l.dialect.in(mysql|snowflake|bigquery|spark)), true
}

func (l *lexer) quotedName(open int, closer byte) int {
	end := l.closingQuote(open+1, closer, false)
	switch {
	case end < 0:
		return l.stopShort()
	case closer == '"' && l.disputed(open, end):
		return l.abandon()
	case end == open+2:
		return l.emit(literal, open, end)
	}
	return l.emit(quotedName, open, end)
}

// bracketQuotes tells [a name] from a subscript or an array.
func (l *lexer) bracketQuotes(open int) bool {
	if l.dialect != unknown {
		return l.dialect.in(mssql | sqlite)
	}
	before := l.previous()
	if before.key == "array" || before.end == open && before.key != "." && before.key != "," &&
		before.key != "(" && before.kind != operator && before.class&reserved == 0 {
		return false
	}
	for i := open + 1; ; i++ {
		end := l.wordEnd(i)
		if i == open+1 && (end == i || isDigit(l.text[i])) {
			return false
		}
		i = end
		if l.byteAt(i) != ' ' && l.byteAt(i) != '-' {
			return l.byteAt(i) == ']' || i == len(l.text)
		}
	}
}

func (l *lexer) dollar(start int) int {
	if l.byteAt(start+1) == '{' {
		return l.braces(start, start+1)
	}
	end := l.wordEnd(start + 1)
	tag := strings.IndexByte(l.text[start+1:end], '$')
	if tag < 0 || isDigit(l.text[start+1]) {
		return l.emit(parameter, start, end)
	}
	body := start + tag + 2
	return l.endLiteral(start, l.after(body, l.text[start:body]))
}

// hash reads a "#": a comment, an operator or the start of a temporary table.
func (l *lexer) hash(start int) int {
	if l.dialect.in(mysql | bigquery) {
		return l.lineEnd(start)
	}
	if l.byteAt(start+1) == '{' && l.previous().kind == operator {
		return l.braces(start, start+1)
	}
	if l.dialect == postgres {
		return l.operator(start)
	}
	name := start + 1
	if l.byteAt(name) == '#' {
		name++
	}
	if isLetter(l.byteAt(name)) {
		switch key := l.previous().key; {
		case l.dialect == mssql, key == "from", key == "join", key == "into", key == "table", key == "update":
			return l.emit(word, start, l.wordEnd(name))
		}
	}
	if l.byteAt(start+1) == '>' && l.previous().isName() && strings.HasPrefix(strings.TrimLeft(l.text[start+2:], "> "), "'{") {
		return l.operator(start)
	}
	return l.dialectComment(start)
}

// dialectComment skips a line that is a comment in some dialects only.
func (l *lexer) dialectComment(start int) int {
	end := l.lineEnd(start)
	if len(l.tokens) == 0 || l.dialect == snowflake {
		return end
	}
	if line := l.text[start:end]; strings.ContainsAny(line, "'\"$") || strings.Contains(line, "/*") {
		return l.abandon()
	}
	l.unreadable = true
	return end
}

func (l *lexer) lineEnd(i int) int {
	end := l.after(i, "\n")
	if end < 0 {
		end = len(l.text)
	}
	// Systems differ on whether a lone carriage return ends the line.
	l.unreadable = l.unreadable || strings.Contains(strings.TrimRight(l.text[i:end], "\r\n"), "\r")
	return end
}

func (l *lexer) blockComment(start int) int {
	if l.dialect.in(mysql|unknown) && (l.byteAt(start+2) == '!' || strings.HasPrefix(l.text[start+2:], "M!")) {
		l.unreadable = true // MySQL runs these
	}
	depth := 1
	for i := start + 2; i+1 < len(l.text); i++ {
		switch l.text[i : i+2] {
		case "*/":
			depth--
			if depth == 0 {
				return i + 2
			}
			i++
		case "/*":
			if l.dialect == unknown {
				return l.abandon()
			}
			if l.dialect.in(postgres | mssql | spark) {
				depth++
				i++
			}
		}
	}
	return l.stopShort()
}

// unquoted returns the name that a word or a quoted name spells.
func (l *lexer) unquoted(t *token) string {
	if t == &excludedToken {
		return t.key
	}
	if t.kind != quotedName {
		return l.text[t.start:t.end]
	}
	name, closer := l.text[t.start+1:t.end-1], l.text[t.end-1:t.end]
	if strings.Contains(name, closer) {
		return strings.ReplaceAll(name, closer+closer, closer)
	}
	return name
}

func (l *lexer) doubleQuoted(t *token) bool { return t.kind == quotedName && l.text[t.start] == '"' }
