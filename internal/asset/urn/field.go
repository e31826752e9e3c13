package urn

import "strings"

// SchemaField returns the URN of a field of the entity parent.
func SchemaField(parent, fieldPath string) string {
	return prefix + "schemaField:(" + parent + "," + Encode(fieldPath) + ")"
}

// A FieldPath is a path to a field, without the types that version 2 puts in it.
// Two paths that differ only in type are equal, so a retyped field is not
// mistaken for one removed and one added.
type FieldPath struct {
	// V1 is the dotted form, such as address.zip. It is empty for a message
	// that is one bare value.
	V1 string
	// Key is set for a field of a message's key.
	Key bool
}

// ParseFieldPath reads a path of either version.
func ParseFieldPath(path string) FieldPath {
	if !strings.HasPrefix(path, "[version=") {
		return FieldPath{V1: path}
	}
	var field FieldPath
	var names []string
	for path != "" {
		var segment string
		if isAnnotation(path) {
			// A type's name can hold dots and brackets of its own.
			segment, path, _ = strings.Cut(path, "].")
			field.Key = field.Key || strings.EqualFold(strings.TrimSuffix(segment, "]"), "[key=true")
			continue
		}
		segment, path, _ = strings.Cut(path, ".")
		names = append(names, segment)
	}
	field.V1 = strings.Join(names, ".")
	return field
}

func isAnnotation(path string) bool {
	return strings.HasPrefix(path, "[type=") || strings.HasPrefix(path, "[version=") || strings.HasPrefix(path, "[key=")
}
