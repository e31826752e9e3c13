package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const deprecated = "Deprecated, and to be dropped. "

func (c Alteration) table() string { return qualified(c.Schema, c.Table) }

// regclass is the id of a table, or null.
func regclass(table string) string { return "to_regclass(" + literal(table) + ")" }

// attribute selects from what PostgreSQL knows of a column.
func (c Alteration) attribute(what, column string) string {
	return fmt.Sprintf("(SELECT %s FROM pg_attribute WHERE attrelid = %s AND attname = %s AND NOT attisdropped)", what, regclass(c.table()), literal(column))
}

func (c Alteration) has(column string) string { return "EXISTS " + c.attribute("1", column) }

func (c Alteration) alter(format string, args ...any) string {
	return "ALTER TABLE " + c.table() + " " + fmt.Sprintf(format, args...)
}

func block(declare string, lines ...string) string {
	return "DO " + body(declare+"BEGIN\n  "+strings.Join(lines, "\n  ")+"\nEND")
}

// drop only marks its object at first, and keeps the comment that was there.
func drop(c Alteration) Migration {
	object := strings.ToUpper(c.Object) + " " + c.table()
	comment := fmt.Sprintf("obj_description(%s, 'pg_class')", regclass(c.table()))
	remove := "DROP " + object + " RESTRICT"
	gone := regclass(c.table()) + " IS NULL"
	if c.Column != "" {
		object = "COLUMN " + c.table() + "." + identifier(c.Column)
		comment = c.attribute("col_description(attrelid, attnum)", c.Column)
		remove = c.alter("DROP COLUMN %s RESTRICT", identifier(c.Column))
		gone = "NOT " + gone + " AND NOT " + c.has(c.Column)
	}
	set := func(value string) []string {
		return []string{block("DECLARE note text := "+comment+";\n", fmt.Sprintf("EXECUTE %s || quote_nullable(%s);", literal("COMMENT ON "+object+" IS "), value))}
	}
	unmarked := fmt.Sprintf("replace(coalesce(note, ''), %s, '')", literal(deprecated))
	return Migration{
		Expand: Phase{
			Statements: set(literal(deprecated) + " || " + unmarked), Rollback: set(unmarked),
			done: []string{fmt.Sprintf("strpos(%s, %s) = 1", comment, literal(deprecated))},
		},
		Contract: Phase{Statements: []string{remove}, done: []string{gone}},
	}
}

// A sibling is a second column that a trigger keeps in step with the first.
type sibling struct {
	Alteration
	name string
}

// trigger is named to fire after the table's own, which go by the alphabet.
func (s sibling) trigger() string { return "zz_counterfoil_" + s.mark() }

func (s sibling) function() string { return qualified(s.Schema, s.trigger()) + "()" }

func (s sibling) synced() string {
	return fmt.Sprintf("EXISTS (SELECT 1 FROM pg_trigger WHERE tgrelid = %s AND tgname = %s)", regclass(s.table()), literal(s.trigger()))
}

// add makes the column, of the type that an expression gives. It is filled by a
// rewrite and not an UPDATE, which would fire the table's triggers for each row.
func (s sibling) add(typeExpression, value, sync string) []string {
	name := identifier(s.name)
	return []string{
		block("DECLARE\n  kind text := "+typeExpression+";\n  g record;\n",
			fmt.Sprintf("IF %s IS DISTINCT FROM '' THEN", s.attribute("attgenerated::text", s.Column)),
			"  RAISE EXCEPTION 'the column is missing, or is a generated one';",
			"END IF;",
			fmt.Sprintf("EXECUTE %s || kind;", literal(s.alter("ADD COLUMN %s ", name))),
			fmt.Sprintf("EXECUTE %s || kind || %s;", literal(s.alter("ALTER COLUMN %s TYPE ", name)), literal(" USING "+value)),
			fmt.Sprintf("FOR g IN SELECT * FROM aclexplode(%s) LOOP", s.attribute("attacl", s.Column)),
			grant(literal(" ("+name+") ON "+s.table())),
			"END LOOP;"),
		fmt.Sprintf("CREATE FUNCTION %s RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS %s", s.function(), body(sync)),
		fmt.Sprintf("CREATE TRIGGER %s BEFORE INSERT OR UPDATE ON %s FOR EACH ROW EXECUTE FUNCTION %s", identifier(s.trigger()), s.table(), s.function()),
	}
}

// grant repeats the grant g on what an expression names.
func grant(on string) string {
	return "  EXECUTE 'GRANT ' || g.privilege_type || " + on + " || ' TO '\n" +
		"      || CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END\n" +
		"      || CASE WHEN g.is_grantable THEN ' WITH GRANT OPTION' ELSE '' END;"
}

func (s sibling) remove() []string {
	return []string{
		fmt.Sprintf("DROP TRIGGER %s ON %s", identifier(s.trigger()), s.table()),
		"DROP FUNCTION " + s.function(),
		s.alter("DROP COLUMN %s RESTRICT", identifier(s.name)),
	}
}

// retype ends by changing the first column and not by swapping the two, so that
// its indexes, constraints and default survive.
func retype(c Alteration) Migration {
	s := sibling{c, c.Column + "_new"}
	if len(s.name) > maxName {
		s.name = "new_" + c.mark()
	}
	kind := typeSQL(c.Type)
	old := identifier(c.Column)
	fresh := identifier(s.name)
	value := func(column string) string {
		// An explicit cast would cut text short without a word, where assignment refuses.
		if !c.Cast || strings.Contains(kind, "char") || strings.HasPrefix(kind, "bit") {
			return column
		}
		return "CAST(" + column + " AS " + kind + ")"
	}
	// A value that only the old type holds must not fail the writer.
	sync := fmt.Sprintf("BEGIN\n  NEW.%[1]s := %[2]s;\n  RETURN NEW;\nEXCEPTION WHEN data_exception OR check_violation THEN\n  NEW.%[1]s := NULL;\n  RETURN NEW;\nEND", fresh, value("NEW."+old))
	return Migration{
		Expand: Phase{Statements: s.add(literal(kind), value(old), sync), Rollback: s.remove(), done: []string{s.synced(), c.has(s.name)}},
		Contract: Phase{
			Statements: append(s.remove(), c.alter("ALTER COLUMN %s TYPE %s USING %s", old, kind, value(old))),
			done:       []string{"NOT " + s.synced(), fmt.Sprintf("%s = to_regtype(%s)", c.attribute("atttypid", c.Column), literal(kind))},
		},
	}
}

// renameColumn lets either name be read and written.
func renameColumn(c Alteration) Migration {
	s := sibling{c, c.NewName}
	old := identifier(c.Column)
	fresh := identifier(c.NewName)
	// Not every type has an equality, but each has a text.
	sync := fmt.Sprintf("BEGIN\n  IF NEW.%[2]s::text IS DISTINCT FROM OLD.%[2]s::text THEN\n    NEW.%[1]s := NEW.%[2]s;\n  ELSE\n    NEW.%[2]s := NEW.%[1]s;\n  END IF;\n  RETURN NEW;\nEND", old, fresh)
	expand := s.add(c.attribute("format_type(atttypid, atttypmod) || CASE attcollation WHEN 0 THEN '' ELSE ' COLLATE ' || attcollation::regcollation END", c.Column), old, sync)
	return Migration{
		Expand: Phase{Statements: expand, Rollback: s.remove(), done: []string{s.synced(), c.has(c.NewName)}},
		Contract: Phase{
			Statements: append(s.remove(), c.alter("RENAME COLUMN %s TO %s", old, fresh)),
			Rollback:   append([]string{c.alter("RENAME COLUMN %s TO %s", fresh, old)}, expand...),
			done:       []string{"NOT " + c.has(c.Column), c.has(c.NewName)},
		},
	}
}

// renameTable leaves a view under the old name. The view checks its caller's
// rights, or it would get around row security.
func renameTable(c Alteration) Migration {
	old := c.table()
	fresh := qualified(cmp.Or(c.NewSchema, c.Schema), c.NewName)
	there := c.alter("RENAME TO %s", identifier(c.NewName))
	back := "ALTER TABLE " + fresh + " RENAME TO " + identifier(c.Table)
	if c.NewName == c.Table {
		there = c.alter("SET SCHEMA %s", identifier(c.NewSchema))
		back = "ALTER TABLE " + fresh + " SET SCHEMA " + identifier(c.Schema)
	}
	view := []string{
		fmt.Sprintf("CREATE VIEW %s WITH (security_invoker = true) AS SELECT * FROM %s", old, fresh),
		block("DECLARE g record;\n",
			fmt.Sprintf("EXECUTE %s || (SELECT relowner::regrole FROM pg_class WHERE oid = %s);", literal("ALTER VIEW "+old+" OWNER TO "), regclass(fresh)),
			fmt.Sprintf("FOR g IN SELECT '' AS part, (aclexplode(relacl)).* FROM pg_class WHERE oid = %s", regclass(fresh)),
			fmt.Sprintf("    UNION ALL SELECT format(' (%%I)', attname), (aclexplode(attacl)).* FROM pg_attribute WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped LOOP", regclass(fresh)),
			grant("g.part || "+literal(" ON "+old)),
			"END LOOP;"),
	}
	dropView := "DROP VIEW " + old + " RESTRICT"
	renamed := regclass(fresh) + " IS NOT NULL"
	// An unrelated table and view can have the two names, so the view must rest on the table.
	aliased := fmt.Sprintf("EXISTS (SELECT 1 FROM pg_rewrite r JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid "+
		"WHERE r.ev_class = %s AND d.refobjid = %s)", regclass(old), regclass(fresh))
	return Migration{
		Expand:   Phase{Statements: slices.Concat([]string{there}, view), Rollback: []string{dropView, back}, done: []string{aliased}},
		Contract: Phase{Statements: []string{dropView}, Rollback: view, done: []string{renamed, regclass(old) + " IS NULL"}},
	}
}
