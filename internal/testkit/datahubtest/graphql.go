package datahubtest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// ServeGraphQL adds the operations that mcp-server-datahub sends for search,
// get_entities, list_schema_fields, get_dataset_queries, update_description and
// add_tags. They are told apart by name, and selections are not read.
func (s *Server) ServeGraphQL() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.servesMCP = true
}

var operationName = regexp.MustCompile(`(?m)^\s*(?:query|mutation)\s+(\w+)`)

// graphQL answers 200 even when it fails, as the server does.
func (s *Server) graphQL(c *call) reply {
	operation := textAt(c.body, "operationName")
	if named := operationName.FindStringSubmatch(textAt(c.body, "query")); operation == "" && named != nil {
		operation = named[1]
	}
	data, err := s.resolve(operation, valueAt(c.body, "variables"))
	if err != nil {
		return ok(object{"errors": []any{object{"message": err.Error(), "extensions": object{"code": 400, "type": "BAD_REQUEST"}}}})
	}
	return ok(object{"data": data})
}

func (s *Server) resolve(operation string, variables any) (object, error) {
	input := valueAt(variables, "input")
	if operation == "getSemanticSearchConfig" {
		return s.semanticSearch(), nil
	}
	if !s.servesMCP {
		return nil, fmt.Errorf("call ServeGraphQL for the operation %q", operation)
	}
	switch operation {
	case "getRelatedDocuments":
		return object{"entity": object{"relatedDocuments": s.relatedDocuments(textAt(variables, "urn"), input)}}, nil
	case "getMe", "getUserDefaultView":
		return object{"me": object{"corpUser": object{"urn": actor, "username": "datahub", "exists": true}}}, nil
	case "getGlobalViewsSettings":
		return object{"globalViewsSettings": object{"defaultView": nil}}, nil
	case "documentSearch":
		return object{"searchAcrossEntities": s.searchResults("document", "*")}, nil
	case "search":
		return object{"searchAcrossEntities": s.searchResults("dataset", textAt(variables, "query"))}, nil
	case "GetEntity", "getEntity":
		return object{"entity": s.graphEntity(textAt(variables, "urn"))}, nil
	case "getTags":
		var tags []any
		for _, tag := range listAt(variables, "urns") {
			tags = append(tags, s.graphEntity(textAt(tag)))
		}
		return object{"entities": tags}, nil
	case "listQueries":
		return object{"listQueries": s.queries(fmt.Sprint(valueAt(input, "orFilters")))}, nil
	case "updateDescription":
		return object{operation: true}, s.editAspect(input, "editableDatasetProperties", func(value object) { value["description"] = textAt(input, "description") })
	case "batchAddTags":
		return object{operation: true}, s.addTags(listAt(input, "resources"), listAt(input, "tagUrns"))
	}
	return nil, fmt.Errorf("the stand-in has no GraphQL operation %q", operation)
}

func valueAt(value any, path ...string) any {
	for _, name := range path {
		members, _ := value.(object)
		value = members[name]
	}
	return value
}

func textAt(value any, path ...string) string {
	text, _ := valueAt(value, path...).(string)
	return text
}

func listAt(value any, path ...string) []any {
	list, _ := valueAt(value, path...).([]any)
	return list
}

func (s *Server) valueOf(entity, name string) object {
	if stored := s.entities[entity][name]; stored != nil {
		return stored.value
	}
	return nil
}

// graphEntity makes up an entity for any URN, as the server does.
func (s *Server) graphEntity(entity string) object {
	properties := s.valueOf(entity, typeOf(entity)+"Properties")
	custom, _ := properties["customProperties"].(object)
	var pairs, fields []any
	for _, key := range slices.Sorted(maps.Keys(custom)) {
		pairs = append(pairs, object{"key": key, "value": custom[key]})
	}
	for _, field := range listAt(s.valueOf(entity, "schemaMetadata"), "fields") {
		fields = append(fields, object{
			"fieldPath": valueAt(field, "fieldPath"), "nativeDataType": valueAt(field, "nativeDataType"),
			"description": valueAt(field, "description"), "tags": graphTags(valueAt(field, "globalTags")),
		})
	}
	return object{
		"urn": entity, "type": strings.ToUpper(typeOf(entity)), "tags": graphTags(s.valueOf(entity, "globalTags")),
		"properties":         object{"name": properties["name"], "description": properties["description"], "customProperties": pairs},
		"editableProperties": object{"description": s.valueOf(entity, "editableDatasetProperties")["description"]},
		"schemaMetadata":     object{"fields": fields},
	}
}

func graphTags(globalTags any) object {
	var tags []any
	for _, association := range listAt(globalTags, "tags") {
		tags = append(tags, object{"tag": object{"urn": textAt(association, "tag"), "properties": object{"name": strings.TrimPrefix(textAt(association, "tag"), "urn:li:tag:")}}})
	}
	return object{"tags": tags}
}

func (s *Server) searchResults(entityType, query string) object {
	var results []any
	for _, entity := range slices.Sorted(maps.Keys(s.entities)) {
		if typeOf(entity) == entityType && strings.Contains(entity, strings.Trim(strings.TrimPrefix(query, "/q"), " *")) {
			results = append(results, object{"entity": object{"urn": entity, "properties": object{"name": s.valueOf(entity, entityType+"Properties")["name"]}}})
		}
	}
	return object{"start": 0, "count": len(results), "total": len(results), "searchResults": results}
}

// queries returns those with a subject that the filters name.
func (s *Server) queries(filters string) object {
	var found []any
	for _, query := range slices.Sorted(maps.Keys(s.entities)) {
		for _, subject := range listAt(s.valueOf(query, "querySubjects"), "subjects") {
			if entity := textAt(subject, "entity"); strings.Contains(filters, entity) {
				found = append(found, object{"urn": query, "properties": s.valueOf(query, "queryProperties"), "subjects": []any{object{"dataset": object{"urn": entity}}}})
			}
		}
	}
	return object{"start": 0, "count": len(found), "total": len(found), "queries": found}
}

// editAspect changes an aspect of a whole entity. Unlike the other APIs, GraphQL
// refuses an entity that does not exist.
func (s *Server) editAspect(resource any, name string, edit func(object)) error {
	entity := textAt(resource, "resourceUrn")
	if s.entities[entity] == nil || textAt(resource, "subResource") != "" {
		return fmt.Errorf("failed to update %s: it does not exist, or a column was named", entity)
	}
	value := clone(s.valueOf(entity, name)).(object)
	edit(value)
	return s.commit([]proposal{{entity: entity, aspect: name, value: value}}).err()
}

func (s *Server) addTags(resources, tags []any) error {
	for _, resource := range resources {
		for _, tag := range tags {
			if s.entities[textAt(tag)] == nil {
				return fmt.Errorf("failed to validate label with urn %s: it does not exist", tag)
			}
			err := s.editAspect(resource, "globalTags", func(value object) {
				if have := listAt(value, "tags"); !slices.ContainsFunc(have, func(t any) bool { return valueAt(t, "tag") == tag }) {
					value["tags"] = append(have, object{"tag": tag})
				}
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
