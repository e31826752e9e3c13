package sqlscan

import (
	"strings"
	"unicode/utf8"
)

// A TokenKind says what a [Token] is.
type TokenKind uint8

// The kinds of token.
const (
	// Symbol is an operator, punctuation or a parameter.
	Symbol TokenKind = iota
	Word
	QuotedName
	Literal
	Number
	// Command is a line for the client, which starts with a backslash.
	Command
	// Doubt stands where the text could mean anything: a template, quoting that
	// systems read differently, or the point at which reading had to stop.
	Doubt
)

// A Token is a piece of SQL. The Text of a quoted name is without its quotes.
type Token struct {
	Kind       TokenKind
	Text       string
	Start, End int
}

// Tokens splits a script as the given system would, and leaves out comments.
func Tokens(text, system string) (tokens []Token) {
	l := lexer{text: text, dialect: dialectOf(system)}
	for i := 0; i < len(text); {
		start, known := i, len(l.tokens)
		switch c := text[i]; {
		case isSpace(c):
			i++
		case c == '\\':
			i = l.lineEnd(i)
			tokens = append(tokens, Token{Command, strings.TrimSpace(text[start:i]), start, i})
		default:
			i = l.token(i)
		}
		for j := known; j < len(l.tokens); j++ {
			tokens = append(tokens, l.exported(&l.tokens[j]))
		}
		if l.unreadable || l.cut {
			tokens = append(tokens, Token{Doubt, "", start, i})
			l.unreadable, l.cut = false, false
		}
		// Only the last token is looked at again, so a script can be of any length.
		l.tokens = append(l.tokens[:0], l.tokens[max(len(l.tokens)-1, 0):]...)
		l.opens = l.opens[:0]
	}
	return tokens
}

func (l *lexer) token(i int) int {
	switch c := l.text[i]; {
	case isLetter(c):
		return l.word(i)
	case isDigit(c):
		return l.number(i)
	case c >= utf8.RuneSelf:
		return l.nonASCII(i)
	}
	return l.symbol(i)
}

var tokenKinds = [junk + 1]TokenKind{word: Word, quotedName: QuotedName, literal: Literal, number: Number}

func (l *lexer) exported(t *token) Token {
	kind := tokenKinds[t.kind]
	if (kind == QuotedName || kind == Literal) && l.foreignQuotes(l.text[t.start:t.end]) {
		kind = Doubt
	}
	return Token{kind, l.unquoted(t), t.start, t.end}
}

// foreignQuotes reports a quotation that the system does not have, and inside
// which it would therefore find statements.
func (l *lexer) foreignQuotes(quotation string) bool {
	switch prefix := strings.ToLower(quotation[:min(len(quotation), 2)]); {
	case prefix[0] == '$':
		return !l.dialect.in(postgres | snowflake | unknown)
	case prefix[0] == '`':
		return l.dialect.in(postgres|mssql|oracle|snowflake) || l.dialect == bigquery && strings.Contains(quotation, `\`)
	case prefix[0] == 'q' || prefix == "nq":
		return l.dialect != oracle
	case prefix[0] == 'e':
		return l.dialect.in(mssql|oracle|sqlite) && strings.Contains(quotation, `\`)
	}
	return false
}
