package ddl

import (
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
)

// Why a statement is unreadable. None of them quotes it.
const (
	whyUnknown  = "it is not a statement that the gate knows"
	whyCode     = "it runs code or dynamic SQL"
	whyBody     = "the routine that it defines can change tables"
	whyReach    = "it reaches tables that it does not name"
	whyRunOn    = "another statement seems to start inside it"
	whyQuoting  = "it changes how the rest of the file is read"
	whyPython   = "it stands for Python code that Django runs"
	whyNotKnown = "one of its clauses is not one that the gate knows"
)

var (
	harmlessCommand = lazy.Regexp("^\\\\(set +(ON_ERROR_STOP|ECHO|VERBOSITY|AUTOCOMMIT)|echo|timing|pset|restrict|unrestrict)( [^\\\\`]*)?$")
	destructiveWord = lazy.Regexp(`(?i)\b(drop|alter|truncate|rename|exec|execute|call|perform|sp_\w+|delete\s+from|or\s+replace)\b`)
	quotingSetting  = lazy.Regexp(`(?is)standard_conforming_strings\W+(to\W+)?(of|f|0|n)|no_backslash_escapes|ansi_quotes|quoted_identifier\s+off`)
)

// statement adds what a statement does, and says why if it cannot read all of it.
func (r *reader) statement(c cursor) (why string) {
	c = r.unwrap(c)
	if len(c) == 0 {
		return ""
	}
	switch {
	case c.take("alter"):
		return r.alter(c)
	case c.take("drop"):
		return r.drop(c)
	case c.take("create"):
		return r.create(c)
	case c.take("truncate"):
		c.take("table")
		return r.tables(c, Change{Operation: TruncateTable})
	case c.take("rename"):
		return r.rename(c)
	case c.take("comment"):
		return r.comment(c)
	case c.take("exec|execute"), c.is(0, "sp_rename"):
		return r.procedure(c)
	case c.is(0, "insert|update|delete|merge|replace|with|select"):
		return r.rows(c)
	case c.take("use"):
		return r.use(c)
	case c.take("set"):
		return r.set(c)
	case c.take("do"):
		return r.do(c)
	case c.is(0, "call|prepare|declare|delimiter"):
		return whyCode
	case c.take("revoke|deny"):
		return r.revoke(c)
	case c.take("grant"):
		c.past("to") // The privileges are named like statements.
		return r.other(c)
	case c.take("refresh"):
		return r.refresh(c)
	case c.is(0, "analyze|vacuum|reindex|cluster|optimize"):
		return r.other(c)
	case c.is(0, "begin|start|commit|rollback|end|savepoint|release|reset|lock|unlock|print|pragma|show"):
		return c.runsOn()
	}
	return whyUnknown
}

// unwrap drops the IF, ELSE and BEGIN around a statement, which is then judged
// as if it ran.
func (r *reader) unwrap(c cursor) cursor {
	const verbs = "alter|drop|create|truncate|exec|execute|insert|update|delete|merge|select|begin|set|print|call|rename|sp_rename|commit|rollback|dbcc|restore|bulk"
	for {
		switch {
		case c.take("if"):
			r.branched = true
			verb := c.find(verbs)
			then := c.find("then")
			switch {
			case then >= 0 && (verb < 0 || then < verb):
				c = c[then+1:]
			case verb >= 0:
				c = c[verb:]
			default: // The statement is on the next line.
				return nil
			}
		case c.take("end", "if"):
		case c.take("else"), c.take("begin|end", "try|catch"):
		case c.starts("begin|end", verbs+"|if|else"):
			c = c[1:]
		default:
			return c
		}
	}
}

// runsOn looks in the rest of a harmless statement for one that is not.
func (c cursor) runsOn() string {
	for i := range c {
		switch {
		case c.is(i-1, "on|.|commit"): // ON DELETE, ON COMMIT DROP
		case c[i:].starts("drop|alter|truncate|rename", "table|view|column|schema|database|materialized"),
			c[i:].starts("or", "replace|alter"), c.is(i, "exec|sp_rename|sp_executesql|dbcc"), c[i:].starts("restore", "database"),
			c.is(i, "delete|execute|drop") && !c.is(i+1, "function|procedure|on|or|,|to|using|as"):
			return whyRunOn
		}
	}
	return ""
}

// object reads the kind of a table or view.
func (c *cursor) object() string {
	rest := *c
	rest.skip("global|local|temp|temporary|unlogged|transient|volatile|external|foreign|dynamic|iceberg|hybrid|secure|recursive|force|virtual|snapshot")
	for _, kind := range []string{"table", "view", "materialized view"} {
		if rest.take(strings.Fields(kind)...) {
			*c = rest
			return kind
		}
	}
	return ""
}

// tables reads the list of a DROP or a TRUNCATE.
func (r *reader) tables(c cursor, change Change) string {
	c.take("if", "exists")
	change.Cascade = c.find("cascade") >= 0
	for _, item := range c.list() {
		item.take("only")
		change.Table = r.name(&item)
		if change.Table == nil {
			return whyUnknown
		}
		r.add(change)
		item.skip("*|cascade|restrict|constraints|purge|restart|continue|identity|sync")
		if len(item) > 0 {
			return whyNotKnown
		}
	}
	return ""
}

// besideTables are the objects that can come and go without a table changing.
const besideTables = "index|trigger|function|procedure|proc|sequence|type|domain|extension|policy|statistics|role|user|aggregate|collation|publication|stage"

func (r *reader) drop(c cursor) string {
	if object := c.object(); object != "" {
		return r.tables(c, Change{Operation: DropTable, Object: object})
	}
	switch {
	case c.is(0, "schema|database|owned") || c.mentions("cascade"):
		return whyReach
	case c.take("policy"):
		return r.policy(c)
	case c.is(0, "role|user"):
		return r.altering(Access, c)
	case c.is(0, routines):
		r.routine(c)
		return c.runsOn()
	case c.is(0, besideTables):
		return r.other(c)
	}
	return whyUnknown
}

func (r *reader) create(c cursor) string {
	replaces := c.take("or", "replace|alter")
	// MySQL's options come before the kind of object.
	if i := c.find("view|trigger|function|procedure"); c.is(0, "algorithm|definer|sql") && i >= 0 {
		c = c[i:]
	}
	if object := c.object(); object != "" {
		change := Change{Operation: CreateTable, Object: object, Conditional: c.take("if", "not", "exists")}
		change.Table = r.name(&c)
		if change.Table == nil {
			return whyUnknown
		}
		if replaces {
			change.Operation = ReplaceTable
		}
		if replaces && object != "table" {
			change.Alters = Definition
		}
		r.add(change)
		return c.runsOn()
	}
	c.skip("unique|clustered|nonclustered|columnstore|fulltext|spatial|bitmap|search|vector|constraint|temp|temporary|secure")
	switch {
	case c.is(0, "index"):
		if !c.past("on") {
			return whyUnknown
		}
		c.take("only|table")
		return r.touch(c)
	case c.is(0, "function|procedure|proc|trigger"):
		// The body is in a literal, or follows the first of these words.
		body := c
		if c.is(0, "trigger") && !body.past("as|begin") && body.past("execute", "function|procedure") {
			return r.other(body)
		}
		if len(body) > 0 && destructiveWord.MatchString(r.source(body)) {
			return whyBody
		}
		// No query calls a trigger's function.
		if replaces && c.is(0, routines) && c.find("returns", "trigger|event_trigger") < 0 {
			r.routine(c)
			return ""
		}
		r.add(Change{Operation: Other})
		return ""
	case c.take("policy"):
		return r.policy(c)
	case c.is(0, routines) && replaces:
		r.routine(c)
		return c.runsOn()
	case c.is(0, "schema|database") && replaces:
		return whyReach
	case c.is(0, besideTables+"|schema|database"):
		return r.other(c)
	}
	return whyUnknown
}

func (r *reader) source(c cursor) string { return r.text[c[0].Start:c[len(c)-1].End] }

func (r *reader) other(rest cursor) string {
	r.add(Change{Operation: Other})
	return rest.runsOn()
}

// touch reads a harmless statement from the name of its table on.
func (r *reader) touch(c cursor) string {
	table := r.name(&c)
	if table == nil {
		return whyUnknown
	}
	r.add(Change{Operation: AlterTable, Table: table})
	return c.runsOn()
}

func (r *reader) comment(c cursor) string {
	c.take("if", "exists")
	switch {
	case !c.take("on"):
		return whyUnknown
	case c.object() != "":
		return r.touch(c)
	case !c.take("column"):
		return r.other(c)
	}
	name := r.name(&c)
	if len(name) < 2 {
		return whyUnknown
	}
	r.add(Change{Operation: AlterTable, Table: name[:len(name)-1]})
	return c.runsOn()
}

// rename reads RENAME TABLE a TO b, c TO d.
func (r *reader) rename(c cursor) string {
	c.take("table|tables")
	for _, item := range c.list() {
		change := Change{Operation: RenameTable, Table: r.name(&item)}
		if change.Table == nil || !item.take("to") {
			return whyUnknown
		}
		change.NewTable = r.name(&item)
		if change.NewTable == nil || len(item) > 0 {
			return whyUnknown
		}
		r.add(change)
	}
	return ""
}

// procedure reads the procedures with which SQL Server renames and comments.
func (r *reader) procedure(c cursor) string {
	name := r.name(&c)
	if name == nil || len(name) > 1 && !strings.EqualFold(name[len(name)-2], "sys") {
		return whyCode
	}
	switch strings.ToLower(name[len(name)-1]) {
	case "sp_addextendedproperty", "sp_updateextendedproperty", "sp_dropextendedproperty", "sp_refreshview":
		return r.other(c)
	case "sp_rename":
		return r.renameByProcedure(c)
	}
	return whyCode
}

func (r *reader) renameByProcedure(c cursor) string {
	order := []string{"@objname", "@newname", "@objtype"}
	var args [3][]string
	for i, item := range c.list() {
		if named := slices.IndexFunc(order, func(name string) bool { return item.take(name, "=") }); named >= 0 {
			i = named
		}
		if i >= len(args) {
			return whyCode
		}
		args[i] = r.nameIn(&item)
		if args[i] == nil || len(item) > 0 {
			return whyCode
		}
	}
	old := args[0]
	fresh := args[1]
	kind := strings.ToLower(strings.Join(args[2], "."))
	switch {
	case old == nil || len(fresh) != 1:
		return whyCode
	case kind == "column" && len(old) > 1:
		r.add(Change{Operation: RenameColumn, Table: old[:len(old)-1], Column: old[len(old)-1], NewColumn: fresh[0]})
	case kind == "" || kind == "object":
		r.add(Change{Operation: RenameTable, Table: old, NewTable: fresh})
	case kind == "index" || kind == "statistics":
		r.add(Change{Operation: Other})
	default:
		return whyReach
	}
	return ""
}

// quietFunctions are those that a SELECT of its own may call.
const quietFunctions = "setval|nextval|max|min|count|coalesce|now|pg_get_serial_sequence|pg_advisory_lock|pg_advisory_unlock|pg_advisory_xact_lock|" +
	"select|from|where|in|exists|as|and|or|not|on|join|set_config"

// rows reads statements about rows, for which sqlscan knows every dialect.
func (r *reader) rows(c cursor) string {
	query := sqlscan.Scan(r.source(c), sqlscan.Options{System: r.platform})
	change, written := Change{Operation: WriteRows}, false
	if c.mentions("delete|overwrite") {
		change.Operation = DeleteRows
	}
	columns := r.updated(c)
	if columns == nil || change.Operation == DeleteRows {
		columns = []string{""}
	} else {
		change.Alters = Values
	}
	for _, table := range query.Tables {
		if !table.Written {
			continue
		}
		change.Table = r.folded(c, strings.Split(table.Name, "."))
		written = true
		for _, column := range columns {
			change.Column = column
			r.add(change)
		}
	}
	for i := range c {
		switch {
		case c.is(i, "drop|alter|truncate|exec|execute|sp_rename") && !c.is(i-1, ".") && !c.is(i+1, "("):
			return whyRunOn
		case written || !c.is(i+1, "(") || c[i].Kind == sqlscan.Symbol:
		case !c.is(i, quietFunctions), c.is(i, "set_config") && !strings.Contains(r.source(c), "('search_path', '',"):
			return whyCode
		}
	}
	if query.Cut || query.Unreadable && (written || c.mentions("insert|update|delete|merge|into")) || query.Writes && !written {
		return whyNotKnown
	}
	return ""
}

// folded spells the parts of a name as other statements do, which depends on their quotes.
func (r *reader) folded(c cursor, name []string) []string {
	for i, part := range name {
		if at := slices.IndexFunc(c, func(t sqlscan.Token) bool { return t.Text == part }); at >= 0 {
			name[i], _ = r.identifier(new(c[at:]))
		}
	}
	return name
}

func (r *reader) use(c cursor) string {
	if c.is(0, "role|warehouse|secondary") && len(c) > 1 {
		return c.runsOn()
	}
	schema := len(c) > 1 && c.take("schema")
	if len(c) > 1 {
		c.take("database|catalog")
	}
	switch name := r.name(&c); {
	case len(c) > 0 || len(name) == 0 || len(name) > 2:
		return whyUnknown
	case len(name) == 2:
		r.database, r.schemas = name[0], name[1:]
	case schema:
		r.schemas = name
	default:
		r.database, r.schemas = name[0], nil
	}
	return ""
}

func (r *reader) set(c cursor) string {
	if len(c) == 0 || quotingSetting.MatchString(r.source(c)) {
		return whyQuoting
	}
	c.take("local|session")
	if !c.take("search_path|schema") {
		return c.runsOn()
	}
	c.take("to|=")
	r.schemas = nil
	for _, item := range c.list() {
		schema, ok := item.text()
		if !ok {
			schema, ok = r.identifier(&item)
		}
		if !ok || len(item) > 0 {
			return whyUnknown
		}
		if schema != "" && schema != "default" && schema != "$user" {
			r.schemas = append(r.schemas, schema)
		}
	}
	return ""
}
