// Package migrate makes a breaking change to a PostgreSQL table in two phases.
// Expand adds the new shape and keeps the old one working. Contract removes the
// old one, once its consumers have moved.
package migrate

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/sql/ddl"
)

// maxName is the length at which PostgreSQL silently cuts a name.
const maxName = 63

// A Alteration is one that can be migrated.
type Alteration struct {
	Operation ddl.Operation `json:"operation"`
	Schema    string        `json:"schema"`
	Table     string        `json:"table"`
	// Object is table, view or materialized view.
	Object string `json:"object"`
	Column string `json:"column,omitempty"`
	// NewName is the column's or the table's, and NewSchema the table's.
	NewName   string    `json:"new_name,omitempty"`
	NewSchema string    `json:"new_schema,omitempty"`
	Type      *ddl.Type `json:"type,omitzero"`
	// Cast converts by an explicit cast.
	Cast bool `json:"cast,omitzero"`
}

// A Phase is SQL that runs in one transaction.
type Phase struct {
	Statements []string
	// Rollback undoes the phase. It is nil if nothing can.
	Rollback []string
	// ready and done are conditions on the database: that the phase can run, and that it has.
	ready, done []string
}

// A Migration is both phases.
type Migration struct{ Expand, Contract Phase }

// Script joins statements as a file has them.
func Script(statements []string) string {
	if len(statements) == 0 {
		return ""
	}
	return strings.Join(statements, ";\n") + ";\n"
}

var templates = map[ddl.Operation]func(Alteration) Migration{
	ddl.DropColumn: drop, ddl.DropTable: drop, ddl.RetypeColumn: retype, ddl.RenameColumn: renameColumn, ddl.RenameTable: renameTable,
}

// Generate returns the migration for some changes, or says why there is none.
func Generate(changes []Alteration) (*Migration, error) {
	all, reversible := new(Migration), true
	for i, c := range changes {
		if err := c.check(); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(changes[:i], c.overlaps) {
			return nil, errors.New("two statements change the same column or table; put them in files of their own")
		}
		m := templates[c.Operation](c)
		all.Expand.add(m.Expand, nil)
		all.Contract.add(m.Contract, m.Expand.done)
		reversible = reversible && m.Contract.Rollback != nil
	}
	if !reversible {
		all.Contract.Rollback = nil
	}
	return all, nil
}

func (p *Phase) add(next Phase, ready []string) {
	p.Statements = append(p.Statements, next.Statements...)
	p.Rollback = slices.Concat(next.Rollback, p.Rollback)
	p.ready = append(p.ready, ready...)
	p.done = append(p.done, next.done...)
}

func (c Alteration) overlaps(other Alteration) bool {
	return c.Schema == other.Schema && c.Table == other.Table &&
		(c.Column == "" || other.Column == "" || c.Column == other.Column || c.NewName == other.Column)
}

func (c Alteration) check() error {
	if templates[c.Operation] == nil {
		return fmt.Errorf("%s cannot be done in two phases", c.Operation)
	}
	names := []string{c.Schema, c.Table, c.Column, c.NewName, c.NewSchema}
	if c.Type != nil {
		names = append(names, c.Type.Schema, c.Type.Name)
	}
	switch {
	case slices.ContainsFunc(names, func(name string) bool {
		return len(name) > maxName || strings.Contains(name, "\x00") || !utf8.ValidString(name)
	}):
		return errors.New("a name is longer than 63 bytes, or is not valid text")
	case !slices.Contains([]string{"table", "view", "materialized view"}, c.Object), c.Operation == ddl.RetypeColumn && (c.Type == nil || c.Type.Partial):
		return errors.New("the type of the column or of the table is not one that can be restated")
	case c.Object != "table" && c.Column != "":
		return errors.New("a view cannot be given a second column; create another view")
	}
	return nil
}

func identifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func qualified(schema, name string) string { return identifier(schema) + "." + identifier(name) }

// literal reads the same whatever standard_conforming_strings is.
func literal(text string) string {
	text = strings.ReplaceAll(text, `'`, `''`)
	if strings.Contains(text, `\`) {
		return `E'` + strings.ReplaceAll(text, `\`, `\\`) + `'`
	}
	return `'` + text + `'`
}

// body quotes code with a tag that the code does not hold.
func body(code string) string {
	tag := "$body$"
	for n := 1; strings.Contains(code, tag); n++ {
		tag = fmt.Sprintf("$body%d$", n)
	}
	return tag + "\n" + code + "\n" + tag
}

// grammarType matches the types that are syntax and not names, and so cannot be quoted.
var grammarType = lazy.Regexp(`^(smallint|integer|int|bigint|real|float|double precision|numeric|decimal|dec|boolean|text|varchar|date|interval|` +
	`(?:character|char|bit)(?: varying)?|timestamp|time)( with(?:out)? time zone)?$`)

// typeSQL builds a type from keywords, quoted names and numbers alone.
func typeSQL(t *ddl.Type) string {
	name, zone := identifier(t.Name), ""
	if t.Schema != "" {
		name = qualified(t.Schema, t.Name)
	} else if parts := grammarType.FindStringSubmatch(t.Name); parts != nil && !t.Quoted {
		name, zone = parts[1], parts[2]
	}
	if len(t.Size) > 0 {
		sizes := make([]string, len(t.Size))
		for i, size := range t.Size {
			sizes[i] = strconv.Itoa(size)
		}
		name += "(" + strings.Join(sizes, ",") + ")"
	}
	if t.Array {
		zone += "[]"
	}
	return name + zone
}

// mark is short, and differs for each change.
func (c Alteration) mark() string {
	parts := []string{string(c.Operation), c.Schema, c.Table, c.Column, c.NewSchema, c.NewName}
	if c.Type != nil {
		parts = append(parts, typeSQL(c.Type))
	}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:6])
}
