// Package ddl says what a migration file does to which tables. What it cannot
// follow comes back as [Unreadable], and is never passed over.
package ddl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
)

// An Operation is a kind of change. A view counts as a table.
type Operation string

// The operations.
const (
	DropColumn    Operation = "drop-column"
	RetypeColumn  Operation = "retype-column"
	RenameColumn  Operation = "rename-column"
	DropTable     Operation = "drop-table"
	RenameTable   Operation = "rename-table"
	TruncateTable Operation = "truncate-table"
	ReplaceTable  Operation = "replace-table"
	DeleteRows    Operation = "delete-rows"
	// RedefineColumn changes how a view or a model computes a column. Only two catalogs show it.
	RedefineColumn Operation = "redefine-column"

	CreateTable Operation = "create-table"
	AddColumn   Operation = "add-column"
	// AlterTable leaves names, types and rows alone: an index, a constraint, a
	// default, a comment.
	AlterTable Operation = "alter-table"
	WriteRows  Operation = "write-rows"
	// Other is any other statement. It has a table only if it is about that table's readers.
	Other Operation = "other"

	Unreadable Operation = "unreadable"
)

// A Change is one thing that a statement does. It holds no literal.
type Change struct {
	Operation Operation
	// Alters is set if readers get other answers, though names and types stay.
	Alters Aspect
	Line   int
	// Table has the parts of the name, unquoted. Names are in lower case where
	// PostgreSQL would fold them.
	Table []string
	// Object is table, view or materialized view, where the statement says.
	Object string
	// Database and Schemas are what earlier statements chose for names that lack them.
	Database string
	Schemas  []string

	// Routine names a function that is dropped or replaced.
	Routine string

	Column    string
	NewColumn string
	NewTable  []string
	Type      *Type
	// Cast is set if a retype converts by a plain cast, and Computed if by any
	// other expression.
	Cast, Computed bool
	Cascade        bool
	// Conditional is set if the table or column to be made may be there already.
	Conditional bool
	// Required is set if an added column takes no null and is left with no default.
	Required bool
	notNull  bool
	// Why says what makes a statement Unreadable.
	Why string
}

// strayByte matches what is no text: NUL, a byte that is not UTF-8, and U+FFFD.
var strayByte = lazy.Regexp(`[\x00\x{FFFD}]`)

// Text decodes a file, so that it is the same whichever system saved it. A stray byte is an
// error, but in a comment or literal it is spelled in hex, so that different files stay different.
func Text(file []byte, platform string) (string, error) {
	text := strings.ReplaceAll(string(textfile.Decode(file)), "\r\n", "\n")
	for _, t := range sqlscan.Tokens(text, platform) {
		if at := strayByte.FindStringIndex(text[t.Start:t.End]); at != nil && t.Kind != sqlscan.Literal {
			line := 1 + strings.Count(text[:t.Start+at[0]], "\n")
			return "", fmt.Errorf("line %d is not UTF-8; save the file as UTF-8, or as UTF-16 with a byte-order mark", line)
		}
	}
	return strayByte.ReplaceAllStringFunc(text, func(b string) string { return fmt.Sprintf("\uFFFD(%x)", b) }), nil
}

// sectionMarker matches the comments of goose, sql-migrate and dbmate.
var sectionMarker = lazy.Regexp(`(?im)^--[ \t]*(?:\+goose[ \t]+|\+migrate[ \t]+|migrate:)(up|down)(?:[ \t].*)?$`)

// WithoutDown blanks the sections that only a rollback runs, and keeps the
// numbers of the lines. Like the tools, it goes by lines alone, so a marker in
// a quotation leaves that quotation open, which [Read] reports.
func WithoutDown(text string) (up string, found bool) {
	var kept strings.Builder
	from, sawUp, down := 0, false, false
	section := func(end int) {
		if down {
			kept.WriteString(strings.Repeat("\n", strings.Count(text[from:end], "\n")))
		} else {
			kept.WriteString(text[from:end])
		}
		from = end
	}
	for _, at := range sectionMarker.FindAllStringSubmatchIndex(text, -1) {
		section(at[0])
		isUp := strings.EqualFold(text[at[2]:at[3]], "up")
		// No tool would run a file that has no up section.
		sawUp, down = sawUp || isUp, sawUp && !isUp
		found = found || down
	}
	section(len(text))
	return kept.String(), found
}

// pythonMarker matches what Django's sqlmigrate prints in place of an operation such as RunPython.
var pythonMarker = lazy.Regexp(strings.ReplaceAll(`--.*CANNOT BE WRITTEN AS SQL`, " ", `[\t\pZ]+`))

// Read returns the changes of a script, in order. The platform is DataHub's name
// for the system, or empty if it is not known.
func Read(text, platform string) []Change {
	if platform == "mariadb" || platform == "tidb" {
		platform = "mysql"
	}
	r := &reader{text: text, platform: platform, line: 1}
	for _, tokens := range r.split(sqlscan.Tokens(text, platform)) {
		r.read(tokens)
	}
	line, from := 1, 0
	for _, at := range pythonMarker.FindAllStringIndex(text, -1) {
		line, from = line+strings.Count(text[from:at[0]], "\n"), at[0]
		r.changes = append(r.changes, Change{Operation: Unreadable, Line: line, Why: whyPython})
	}
	slices.SortStableFunc(r.changes, func(a, b Change) int { return a.Line - b.Line })
	return r.changes
}
