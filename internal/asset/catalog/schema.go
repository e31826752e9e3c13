package catalog

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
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
}

type storedField struct {
	FieldPath      string `json:"fieldPath"`
	NativeDataType string `json:"nativeDataType"`
	Type           struct {
		Union map[string]struct{} `json:"type"`
	} `json:"type"`
	Nullable    bool     `json:"nullable"`
	Description string   `json:"description"`
	Labelled    labelled `json:",embed"`
}

func readSchema(d *decoder) *Schema {
	var metadata struct {
		Fields       []storedField `json:"fields"`
		LastModified stamp         `json:"lastModified"`
	}
	if !d.decode("schemaMetadata", &metadata) || len(metadata.Fields) == 0 {
		return nil
	}
	schema := &Schema{Changed: timeOf(metadata.LastModified.Time)}
	// Connectors seldom set lastModified. The first version is when DataHub
	// learnt of the table, and says nothing of a change.
	if stored := d.entity.Aspects["schemaMetadata"]; stored.Version != "" && stored.Version != "1" && stored.Modified.After(schema.Changed) {
		schema.Changed = stored.Modified
	}
	for _, stored := range metadata.Fields {
		if stored.FieldPath == "" {
			d.err = fmt.Errorf("a field in schemaMetadata of %s has no fieldPath", d.entity.URN)
		}
		path := urn.ParseFieldPath(stored.FieldPath)
		field := Field{
			Path: path.V1, RawPath: stored.FieldPath, Key: path.Key, NativeType: stored.NativeDataType,
			Nullable: stored.Nullable, Description: stored.Description, Labels: stored.Labelled.labels(),
		}
		for class := range stored.Type.Union {
			field.Type = max(field.Type, strings.TrimSuffix(strings.TrimPrefix(class, "com.linkedin.schema."), "Type"))
		}
		schema.Fields = append(schema.Fields, field)
	}
	schema.Columns = columnsOf(schema.Fields)
	schema.Digest = digestOf(schema.Fields)
	schema.applyEdits(d)
	return schema
}

// applyEdits adds what people attached to fields. An edit may have been made
// when the path had another version, type or case, and a label must not be lost
// to that.
func (s *Schema) applyEdits(d *decoder) {
	var editable struct {
		Fields []storedField `json:"editableSchemaFieldInfo"`
	}
	if !d.decode("editableSchemaMetadata", &editable) {
		return
	}
	exact, folded := map[string][]int{}, map[string][]int{}
	for i, field := range s.Fields {
		exact[field.Path] = append(exact[field.Path], i)
		folded[strings.ToLower(field.Path)] = append(folded[strings.ToLower(field.Path)], i)
	}
	for _, edit := range editable.Fields {
		path := urn.ParseFieldPath(edit.FieldPath).V1
		matches := exact[path]
		if matches == nil {
			matches = folded[strings.ToLower(path)]
		}
		for _, i := range matches {
			s.Fields[i].Labels.add(edit.Labelled.labels())
			s.Fields[i].Description = cmp.Or(edit.Description, s.Fields[i].Description)
		}
	}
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
