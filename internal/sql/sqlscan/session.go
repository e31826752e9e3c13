package sqlscan

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Session is where a connection looks for tables whose names leave that out. The
// zero Session is the connection as it was opened.
type Session struct {
	// Database is "" if it was not chosen, and may be [UnknownName].
	Database string
	// Schemas is the search path, or empty if it was not chosen. An element may be
	// [UnknownName], or "" for the connection's default. MySQL's and ClickHouse's
	// databases count as schemas.
	Schemas []string
	// Local says that the choice ends with the transaction.
	Local bool
}

// UnknownName stands for a database or schema that the text chose without showing it.
const UnknownName = "?"

const maxSearchPath = 8

var unknownPath = []string{UnknownName}

// IsZero reports whether nothing was chosen.
func (s Session) IsZero() bool { return s.Database == "" && len(s.Schemas) == 0 }

// Then returns the session after a further change.
func (s Session) Then(change Session) Session {
	s.Database = cmp.Or(change.Database, s.Database)
	if len(change.Schemas) > 0 {
		s.Schemas, s.Local = change.Schemas, change.Local
	}
	return s
}

// After returns q as it reads on a connection that earlier texts left in a session.
// It needs no text, and so works on a stored Query.
func (q Query) After(earlier Session) Query {
	if earlier.IsZero() {
		return q
	}
	applied := earlier
	if len(q.Session.Schemas) > 0 && len(earlier.Schemas) > 0 {
		applied.Schemas = unknownPath // A bare name may stand before or after the text's own change.
	}
	unreadable := q.Unreadable && !q.NeedsCatalog
	q.Tables = slices.Clone(q.Tables)
	for i := range q.Tables {
		t := &q.Tables[i]
		mayHaveEnded := applied.Local && !strings.Contains(t.Name, ".")
		unreadable = !applied.place(t) || mayHaveEnded || unreadable
	}
	q.Session = earlier.Then(q.Session)
	q.setUnreadable(unreadable)
	return q
}

// place completes the name of t, and reports whether the session says enough for that.
func (s Session) place(t *Table) (known bool) {
	names, known := s.complete(t.Name)
	if len(t.Candidates) == 0 && len(names) > 1 {
		t.Candidates = names
		return known
	}
	if len(names) == 1 {
		t.Name = names[0]
	}
	var candidates []string
	for _, candidate := range t.Candidates {
		names, known = s.complete(candidate)
		candidates = append(candidates, names...)
	}
	t.Candidates = candidates
	return known
}

// complete returns the names that name may stand for.
func (s Session) complete(name string) (names []string, known bool) {
	if isPlacedByName(name) {
		return []string{name}, true
	}
	names, known = []string{name}, true
	if !strings.Contains(name, ".") && len(s.Schemas) > 0 {
		if slices.Contains(s.Schemas, UnknownName) {
			return names, false
		}
		names = nil
		for _, schema := range s.Schemas {
			names = append(names, strings.TrimPrefix(schema+"."+name, "."))
		}
	}
	for i, name := range names {
		switch dots := strings.Count(name, "."); {
		case dots > 1 || s.Database == "":
		case s.Database == UnknownName:
			known = false
		default:
			names[i] = s.Database + ".."[dots:] + name
		}
	}
	return names, known
}

// isPlacedByName reports PostgreSQL's own tables and SQL Server's temporary ones.
func isPlacedByName(name string) bool {
	return strings.HasPrefix(name, "pg_") || strings.HasPrefix(name, "#")
}

// choose records a change of session.
func (p *parser) choose(change Session) {
	p.session = new(p.currentSession().Then(change))
	if !change.Local {
		p.lasting = p.session
	}
}

func (p *parser) currentSession() Session {
	if p.session == nil {
		return Session{}
	}
	return *p.session
}

// endTransaction undoes SET LOCAL. PostgreSQL's ROLLBACK may undo a plain SET too.
func (p *parser) endTransaction() {
	undoes := p.is("rollback") || p.is("abort")
	if undoes && p.session != nil && p.dialect.in(postgres|unknown) {
		p.choose(Session{Schemas: unknownPath})
	}
	p.session = p.lasting
	p.skipRest()
}

// spells reports whether the token n ahead is one of some words.
func (p *parser) spells(n int, words ...string) bool {
	t := p.peek(n)
	if t.kind <= halted {
		return false
	}
	text := p.unquoted(t)
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(text, word) })
}

// use reads USE, whose bare name is a database in some systems and a schema in others.
func (p *parser) use() {
	p.next()
	object := ""
	if next := p.peek(1); next.kind > halted && next.key != ";" && next.key != "." && p.dialect.in(snowflake|spark|unknown) &&
		p.spells(0, "database", "schema", "namespace", "catalog", "role", "warehouse", "secondary") {
		object = strings.ToLower(p.unquoted(p.t))
		p.next()
	}
	if object == "role" || object == "warehouse" || object == "secondary" {
		p.skipRest()
		return
	}
	name := p.placeName()
	database, schema, qualified := strings.Cut(name, ".")
	switch {
	case name == UnknownName:
		p.choose(Session{Database: name, Schemas: unknownPath})
	case qualified:
		p.choose(Session{Database: database, Schemas: []string{schema}})
	case object == "catalog":
		p.choose(Session{Database: name, Schemas: []string{"default"}})
	case p.dialect == mssql:
		p.choose(Session{Database: name})
	case p.dialect == snowflake && object != "schema":
		p.choose(Session{Database: name, Schemas: []string{"public"}})
	case p.mayBe(duckdbEngine) && object != "schema":
		p.choose(Session{Database: UnknownName, Schemas: []string{name}})
	default:
		p.choose(Session{Schemas: []string{name}})
	}
	if p.atStatementEnd() {
		p.seen |= terse
	}
	p.skipAfterChoice()
}

func (p *parser) skipAfterChoice() {
	if !p.atStatementEnd() && p.t.class&opener == 0 {
		p.skipRest()
	}
}

// placeName reads the name of a database or schema, which may be given as a literal.
func (p *parser) placeName() string {
	if p.t.kind == literal {
		return plainName(p.literalText())
	}
	if !p.t.isName() || p.peek(1).key == "(" {
		return UnknownName
	}
	name, last := p.tableName()
	if last == nil || last.end == p.textEnd && p.cut {
		return UnknownName
	}
	return plainName(name)
}

// literalText reads a literal, and returns what is between its quotes.
func (p *parser) literalText() string {
	text := p.unquoted(p.t)
	p.next()
	if len(text) < 2 || text[0] != text[len(text)-1] || p.t.kind == operator || p.t.kind == literal {
		return UnknownName
	}
	return text[1 : len(text)-1]
}

// plainName keeps what is no name, such as a masked value or a sentence, out of names.
func plainName(name string) string {
	if name == "$user" {
		return name
	}
	odd := func(r rune) bool { return r < utf8.RuneSelf && !wordByte[r] && r != '-' && r != '.' || r == '$' }
	if name == "" || len(name) > maxNameBytes || strings.ContainsFunc(name, odd) || strings.Count(name, ".") > 1 {
		return UnknownName
	}
	return strings.Clone(name)
}

// setPlace reads what follows SET, and reports whether it chooses a database or schema.
func (p *parser) setPlace() bool {
	n := 0
	for p.spells(n, "local", "session", "current") {
		n++
	}
	path := p.spells(n, "search_path", "schema", "current_schema", "@@dataset_id")
	if !path && !p.spells(n, "catalog", "database", "container", "@@dataset_project_id") {
		return false
	}
	if p.spells(n, "search_path", "current_schema", "@@dataset_id") {
		p.seen |= clause
	}
	local := p.is("local")
	p.seek(p.pos + n + 1)
	p.acceptAny("=", "to")
	if path {
		p.choose(Session{Schemas: p.searchPath(), Local: local})
	} else {
		p.choose(Session{Database: p.placeName()})
	}
	p.skipAfterChoice()
	return true
}

func (p *parser) searchPath() []string {
	if p.accept("default") {
		return []string{""}
	}
	var names []string
	for more := true; more; more = p.accept(",") {
		if p.t.kind == literal {
			names = append(names, splitPath(p.literalText())...)
		} else {
			names = append(names, p.placeName())
		}
	}
	return usablePath(names)
}

func splitPath(list string) (names []string) {
	for name := range strings.SplitSeq(list, ",") {
		names = append(names, plainName(strings.Trim(name, ` "`)))
	}
	return names
}

// usablePath leaves out the schemas that the default path has too, and that hold no
// table of a catalog.
func usablePath(names []string) []string {
	names = slices.DeleteFunc(names, func(name string) bool { return name == "$user" || name == "pg_catalog" || name == "pg_temp" })
	if len(names) == 0 || len(names) > maxSearchPath {
		return unknownPath
	}
	return names
}

// setConfig looks at the arguments of PostgreSQL's set_config, which come next. A
// setting whose name is not shown may be the search path.
func (p *parser) setConfig() {
	if setting := p.peek(1); setting.kind == literal && !p.spells(1, "'search_path'", "'?'") && p.peek(2).key == "," {
		return
	}
	change := Session{Schemas: unknownPath, Local: p.peek(5).key == "true"}
	if p.spells(1, "'search_path'") && p.peek(3).kind == literal && p.peek(4).key == "," {
		change.Schemas = usablePath(splitPath(strings.Trim(p.unquoted(p.peek(3)), "'")))
	}
	p.choose(change)
}

// reset reads RESET and DISCARD.
func (p *parser) reset() {
	if p.spells(1, "all", "search_path", "schema") {
		p.choose(Session{Schemas: []string{""}})
	}
	p.skipRest()
}

// alterSession reads what follows ALTER SESSION. Snowflake's search path has
// variables, and is not followed.
func (p *parser) alterSession() {
	for !p.atStatementEnd() {
		switch {
		case p.spells(0, "search_path"):
			p.choose(Session{Schemas: unknownPath})
			p.next()
		case !p.setPlace():
			p.next()
		}
	}
}
