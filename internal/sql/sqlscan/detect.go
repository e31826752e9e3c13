package sqlscan

import (
	"math/bits"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Detect is [Scan] for a string that may be anything; ok is false when it is not
// SQL. Many English phrases are valid SQL, so a statement must also show things
// that prose does not. When in doubt Detect says no, gives no name and sets
// [Query.MaybeSQL]: a word of prose taken for a table is a leak.
func Detect(text string, opts Options) (q Query, ok bool) {
	whole := text
	text, fenced := unfence(text)
	if !opensStatement(text) {
		return Query{MaybeSQL: fenced || quotesQuery(whole)}, false
	}
	p := newParser(text, opts)
	defer p.release()
	p.detecting = true
	maybe := false
	for p.nextStatement() {
		start, mentions, refs, functions, writes, session := p.pos, len(p.mentions), len(p.refs), len(p.functions), p.writes, p.session
		p.seen = 0
		if fenced {
			p.seen = sqlFence
		}
		p.wholeStatement()
		seen := p.weighTokens(start)
		named := len(p.mentions) > mentions || len(p.functions) > functions
		maybe = maybe || seen.possible(named || p.session != session)
		switch {
		case seen.convincing():
			ok = true
		case !ok && seen&(semicolon|capitalVerb|capitalKeywords) == 0:
			return Query{MaybeSQL: maybe || quotesQuery(whole)}, false
		case !named && !p.writes: // BEGIN, SET
		case ok && seen&(doubtful|proseWord|prosePhrase|syntaxError|person|bareFrom) == 0: // plain, and in good company
		default:
			for i := mentions; i < len(p.mentions); i++ {
				p.mentions[i].dropped = true
			}
			p.refs, p.functions, p.writes, p.unreadable = p.refs[:refs], p.functions[:functions], writes, true
		}
	}
	if !ok {
		return Query{MaybeSQL: maybe || quotesQuery(whole)}, false
	}
	return p.finish(), true
}

// quotesQuery reports whether a query may stand inside other text, such as a program.
func quotesQuery(text string) bool {
	if _, rest, found := strings.Cut(text, "SELECT"); found && strings.Contains(rest, "FROM") {
		return true
	}
	_, rest, _ := strings.Cut(text, "select ")
	before, after, found := strings.Cut(rest, "from ")
	return found && (strings.ContainsAny(before, "*_(") || strings.Contains(after, "where "))
}

// unfence returns the inside of a Markdown code block that makes up the text, and
// whether its label says SQL.
func unfence(text string) (inside string, labelled bool) {
	i := 0
	for i < len(text) && isSpace(text[i]) {
		i++
	}
	rest, ok := strings.CutPrefix(text[i:], "```")
	if !ok {
		return text, false
	}
	if end := strings.IndexAny(rest, " \r\n"); end >= 0 && !opensStatement(rest[:end]) {
		label := strings.ToLower(rest[:end])
		labelled = strings.Contains(label, "sql") || dialectOf(label) != unknown
		if !labelled && label != "" {
			return "", false
		}
		rest = rest[end:]
	}
	inside, after, closed := strings.Cut(rest, "```")
	switch {
	case strings.Contains(after, "```"):
		return inside + "\n;{}", labelled // reads as a template: there is more than this block
	case closed:
		return inside + "\n", labelled // its last name is whole
	}
	return inside, labelled
}

// opensStatement reports whether the first word, after any comments, can start a
// statement.
func opensStatement(text string) bool {
	for text != "" && !isLetter(text[0]) {
		var closed bool
		switch c := text[0]; {
		case isSpace(c) || c == '(' || c == ';':
			text, closed = text[1:], true
		case c == '#' || strings.HasPrefix(text, "--") || strings.HasPrefix(text, "//"):
			_, text, closed = strings.Cut(text, "\n")
		case strings.HasPrefix(text, "/*"):
			_, text, closed = strings.Cut(text[2:], "*/")
		default:
			text, closed = strings.CutPrefix(text, "\ufeff")
		}
		if !closed {
			return false
		}
	}
	const longestOpener = len("deallocate")
	i, h := 0, uint32(0)
	for ; i < len(text) && i <= longestOpener && wordByte[text[i]]; i++ {
		h = mix(h, text[i])
	}
	first := lookup(text[:i], h)
	return first.class&opener != 0 || first.word == "from"
}

// evidence is the set of signs for and against a statement being SQL.
type evidence uint32

const (
	sqlFence evidence = 1 << iota
	capitalKeywords
	star
	comparison
	builtinCall
	clause      // GROUP BY, USING (, VALUES (, IS NULL, IF EXISTS
	letterTable // "from t": no word of prose, and nothing to leak

	capitalVerb
	otherCall
	nesting
	ordering // ORDER BY, IN (
	snakeCase
	dotted
	quoting
	semicolon
	columnWord
	pluralTable
	tableWord
	limit

	sentenceCase
	properNoun
	wordyAlias
	terse // little more than a verb and a name

	bareFrom // FROM and tables, and no more
	twoWords // a table that is spelled like a first and a last name
	person   // a table that starts with a given name

	proseWord
	prosePhrase // settles the matter
	syntaxError
	unfinished
	skipped // words were passed over unread

	strong = sqlFence | capitalKeywords | star | comparison | builtinCall | clause | letterTable
	weak   = capitalVerb | otherCall | nesting | ordering | snakeCase | dotted | quoting | semicolon |
		columnWord | pluralTable | tableWord | limit
	doubtful = sentenceCase | properNoun | wordyAlias | terse
)

func (e evidence) count(set evidence) int { return bits.OnesCount32(uint32(e & set)) }

// convincing asks for one strong sign or two weak ones, and for more with each
// thing that speaks against SQL.
func (e evidence) convincing() bool {
	if e&(sqlFence|star|comparison|builtinCall) != 0 {
		e &^= sentenceCase | properNoun
	}
	if e&(capitalVerb|capitalKeywords) != 0 {
		e &^= terse
	}
	if e&twoWords != 0 {
		e &^= dotted | pluralTable
	}
	if e&sqlFence == 0 && (e&person != 0 || e&bareFrom != 0 && e&(tableWord|snakeCase) == 0) {
		return false
	}
	if e&bareFrom != 0 && e&capitalVerb == 0 && e&strong == 0 {
		e |= terse
	}
	score := 2*e.count(strong) + e.count(weak)
	against := e.count(doubtful|unfinished) + 2*e.count(proseWord) + 2*e.count(syntaxError)
	if e&strong == 0 && e&(proseWord|syntaxError) != 0 {
		return false
	}
	return e&(prosePhrase|skipped) == 0 && score-against >= 2
}

// possible reports whether a statement that does not convince could still be SQL.
func (e evidence) possible(named bool) bool {
	if e&prosePhrase != 0 {
		return false
	}
	return e&strong != 0 || named && e&(syntaxError|skipped) == 0
}

func (p *parser) weighTable(name string, first, last *token) {
	words := weighWords(name)
	p.seen |= words
	if words&twoWords != 0 {
		p.plainTable = last
	}
	if first != last || first.kind != word {
		return
	}
	if first.class&typicalTable != 0 {
		p.seen |= tableWord
	}
	initial, _ := utf8.DecodeRuneInString(name)
	switch {
	case first.class&english != 0, (name == "a" || name == "A") && p.t.isName() && p.t.class&noAlias == 0 && p.t.end-p.t.start > 2:
		p.seen |= prosePhrase
	case len(name) == 1 && name != "a" && name != "i" && unicode.IsLower(initial):
		p.seen |= letterTable
	case unicode.IsUpper(initial) && !isCapitals(name) && !strings.Contains(name, "_"):
		p.seen |= properNoun
	case len(name) > 3 && name[len(name)-1]|0x20 == 's':
		p.seen |= pluralTable
	}
}

func isCapitals(s string) bool { return !strings.ContainsFunc(s, unicode.IsLower) }

// weighTokens adds the spelling of the statement that began at start to what the
// parser saw in it.
func (p *parser) weighTokens(start int) evidence {
	seen := p.seen
	var capitals, lowerKeywords, lowerNames, capitalNames int
	for i := start; i < p.pos; i++ {
		t := &p.tokens[i]
		switch text := p.text[t.start:t.end]; {
		case t.kind == quotedName && text[0] != '"', t.kind == parameter && text[0] != '@':
			seen |= quoting
		case t.kind == quotedName && (p.tokens[i+1].key == "." || i > 0 && p.tokens[i-1].key == "from"):
			seen |= quoting
			lowerNames++
		case t.key == "." && i > start && p.tokens[i-1].end == t.start && p.tokens[i+1].start == t.end && p.tokens[i+1].isName():
			if !isDomainEnding(p.unquoted(&p.tokens[i+1])) {
				seen |= dotted
			}
		case t.kind != word:
		case t.class&(reserved|noAlias|opener) != 0 || t.class&grammar != 0 && isCapitals(text):
			if isCapitals(text) {
				capitals++
			} else if text[0] >= 'a' {
				lowerKeywords++
			}
		default:
			if isCapitals(text) {
				capitalNames++
			} else {
				lowerNames++
			}
			seen |= p.weighName(i, text)
		}
	}
	verb := p.unquoted(&p.tokens[start])
	switch {
	case p.tokens[start].kind != word:
	case !isCapitals(verb):
		if verb[0] < 'a' && lowerKeywords > 0 {
			seen |= sentenceCase
		}
	case lowerNames == 0 && capitalNames > 0: // shouting
	case capitals > 1 && capitals > lowerKeywords, verb == "SELECT" && lowerNames == 0 && p.pos > start+1:
		seen = seen&^properNoun | capitalKeywords
	default:
		seen |= capitalVerb
	}
	if p.is(";") {
		seen |= semicolon
	}
	return seen
}

func (p *parser) weighName(i int, text string) evidence {
	t, next := &p.tokens[i], &p.tokens[i+1]
	if next.key == "." || i > 0 && (p.tokens[i-1].key == "." || p.tokens[i-1].key == "as") {
		t = &haltToken // any word will do there
	}
	switch {
	case t.class&english != 0 && next.kind == word && next.end-next.start > 2 && next.class&(reserved|noAlias) == 0:
		return prosePhrase // "the rows"
	case t.class&english != 0, (text == "a" || text == "A") && next.kind == word && next.class&(reserved|noAlias) == 0:
		return proseWord
	case strings.Contains(text, "_") && &p.tokens[i] != p.plainTable:
		return snakeCase
	case t.class&typicalColumn != 0:
		return columnWord
	}
	return 0
}

func isDomainEnding(s string) bool {
	switch s {
	case "com", "org", "net", "io", "co", "ai", "pdf", "txt", "csv", "png", "jpg", "json", "docx", "xlsx", "md":
		return true
	}
	return false
}
