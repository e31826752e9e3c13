package metadata

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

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

func readSchema(d *decoder) *catalog.Schema {
	var metadata struct {
		Fields       []storedField `json:"fields"`
		LastModified stamp         `json:"lastModified"`
	}
	if !d.decode("schemaMetadata", &metadata) || len(metadata.Fields) == 0 {
		return nil
	}
	changed := aspect.Time(metadata.LastModified.Time)
	// Connectors seldom set lastModified. The first version is when DataHub
	// learnt of the table, and says nothing of a change.
	if stored := d.entity.Aspects["schemaMetadata"]; stored.Version != "" && stored.Version != "1" && stored.Modified.After(changed) {
		changed = stored.Modified
	}
	var fields []catalog.Field
	for _, stored := range metadata.Fields {
		if stored.FieldPath == "" {
			d.err = fmt.Errorf("a field in schemaMetadata of %s has no fieldPath", d.entity.URN)
		}
		path := urn.ParseFieldPath(stored.FieldPath)
		field := catalog.Field{
			Path: path.V1, RawPath: stored.FieldPath, Key: path.Key, NativeType: stored.NativeDataType,
			Nullable: stored.Nullable, Description: stored.Description, Labels: stored.Labelled.labels(),
		}
		for class := range stored.Type.Union {
			field.Type = max(field.Type, strings.TrimSuffix(strings.TrimPrefix(class, "com.linkedin.schema."), "Type"))
		}
		fields = append(fields, field)
	}
	schema := catalog.NewSchema(fields, changed)
	applyEdits(schema, d)
	return schema
}

// applyEdits adds what people attached to fields. An edit may have been made
// when the path had another version, type or case, and a label must not be lost
// to that.
func applyEdits(s *catalog.Schema, d *decoder) {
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
			s.Fields[i].Labels.Add(edit.Labelled.labels())
			s.Fields[i].Description = cmp.Or(edit.Description, s.Fields[i].Description)
		}
	}
}
