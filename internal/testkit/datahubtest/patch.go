package datahubtest

import (
	"maps"
	"slices"
	"strings"
)

// templates give the keys of the arrays in the aspects that take a patch which names none.
var templates = map[string]map[string][]string{
	"globalTags": {"tags": {"tag"}}, "glossaryTerms": {"terms": {"urn"}}, "ownership": {"owners": {"owner", "type"}},
	"upstreamLineage": {"upstreams": {"dataset"}}, "structuredProperties": {"properties": {"propertyUrn"}}, "datasetProperties": {},
}

// applyPatch changes value as DataHub does: each keyed array becomes nested maps, the operations
// are applied, and the maps become arrays again. So elements with equal keys merge, even if no
// operation touches them. It reports whether the patch could be applied.
func (s *Server) applyPatch(name string, value object, document any) bool {
	keys, patchable := templates[name]
	operations, bare := document.([]any)
	if !bare {
		operations = listAt(document, "patch")
	}
	if given, _ := valueAt(document, "arrayPrimaryKeys").(object); len(given) > 0 || valueAt(document, "forceGenericPatch") == true {
		keys, patchable = map[string][]string{}, true
		for array := range given {
			keys[array] = stringsAt(given, array)
		}
	}
	if !patchable {
		return false
	}
	for array, fields := range keys {
		tree := object{}
		for _, element := range listAt(value, array) {
			path := make([]string, len(fields))
			for i, field := range fields {
				path[i] = textAt(element, strings.Split(field, "␟")...)
			}
			setAt(tree, path, element)
		}
		value[array] = tree
	}
	for _, operation := range operations {
		pointer := textAt(operation, "path")
		if !strings.HasPrefix(pointer, "/") || s.switches.BrokenPatchPaths && strings.HasSuffix(pointer, "/") {
			return false
		}
		path := strings.Split(pointer[1:], "/")
		for i, segment := range path {
			path[i] = strings.ReplaceAll(strings.ReplaceAll(segment, "~1", "/"), "~0", "~")
		}
		if path[0] == "fineGrainedLineages" && len(path) == 5 {
			patchColumns(value, path[1], path[2], path[4], textAt(operation, "op") != "remove")
		} else if textAt(operation, "op") != "remove" {
			setAt(value, path, valueAt(operation, "value"))
		} else if parent, exists := valueAt(value, path[:len(path)-1]...).(object); exists {
			delete(parent, path[len(path)-1])
		}
	}
	for array, fields := range keys {
		value[array] = leaves(value[array], len(fields))
	}
	return true
}

// patchColumns adds or removes one upstream of a column, which a patch names in its path alone.
func patchColumns(lineage object, transform, column, upstream string, add bool) {
	edges := listAt(lineage, "fineGrainedLineages")
	i := slices.IndexFunc(edges, func(edge any) bool {
		return textAt(edge, "transformOperation") == transform && slices.Contains(stringsAt(edge, "downstreams"), column)
	})
	if i < 0 {
		i = len(edges)
		edges = append(edges, object{"transformOperation": transform, "upstreamType": "FIELD_SET", "downstreamType": "FIELD", "downstreams": []any{column}})
	}
	upstreams := slices.DeleteFunc(listAt(edges[i], "upstreams"), func(held any) bool { return held == upstream })
	if add {
		upstreams = append(upstreams, upstream)
	}
	edges[i].(object)["upstreams"] = upstreams
	if len(upstreams) == 0 {
		edges = slices.Delete(edges, i, i+1)
	}
	lineage["fineGrainedLineages"] = edges
}

func setAt(tree object, path []string, value any) {
	for _, name := range path[:len(path)-1] {
		if _, exists := tree[name].(object); !exists {
			tree[name] = object{}
		}
		tree = tree[name].(object)
	}
	tree[path[len(path)-1]] = value
}

func leaves(node any, depth int) []any {
	tree, isTree := node.(object)
	if depth == 0 || !isTree {
		return elements(node)
	}
	list := []any{}
	for _, key := range slices.Sorted(maps.Keys(tree)) {
		list = append(list, leaves(tree[key], depth-1)...)
	}
	return list
}
