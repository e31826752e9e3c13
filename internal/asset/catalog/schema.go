package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Schema is a dataset's fields as the catalog has them.
type Schema struct {
	// Columns are the top-level names, in the catalog's order and spelling.
	Columns []string
	// Fields include the nested ones.
	Fields []Field
	// Digest is a SHA-256 in hex of the fields' paths and types. Their order,
	// descriptions and labels do not count.
	Digest string
	// Changed is when the schema was last written with other contents, which may
	// have been only a description. It is zero if no change is known.
	Changed time.Time
}

// NewSchema returns the schema that has some fields.
func NewSchema(fields []Field, changed time.Time) *Schema {
	return &Schema{Columns: columnsOf(fields), Fields: fields, Digest: digestOf(fields), Changed: changed}
}

// A Field is a column, or a part of one.
type Field struct {
	// Path is dotted and holds no types. RawPath is as the catalog spells it.
	Path, RawPath string
	// Key is set for a field of a message's key.
	Key bool
	// Type is DataHub's class of type, such as Number, and NativeType the
	// platform's own.
	Type, NativeType string
	Nullable         bool
	Description      string
	Labels           Labels
	// GeneratedFrom has the names in a generated column's expression, in lower case, or "*" if they are not known.
	GeneratedFrom []string
}

// columnsOf takes a dotted path to be nested only if its parent is a field too,
// because a column's own name can hold a dot.
func columnsOf(fields []Field) []string {
	paths, listed := map[string]bool{}, map[string]bool{"": true}
	for _, field := range fields {
		paths[field.Path] = true
	}
	var columns []string
	for _, field := range fields {
		column := field.Path
		for i := 1; i < len(column); i++ {
			if column[i] == '.' && paths[column[:i]] {
				column = column[:i]
			}
		}
		if !listed[column] {
			columns = append(columns, column)
			listed[column] = true
		}
	}
	return columns
}

// digestOf is signed into receipts, so what it hashes must not change.
func digestOf(fields []Field) string {
	lines := make([]string, len(fields))
	for i, f := range fields {
		lines[i] = fmt.Sprintf("%d:%s %d:%s %d:%s %t\n", len(f.Path), f.Path, len(f.Type), f.Type, len(f.NativeType), f.NativeType, f.Key)
	}
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(strings.Join(lines, "")))
	return hex.EncodeToString(sum[:])
}
