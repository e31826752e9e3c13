package ddl

import (
	"slices"
	"strings"
)

// tableParts are what a table has besides columns and rows.
const tableParts = "constraint|index|key|primary|foreign|unique|check|fulltext|spatial|exclude|clustering|projection"

func (r *reader) alter(c cursor) string {
	object := c.object()
	if object == "" {
		switch {
		case c.is(0, "schema|database") && c.mentions("rename|swap|modify"), c.is(0, "type|domain") && c.mentions("rename|attribute"):
			return whyReach
		case c.is(0, "function|procedure|proc|trigger") && destructiveWord.MatchString(r.source(c)):
			return whyBody
		case c.starts("default", "privileges"):
			c.past("to|from")
		case c.is(0, "session") && c.mentions("current_schema"), !c.is(0, besideTables+"|schema|database|session"):
			return whyUnknown
		case c.mentions("transfer"):
			return whyReach
		case c.take("policy"):
			return r.policy(c)
		case c.is(0, routines) && c.find("owner", "to") < 0:
			r.routine(c)
			return c.runsOn()
		case c.is(0, "role|user|database") && c.mentions("nologin|nobypassrls|noinherit|rename|search_path|disabled|lock"):
			return r.altering(Access, c)
		}
		return r.altering(c.aspect(), c)
	}
	c.take("if", "exists")
	c.take("only")
	a := alteration{reader: r, table: Change{Object: object, Table: r.name(&c)}}
	c.take("*")
	if a.table.Table == nil || len(c) == 0 {
		return whyUnknown
	}
	if object != "table" && (c.is(0, "as|(") || c.is(0, "with") && c.find("as") >= 0) {
		a.table.Alters = Definition
		a.note(ReplaceTable)
		return c.runsOn()
	}
	for _, action := range c.list() {
		a.aspect = action.aspect()
		if why := a.action(action); why != "" {
			return why
		}
	}
	return ""
}

// An alteration reads the actions of one ALTER TABLE.
type alteration struct {
	*reader
	table Change
	// again reads an action that has no verb, as in DROP COLUMN a, b.
	again func(cursor) string
	// aspect is what the action that is being read alters, if it keeps names and types.
	aspect Aspect
}

func (a *alteration) note(operation Operation) {
	change := a.table
	change.Operation = operation
	a.add(change)
}

// keeping notes an action that keeps names and types.
func (a *alteration) keeping(rest cursor) string {
	change := a.table
	change.Operation, change.Alters = AlterTable, a.aspect
	a.add(change)
	return rest.runsOn()
}

// each reads a list in parentheses, or a single item, and lets later actions go on with it.
func (a *alteration) each(c cursor, read func(cursor) string) string {
	a.again = read
	items := []cursor{c}
	if inside, ok := c.group(); ok {
		c.skip("cascade|constraints")
		if len(c) > 0 {
			return whyNotKnown
		}
		items = inside.list()
	}
	for _, item := range items {
		if why := read(item); why != "" {
			return why
		}
	}
	return ""
}

// namesPart tells DROP INDEX i from DROP index, which drops a column.
func (c cursor) namesPart(parts string) bool {
	return c.is(0, parts) && len(c) > 1 && !c.is(1, "cascade|restrict|to")
}

func (a *alteration) action(c cursor) string {
	c.take("with", "check|nocheck")
	switch {
	case a.again != nil && len(c) == 1: // A column can be named like a verb.
		return a.again(c)
	case c.starts("drop|truncate|detach|exchange|replace", "partition") && c[1:].namesPart("partition"), c.starts("drop", "if", "exists", "partition"):
		a.note(DeleteRows)
		a.again = func(rest cursor) string { return rest.runsOn() }
		return c[1:].runsOn()
	case c.take("drop"):
		if c.namesPart(tableParts) || c.starts("row|search", "access|optimization") {
			if c.is(0, "constraint") && a.platform == "mssql" {
				return a.each(c[1:], a.droppedConstraint)
			}
			return a.keeping(c)
		}
		c.take("column|columns")
		return a.each(c, a.dropColumn)
	case c.take("add"):
		if c.is(0, tableParts+"|partition|default|period") || c.starts("row|search", "access|optimization") {
			return a.keeping(c)
		}
		c.take("column|columns")
		return a.each(c, a.addColumn)
	case c.take("rename"):
		return a.rename(c)
	case c.take("alter|modify"):
		if c.is(0, "constraint|index|check") && !c.is(1, "type") && !c[1:].starts("set", "data") && c.find("type") < 0 && len(c) > 2 {
			return a.keeping(c)
		}
		return a.each(c, a.alterColumn)
	case c.take("change"):
		return a.changeColumn(c)
	case c.take("set", "unused"): // Oracle's way to drop a column now and free its space later.
		return a.each(c, a.dropColumn)
	case c.take("set", "schema"):
		schema, ok := a.identifier(&c)
		if !ok {
			return whyUnknown
		}
		return a.renameTable([]string{schema, a.table.Table[len(a.table.Table)-1]}, c)
	case c.take("swap", "with"):
		a.note(ReplaceTable)
		a.table.Table = a.name(&c)
		if a.table.Table == nil || len(c) > 0 {
			return whyUnknown
		}
		a.note(ReplaceTable)
		return ""
	case c.take("owner", "to"), c.take("enable|disable|validate|force|nocheck|check|cluster|replica|attach|set|unset|reset"),
		c.take("no", "force"), c.starts("algorithm|lock|engine|comment|auto_increment|row_format|collate|charset|default|character"):
		return a.keeping(c)
	case a.again != nil && len(c) > 0:
		return a.again(c)
	}
	return whyNotKnown
}

// droppedConstraint reads an item of SQL Server's DROP CONSTRAINT a, b, COLUMN c.
func (a *alteration) droppedConstraint(c cursor) string {
	if c.take("column") {
		return a.each(c, a.dropColumn)
	}
	return a.keeping(c)
}

func (a *alteration) dropColumn(c cursor) string {
	c.take("column")
	c.take("if", "exists")
	change := a.table
	change.Operation = DropColumn
	change.Column = a.column(&c)
	if change.Column == "" {
		return whyUnknown
	}
	change.Cascade = c.is(0, "cascade")
	a.add(change)
	c.skip("cascade|restrict|constraints")
	if len(c) > 0 {
		return whyNotKnown
	}
	return ""
}

func (a *alteration) addColumn(c cursor) string {
	if c.is(0, "constraint") {
		return a.keeping(c)
	}
	change := a.table
	change.Operation = AddColumn
	change.Conditional = c.take("if", "not", "exists")
	change.Column = a.column(&c)
	if change.Column == "" {
		return whyUnknown
	}
	filled := c.is(0, "serial|smallserial|bigserial") || c.find("generated|identity|auto_increment|autoincrement|as") >= 0
	hasDefault := c.find("default") >= 0 && c.find("default", "null") < 0
	change.notNull = !filled && (c.find("not", "null") >= 0 || c.find("primary", "key") >= 0)
	change.Required = change.notNull && !hasDefault
	a.add(change)
	if c.find("rename|modify|change") >= 0 {
		return whyRunOn
	}
	return c.runsOn()
}

func (a *alteration) rename(c cursor) string {
	if c.namesPart("constraint|index|key") {
		return a.keeping(c)
	}
	if c.take("to|as") || c.find("to") < 0 {
		return a.renameTable(a.name(&c), c)
	}
	c.take("column")
	c.take("if", "exists")
	change := a.table
	change.Operation = RenameColumn
	change.Column = a.column(&c)
	if change.Column == "" || !c.take("to") {
		return whyUnknown
	}
	change.NewColumn = a.column(&c)
	if change.NewColumn == "" || len(c) > 0 {
		return whyUnknown
	}
	a.add(change)
	return ""
}

func (a *alteration) renameTable(name []string, rest cursor) string {
	if name == nil || len(rest) > 0 {
		return whyUnknown
	}
	change := a.table
	change.Operation, change.NewTable = RenameTable, name
	a.add(change)
	return ""
}

func (a *alteration) alterColumn(c cursor) string {
	c.take("column")
	c.take("if", "exists")
	column := a.column(&c)
	switch {
	case column == "" || len(c) == 0:
		return whyUnknown
	case c.take("set", "data", "type"), c.take("type"):
	case c.starts("set", "("):
		if a.platform != "postgres" && a.platform != "" { // MySQL's type SET('a', 'b')
			break
		}
		fallthrough
	case c.is(0, "set|drop|add|reset|restart|unset|comment|not|null|default|options|first|after"):
		if c.starts("set", "expression") {
			return whyNotKnown
		}
		if c.starts("drop", "default") {
			a.dropDefault(column)
		}
		return a.keeping(c[1:])
	}
	return a.retype(column, c)
}

// dropDefault finds a column that got its default only to fill the rows that were there, as Django's do.
func (a *alteration) dropDefault(column string) {
	const lookBack = 100
	recent := a.changes[max(len(a.changes)-lookBack, 0):]
	for i, c := range recent {
		if c.notNull && c.Column == column && slices.Equal(c.Table, a.table.Table) {
			recent[i].Required = true
		}
	}
}

// changeColumn reads MySQL's CHANGE old new type.
func (a *alteration) changeColumn(c cursor) string {
	c.take("column")
	c.take("if", "exists")
	old := a.column(&c)
	fresh := a.column(&c)
	if fresh == "" {
		return whyUnknown
	}
	why := a.retype(old, c)
	if !strings.EqualFold(old, fresh) {
		change := a.table
		change.Operation, change.Column, change.NewColumn = RenameColumn, old, fresh
		a.add(change)
	}
	return why
}

func (a *alteration) retype(column string, c cursor) string {
	change := a.table
	change.Operation = RetypeColumn
	change.Column = column
	change.Type = a.dataType(&c)
	if change.Type == nil {
		return whyUnknown
	}
	rest := c
	if c.past("using") {
		change.Cast = a.plainCast(c, column, change.Type)
		change.Computed = !change.Cast
	}
	change.Computed = change.Computed || rest.find("collate|as|generated") >= 0
	a.add(change)
	return rest.runsOn()
}

// plainCast reports whether an expression is column::type or CAST(column AS type).
func (a *alteration) plainCast(c cursor, column string, to *Type) bool {
	c.take("cast")
	if inside, ok := c.group(); ok && len(c) == 0 {
		c = inside
	} else if ok {
		return false
	}
	if a.column(&c) != column || !c.take("::|as") {
		return false
	}
	cast := a.dataType(&c)
	return cast != nil && len(c) == 0 && cast.Name == to.Name && (cast.Size == nil || slices.Equal(cast.Size, to.Size))
}
