package sqlscan

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// These bound the memory that one text can take and the cost of comparing names.
const (
	maxTokens    = 1 << 18
	maxNameBytes = 512
)

type kind uint8

const (
	endOfText kind = iota
	halted         // stands in for every token after a syntax error
	word
	quotedName
	literal
	number
	parameter
	template // {name}, {{ name }}, ${name}: could stand for anything
	operator
	punctuation
	junk
)

type token struct {
	key        string // a known word in lower case, or the text of an operator or punctuation
	start, end int
	partner    int32 // for "(", the index of its ")" or of the end of the text
	class      class
	kind       kind
}

// lexer splits a text into tokens. Where dialects disagree on how far a literal
// or comment reaches and the dialect is unknown, it gives up on the rest.
type lexer struct {
	text    string
	dialect dialect
	tokens  []token
	opens   []int32
	textEnd int // where the SQL ends, before any truncation marker

	cut, unreadable bool
	abandoned       bool // the tokens stop before the text does
}

var wordByte = func() (table [256]bool) {
	for c := range utf8.RuneSelf {
		table[c] = isLetter(byte(c)) || isDigit(byte(c)) || c == '$'
	}
	return table
}()

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' }
func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isSpace(c byte) bool  { return c == ' ' || c >= '\t' && c <= '\r' }

func (l *lexer) byteAt(i int) byte {
	if uint(i) < uint(len(l.text)) {
		return l.text[i]
	}
	return 0
}

func (l *lexer) emit(k kind, start, end int) int {
	if end-start > maxNameBytes && (k == word || k == quotedName || k == parameter) {
		return l.abandon()
	}
	l.tokens = append(l.tokens, token{kind: k, start: start, end: end})
	return end
}

func (l *lexer) emitSymbol(k kind, start, end int) int {
	l.tokens = append(l.tokens, token{kind: k, start: start, end: end, key: l.text[start:end]})
	return end
}

func (l *lexer) previous() *token {
	if len(l.tokens) == 0 {
		return &haltToken
	}
	return &l.tokens[len(l.tokens)-1]
}

func (l *lexer) abandon() int {
	l.unreadable, l.abandoned = true, true
	return len(l.text)
}

func (l *lexer) stopShort() int {
	l.cut = true
	return len(l.text)
}

func (l *lexer) tokenize() {
	l.textEnd = len(l.text)
	for i := 0; i < len(l.text); {
		switch c := l.text[i]; {
		case isSpace(c):
			i++
		case len(l.tokens) >= maxTokens:
			i = l.abandon()
		default:
			i = l.token(i)
		}
	}
	for _, open := range l.opens {
		l.tokens[open].partner = int32(len(l.tokens))
		l.cut = l.cut || !l.abandoned
	}
	l.emit(endOfText, len(l.text), len(l.text))
}

// wordEnd returns the end of the run of word characters at i.
func (l *lexer) wordEnd(i int) int {
	for i < len(l.text) {
		if wordByte[l.text[i]] {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(l.text[i:])
		if r < utf8.RuneSelf || !unicode.In(r, unicode.L, unicode.M, unicode.Nd) {
			break
		}
		i += size
	}
	return i
}

func (l *lexer) word(start int) int {
	text, i, h := l.text, start, uint32(0)
	for ; i < len(text) && wordByte[text[i]]; i++ {
		h = mix(h, text[i])
	}
	next := l.byteAt(i)
	if next >= utf8.RuneSelf || i-start > maxNameBytes {
		if end := l.wordEnd(i); end > i || i-start > maxNameBytes {
			return l.emit(word, start, end)
		}
	}
	e := lookup(text[start:i], h)
	if next == '\'' || next == '"' || next == '&' {
		if end, ok := l.prefixedLiteral(start, i); ok {
			return end
		}
		if next == '\'' && e.class&(reserved|grammar|commonType) == 0 {
			l.emit(junk, start, i) // an apostrophe: quoting is out of step from here on
			return l.abandon()
		}
	}
	l.tokens = append(l.tokens, token{kind: word, start: start, end: i, key: e.word, class: e.class})
	return i
}

func (l *lexer) nonASCII(i int) int {
	if end := l.wordEnd(i); end > i {
		return l.emit(word, i, end)
	}
	r, size := utf8.DecodeRuneInString(l.text[i:])
	switch {
	case unicode.IsSpace(r) || r == '\ufeff':
		return i + size
	case r == '…':
		return l.ellipsis(i, i+size)
	case !utf8.FullRuneInString(l.text[i:]) || r == utf8.RuneError && i+size == len(l.text):
		l.textEnd = i // truncated inside a character
		return l.stopShort()
	}
	l.emit(junk, i, i+size) // perhaps a typographic quote, with data after it
	return l.abandon()
}

func (l *lexer) number(start int) int {
	i := start
	for isDigit(l.byteAt(i)) {
		i++
	}
	if l.byteAt(i) == '.' && l.byteAt(i+1) != '.' && !isLetter(l.byteAt(i+1)) {
		for i++; isDigit(l.byteAt(i)); {
			i++
		}
	}
	end := l.wordEnd(i)
	switch suffix := l.text[i:end]; {
	case suffix == "":
	case suffix[0]|0x20 == 'e' && strings.Trim(suffix[1:], "0123456789") == "":
	case l.text[start:i] == "0" && (suffix[0]|0x20 == 'x' || suffix[0]|0x20 == 'b'):
	case strings.Trim(suffix, "0123456789_") == "":
	default:
		return l.emit(word, start, end) // MySQL's 2024_orders
	}
	return l.emit(number, start, end)
}

func (l *lexer) symbol(i int) int {
	c, next := l.text[i], l.byteAt(i+1)
	switch c {
	case '(':
		l.opens = append(l.opens, int32(len(l.tokens)))
		return l.emitSymbol(punctuation, i, i+1)
	case ')':
		if n := len(l.opens) - 1; n >= 0 {
			l.tokens[l.opens[n]].partner = int32(len(l.tokens))
			l.opens = l.opens[:n]
		}
		return l.emitSymbol(punctuation, i, i+1)
	case ',', ';', ']':
		return l.emitSymbol(punctuation, i, i+1)
	case '.':
		if next == '.' && l.byteAt(i+2) == '.' {
			return l.ellipsis(i, i+3)
		}
		if isDigit(next) && !wordByte[l.byteAt(i-1)] {
			return l.number(i)
		}
		return l.emitSymbol(punctuation, i, i+1)
	case ':':
		if next == ':' || next == '=' {
			return l.emitSymbol(punctuation, i, i+2)
		}
		return l.emitSymbol(punctuation, i, i+1)
	case '\'':
		return l.stringLiteral(i, i, l.dialect.in(mysql|snowflake|bigquery|spark))
	case '"':
		if l.dialect.in(mysql | bigquery | spark) {
			return l.stringLiteral(i, i, true)
		}
		return l.quotedName(i, '"')
	case '`':
		return l.quotedName(i, '`')
	case '[':
		if l.bracketQuotes(i) {
			return l.quotedName(i, ']')
		}
		return l.emitSymbol(punctuation, i, i+1)
	case '{':
		return l.braces(i, i)
	case '$':
		return l.dollar(i)
	case '#':
		return l.hash(i)
	case '@':
		name := i + 1
		if next == '@' {
			if l.dialect == postgres || wordByte[l.byteAt(i-1)] {
				return l.emitSymbol(operator, i, i+2)
			}
			name++
		}
		if end := l.wordEnd(name); end > name {
			return l.emit(parameter, i, end)
		}
	case '?':
		if isDigit(next) {
			return l.emit(parameter, i, l.wordEnd(i+1))
		}
		return l.emitSymbol(operator, i, i+1)
	case '-':
		if next == '-' {
			// MySQL reads --x as two minus signs.
			l.unreadable = l.unreadable || l.dialect == mysql && l.byteAt(i+2) > ' '
			return l.lineEnd(i)
		}
	case '/':
		if next == '*' {
			return l.blockComment(i)
		}
		if next == '/' && l.dialect.in(snowflake|unknown) {
			return l.dialectComment(i)
		}
	case '*', '%', '+':
		return l.emitSymbol(operator, i, i+1)
	case '<', '>', '=', '!', '~', '^', '&', '|':
	default:
		l.emit(junk, i, i+1)
		return l.abandon()
	}
	return l.operator(i)
}

func (l *lexer) operator(start int) int {
	i := start + 1
	for strings.IndexByte("<>=~^&|", l.byteAt(i)) >= 0 {
		i++
	}
	return l.emitSymbol(operator, start, i)
}

// ellipsis reads a truncation marker, such as "..." or "... [truncated]", or an
// omission in the middle of the text.
func (l *lexer) ellipsis(start, end int) int {
	rest := strings.TrimLeft(l.text[end:], ". \t\r\n")
	if rest == "" || len(rest) < 64 && strings.IndexByte("[(<", rest[0]) >= 0 {
		l.textEnd = start
		return l.stopShort()
	}
	l.unreadable = true
	return l.emit(template, start, len(l.text)-len(rest))
}

func (l *lexer) braces(start, open int) int {
	depth := 0
	for i := open; i < len(l.text); i++ {
		switch l.text[i] {
		case '{':
			depth++
		case '}':
			depth--
			if depth > 0 {
				continue
			}
			inside := l.text[open:i]
			if strings.Count(inside, "'")%2 != 0 || strings.Count(inside, `"`)%2 != 0 {
				return l.abandon()
			}
			l.unreadable = true
			if before := l.previous(); before.kind == word && before.end == start {
				start = before.start // orders_{year} is not the table orders_
				l.tokens = l.tokens[:len(l.tokens)-1]
			}
			return l.emit(template, start, l.wordEnd(i+1))
		}
	}
	return l.stopShort()
}
