package aspect

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// arrayKeys maps the path of an array, without selectors, to the fields that
// identify its elements. The field "" stands for the element itself.
type arrayKeys map[string][]string

var (
	bySelf        = []string{""}
	byDestination = []string{"destinationUrn"}
)

// templates are the keys that the server assumes when a patch names none.
var templates = map[string]arrayKeys{
	"globalTags":            {"tags": {"tag"}},
	"glossaryTerms":         {"terms": {"urn"}},
	"ownership":             {"owners": {"owner", "type"}},
	"domains":               {"domains": bySelf},
	"upstreamLineage":       {"upstreams": {"dataset"}},
	"structuredProperties":  {"properties": {"propertyUrn"}},
	"datasetProperties":     {"tags": bySelf},
	"dataJobInfo":           {},
	"dataFlowInfo":          {},
	"dataProductProperties": {"assets": byDestination},
	"chartInfo":             {"inputEdges": byDestination},
	"dashboardInfo": {
		"charts": bySelf, "datasets": bySelf,
		"chartEdges": byDestination, "datasetEdges": byDestination, "dashboards": byDestination,
	},
	"dataJobInputOutput": {
		"inputDatasets": bySelf, "outputDatasets": bySelf, "inputDatajobs": bySelf,
		"inputDatasetFields": bySelf, "outputDatasetFields": bySelf,
		"inputDatasetEdges": byDestination, "outputDatasetEdges": byDestination, "inputDatajobEdges": byDestination,
	},
	"editableSchemaMetadata": {
		"editableSchemaFieldInfo":                     {"fieldPath"},
		"editableSchemaFieldInfo/globalTags/tags":     {"tag"},
		"editableSchemaFieldInfo/glossaryTerms/terms": {"urn"},
	},
}

var unescapeSegment = strings.NewReplacer("~1", "/", "~0", "~")

// ApplyPatch changes value, the current value of the named aspect, as DataHub
// would. The patch is a list of operations, or an object with patch and
// arrayPrimaryKeys. Missing parents are created, and removing what is absent
// succeeds.
func ApplyPatch(name string, value map[string]any, patch any) error {
	keys := arrayKeys{}
	maps.Copy(keys, templates[name])
	_, patchable := templates[name]
	if document, ok := patch.(map[string]any); ok {
		patch = document["patch"]
		given, _ := document["arrayPrimaryKeys"].(map[string]any)
		for array, fields := range given {
			keys[array] = Strings(fields, "")
		}
		patchable = patchable || len(given) > 0 || document["forceGenericPatch"] == true
	}
	operations, ok := patch.([]any)
	if !ok {
		return fmt.Errorf("the patch of %s has no list of operations", name)
	}
	if !patchable {
		return fmt.Errorf("%s has no patch template: give arrayPrimaryKeys or forceGenericPatch", name)
	}
	for _, entry := range operations {
		fields, _ := entry.(map[string]any)
		op := operation{keys: keys, remove: fields["op"] == "remove", value: fields["value"]}
		pointer, rooted := strings.CutPrefix(text(fields["path"]), "/")
		adds := (fields["op"] == "add" || fields["op"] == "replace") && op.value != nil
		if !rooted || !adds && !op.remove {
			return fmt.Errorf("an operation on %s needs a path, and either add with a value or remove", name)
		}
		path := strings.Split(pointer, "/")
		for i := range path {
			path[i] = unescapeSegment.Replace(path[i])
		}
		if err := op.applyTo(value, "", path); err != nil {
			return fmt.Errorf("patching %s at /%s: %w", name, pointer, err)
		}
	}
	return nil
}

type operation struct {
	keys   arrayKeys
	remove bool
	value  any
}

func (op operation) applyTo(object map[string]any, parent string, path []string) error {
	name, rest := path[0], path[1:]
	list, isList := object[name].([]any)
	var err error
	switch keys := op.keys[parent+name]; {
	case len(rest) == 0 && op.remove:
		delete(object, name)
	case len(rest) == 0:
		object[name] = op.value
	case object[name] == nil && op.remove:
	case len(keys) > 0:
		object[name], err = op.applyToList(list, keys, parent+name+"/", rest)
	case name == "fineGrainedLineages":
		object[name], err = op.applyToColumnLineage(list, rest)
	case isList:
		err = errors.New("the array has no primary key")
	default:
		child, ok := object[name].(map[string]any)
		if !ok {
			child = map[string]any{}
			object[name] = child
		}
		err = op.applyTo(child, parent+name+"/", rest)
	}
	return err
}

func (op operation) applyToList(list []any, keys []string, parent string, path []string) ([]any, error) {
	selector := path[:min(len(keys), len(path))]
	rest := path[len(selector):]
	selected := func(element any) bool {
		for i, want := range selector {
			have := strings.Join(Strings(element, strings.ReplaceAll(keys[i], "␟", ".")), "")
			if have != want && (want != "*" || !op.remove) {
				return false
			}
		}
		return true
	}
	i := slices.IndexFunc(list, selected)
	switch {
	case op.remove && (len(rest) == 0 || i < 0):
		return slices.DeleteFunc(list, selected), nil
	case i < 0:
		i = len(list)
		list = append(list, map[string]any{keys[0]: selector[0]})
	}
	if len(rest) == 0 {
		list[i] = op.value
		return list, nil
	}
	element, ok := list[i].(map[string]any)
	if !ok {
		return nil, errors.New("the element is not an object")
	}
	return list, op.applyTo(element, parent, rest)
}

// applyToColumnLineage handles the one array whose elements are spelled out in
// the path: /operation/downstream field/query/upstream field.
func (op operation) applyToColumnLineage(list []any, path []string) ([]any, error) {
	fields := slices.DeleteFunc(slices.Clone(path), func(s string) bool { return urn.Type(s) != "schemaField" })
	if len(fields) != 2 {
		return nil, errors.New("the path must name a downstream and an upstream field")
	}
	downstream, upstream := fields[0], fields[1]
	for _, element := range list {
		if entry, ok := element.(map[string]any); ok && slices.Equal(Strings(entry, "downstreams"), []string{downstream}) {
			upstreams, _ := entry["upstreams"].([]any)
			upstreams = slices.DeleteFunc(upstreams, func(u any) bool { return u == upstream })
			if !op.remove {
				upstreams = append(upstreams, upstream)
			}
			entry["upstreams"] = upstreams
			return list, nil
		}
	}
	if op.remove {
		return list, nil
	}
	return append(list, map[string]any{
		"upstreamType": "FIELD_SET", "upstreams": []any{upstream},
		"downstreamType": "FIELD", "downstreams": []any{downstream}, "transformOperation": path[0],
	}), nil
}
