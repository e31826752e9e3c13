package ddl

import (
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
)

type reader struct {
	text, platform string
	changes        []Change
	// line is the number of the line that offset is on.
	line, offset int

	database string
	schemas  []string
	// branched is set from the first IF on, since its reach is not followed.
	branched bool
	// inBlock is set for the body of a DO, and declaring between its DECLARE and BEGIN.
	inBlock, declaring bool
}

// split cuts a script into statements. SQL Server needs no semicolons, so a line
// that can only start a statement starts one.
func (r *reader) split(all cursor) (statements []cursor) {
	from, depth := 0, 0
	cut := func(end, next int) {
		if end > from {
			statements = append(statements, all[from:end])
		}
		from, depth = next, 0
	}
	for i, t := range all {
		switch {
		case all.is(i, ";"), depth == 0 && r.endsBatch(all, i):
			cut(i, i+1)
		case t.Kind == sqlscan.Command:
			cut(i+1, i+1) // \gexec and its like belong to the statement before them
		case depth == 0 && i > from && r.startsLine(all, i) && r.opens(all[i:], all[from:i]):
			cut(i, i)
		}
		depth += all.nesting(i)
	}
	cut(len(all), len(all))
	return statements
}

// endsBatch reports a line with only SQL Server's GO, or Oracle's slash.
func (r *reader) endsBatch(all cursor, i int) bool {
	marked := all.is(i, "go") && (r.platform == "" || r.platform == "mssql") || all.is(i, "/") && r.platform == "oracle"
	return marked && r.startsLine(all, i) && r.startsLine(all, i+1)
}

func (r *reader) startsLine(all cursor, i int) bool {
	return i == 0 || i >= len(all) || strings.Contains(r.text[min(all[i-1].End, all[i].Start):all[i].Start], "\n")
}

func (r *reader) opens(c, before cursor) bool {
	if before.is(0, "grant|revoke|deny") && before.is(len(before)-1, "grant|revoke|deny|,") {
		return false
	}
	if c.starts("alter|drop|truncate", "table|view") || c.starts("create") || c.starts("exec") || c.starts("begin|commit", "tran|transaction") {
		return true
	}
	return r.platform == "mssql" && (c.is(0, "if|begin|commit|print|use|declare") || c.is(0, "end|else") && !before.mentions("case") ||
		c.is(0, "insert|update|delete") && !before.is(0, "merge|with") && !before.is(len(before)-1, "on|for|after|of|,"))
}

// read adds the changes of a statement. Where only a part can be read, that part
// is kept, so that the doubt cannot hide it.
func (r *reader) read(c cursor) {
	r.moveTo(c)
	why := ""
	switch {
	case slices.ContainsFunc(c, func(t sqlscan.Token) bool { return t.Kind == sqlscan.Doubt }):
		why = "it holds a template, or quoting or a comment that is not closed or that systems read differently"
	case len(c) == 1 && c[0].Kind == sqlscan.Command && harmlessCommand.MatchString(c[0].Text):
	case c[len(c)-1].Kind == sqlscan.Command:
		why = "it is a command for the client, which can run other SQL"
	case !c.balanced():
		why = "its parentheses do not match"
	case r.inBlock:
		why = r.blockStatement(c)
	default:
		why = r.statement(c)
	}
	if why != "" {
		r.changes = append(r.changes, Change{Operation: Unreadable, Line: r.line, Why: why})
	}
}

// moveTo makes the line that of the next token.
func (r *reader) moveTo(c cursor) {
	if start := c[0].Start; start > r.offset {
		r.line += strings.Count(r.text[r.offset:start], "\n")
		r.offset = start
	}
}

func (r *reader) add(change Change) {
	change.Line, change.Database, change.Schemas = r.line, r.database, r.schemas
	change.Conditional = change.Conditional || r.branched
	r.changes = append(r.changes, change)
}

// identifier reads one part of a name.
func (r *reader) identifier(c *cursor) (string, bool) {
	if len(*c) == 0 || (*c)[0].Kind != sqlscan.Word && (*c)[0].Kind != sqlscan.QuotedName {
		return "", false
	}
	t := (*c)[0]
	*c = (*c)[1:]
	if t.Kind == sqlscan.Word && (r.platform == "postgres" || r.platform == "") {
		return strings.Map(lowerASCII, t.Text), true
	}
	return t.Text, true
}

func lowerASCII(r rune) rune {
	if r >= 'A' && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

// name reads a dotted name, or returns nil.
func (r *reader) name(c *cursor) (parts []string) {
	const maxParts = 8
	for len(parts) < maxParts {
		backquoted := len(*c) > 0 && r.text[(*c)[0].Start] == '`'
		part, ok := r.identifier(c)
		// BigQuery's projects have dashes, and need no quotes.
		for ok && r.platform == "bigquery" && c.is(0, "-") && len(*c) > 1 && ((*c)[1].Kind == sqlscan.Word || (*c)[1].Kind == sqlscan.Number) {
			part, *c = part+"-"+(*c)[1].Text, (*c)[2:]
		}
		switch {
		case !ok:
			return nil
		case backquoted && r.platform != "mysql":
			parts = append(parts, strings.Split(part, ".")...)
		default:
			parts = append(parts, part)
		}
		if !c.take(".") {
			return parts
		}
		if c.take(".") { // database..table
			parts = append(parts, "")
		}
	}
	return nil
}

// column reads the name of a column, or the path to a nested one.
func (r *reader) column(c *cursor) string { return strings.Join(r.name(c), ".") }

// nameIn reads a name that is given as a literal.
func (r *reader) nameIn(c *cursor) []string {
	text, _ := c.text()
	inner := reader{text: text, platform: r.platform}
	tokens := cursor(sqlscan.Tokens(text, r.platform))
	name := inner.name(&tokens)
	if len(tokens) == 0 {
		return name
	}
	return nil
}
