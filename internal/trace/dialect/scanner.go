package dialect

import "strings"

// A scanner walks JSON and Python's repr alike in one pass, cut short or not.
// It takes Class(name=value) for an object and a tuple for a list.
type scanner struct {
	s string
	i int
}

// peek returns the next byte that is no space or comma, or zero at the end.
func (c *scanner) peek() byte {
	for ; c.i < len(c.s); c.i++ {
		if b := c.s[c.i]; b > ' ' && b != ',' {
			return b
		}
	}
	return 0
}

func isQuote(b byte) bool { return b == '"' || b == '\'' }

func isCloser(b byte) bool { return b == '}' || b == ']' || b == ')' }

// enter steps into an object or a list, and reports which is next, if either.
func (c *scanner) enter() (object, list bool) {
	switch b := c.peek(); {
	case b == '{':
		c.i++
		return true, false
	case b == '[' || b == '(':
		c.i++
		return false, true
	case b >= 'A' && b <= 'Z':
		from := c.i
		c.skipWord()
		if c.i < len(c.s) && c.s[c.i] == '(' {
			c.i++
			return true, false
		}
		c.i = from
	}
	return false, false
}

// more reports whether the object or list goes on, and otherwise steps out of it.
func (c *scanner) more() bool {
	b := c.peek()
	if isCloser(b) {
		c.i++
		return false
	}
	return b != 0
}

// key reads the name of a member, once more has found one.
func (c *scanner) key() string {
	// Nearly every name is short, in double quotes, and has its colon right after it.
	if rest := c.s[c.i:]; rest[0] == '"' {
		for end := 1; end+1 < len(rest) && rest[end] != '\\'; end++ {
			if rest[end] != '"' {
				continue
			}
			if rest[end+1] != ':' {
				break
			}
			c.i += end + 2
			return rest[1:end]
		}
	}
	name := c.raw()
	if len(name) >= 2 && isQuote(name[0]) {
		name = name[1 : len(name)-1]
	}
	if b := c.peek(); b == ':' || b == '=' {
		c.i++
	}
	return name
}

// raw steps over a value and returns it as it is written.
func (c *scanner) raw() string {
	b := c.peek()
	from := c.i
	switch {
	case b == 0 || isCloser(b):
	case isQuote(b):
		c.skipString()
	case b == '{' || b == '[' || b == '(':
		c.skipBrackets()
	case b == '<': // <Role.USER: 'user'>
		c.i += max(1, strings.IndexByte(c.s[c.i:], '>')+1)
	default:
		c.i++
		c.skipWord()
		if c.i < len(c.s) && c.s[c.i] == '(' {
			c.skipBrackets()
		}
	}
	return c.s[from:c.i]
}

var endsWord = [256]bool{',': true, ':': true, '=': true, '(': true, ')': true, '{': true, '}': true, '[': true, ']': true, '"': true, '\'': true}

func (c *scanner) skipWord() {
	for c.i < len(c.s) && c.s[c.i] > ' ' && !endsWord[c.s[c.i]] {
		c.i++
	}
}

func (c *scanner) skipString() (closed bool) {
	quote := c.s[c.i]
	for c.i++; ; {
		n := strings.IndexByte(c.s[c.i:], quote)
		if n < 0 {
			c.i = len(c.s)
			return false
		}
		c.i += n + 1
		backslashes := 0
		for c.s[c.i-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return true
		}
	}
}

func (c *scanner) skipBrackets() {
	for depth := 0; c.i < len(c.s); {
		switch c.s[c.i] {
		case '"', '\'':
			c.skipString()
			continue
		case '{', '[', '(':
			depth++
		case '}', ']', ')':
			depth--
		}
		c.i++
		if depth == 0 {
			return
		}
	}
}

// unquote returns the text of a raw string, and nothing for any other value.
func unquote(raw string) string {
	if len(raw) < 2 || !isQuote(raw[0]) {
		return ""
	}
	text := strings.TrimSuffix(raw[1:], raw[:1])
	if strings.IndexByte(text, '\\') < 0 {
		return text
	}
	return unescape(text)
}

// scalar returns a raw string's text or a raw number's digits.
func scalar(raw string) string {
	if raw != "" && raw[0] >= '0' && raw[0] <= '9' {
		return raw
	}
	return unquote(raw)
}

// eachMember visits the members of a raw object.
func eachMember(raw string, visit func(name, raw string)) {
	c := scanner{s: raw}
	object, _ := c.enter()
	for object && c.more() {
		name := c.key()
		visit(name, c.raw())
	}
}

// eachElement visits the elements of a raw list, and reports whether it is one.
func eachElement(raw string, visit func(raw string)) bool {
	c := scanner{s: raw}
	_, list := c.enter()
	for list && c.more() {
		visit(c.raw())
	}
	return list
}
