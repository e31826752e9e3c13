package mcl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// dotted names a field. A message that is one bare value has the path ".".
func dotted(path string) string { return cmp.Or(urn.ParseFieldPath(path).V1, ".") }

// pathType returns the last type that a version 2 path spells out. Those before
// it belong to the records around the field.
func pathType(path string) string {
	const opening = "[type="
	start := strings.LastIndex(path, opening)
	if start < 0 || !strings.HasPrefix(path, "[version=2") {
		return ""
	}
	name, _, _ := strings.Cut(path[start+len(opening):], "]")
	return name
}

func reduceSchema(dataset string, value []byte) (state change.State, err error) {
	schema, err := metadata.ParseSchema(dataset, value)
	if err != nil {
		return state, shape(err)
	}
	if schema == nil {
		return state, nil
	}
	return SchemaState(dataset, schema), nil
}

// SchemaState returns the state of a dataset's [SchemaAspect], from whatever source.
func SchemaState(dataset string, schema *catalog.Schema) (state change.State) {
	// Each member of a union has a path of its own, and they are one field.
	type spellings struct{ types, natives, pathTypes, descriptions []string }
	fields := map[change.Field]spellings{}
	for _, f := range schema.Fields {
		name := change.Field{Path: dotted(f.RawPath), Key: f.Key}
		s := fields[name]
		s.types = append(s.types, f.Type+" "+strings.ToLower(f.NativeType))
		s.natives = append(s.natives, f.NativeType)
		s.pathTypes = append(s.pathTypes, pathType(f.RawPath))
		s.descriptions = append(s.descriptions, strings.Join(strings.Fields(f.Description), " "))
		fields[name] = s
	}
	joined := func(texts []string) string {
		slices.Sort(texts)
		return strings.TrimSpace(strings.Join(slices.Compact(texts), "\n"))
	}
	state.Schema = schema.Digest
	descriptions := map[string][]string{}
	for field, s := range fields {
		field.Type = change.Fingerprint(joined(s.types))
		if len(s.natives) == 1 {
			field.Native = change.NativeType(s.natives[0])
		}
		if types := joined(s.pathTypes); types != "" {
			field.PathType = change.Fingerprint(types)
		}
		state.Fields = append(state.Fields, field)
		descriptions[field.Path] = append(descriptions[field.Path], s.descriptions...)
	}
	for path, texts := range descriptions {
		if text := joined(texts); text != "" {
			state.Marks = append(state.Marks, change.Mark{Asset: dataset, Kind: change.DescriptionChanged, Field: path, Digest: change.Digest(text)})
		}
	}
	slices.SortFunc(state.Fields, func(a, b change.Field) int {
		if order := cmp.Compare(a.Path, b.Path); order != 0 || a.Key == b.Key {
			return order
		} else if a.Key {
			return -1
		}
		return 1
	})
	return state
}
