package api

import (
	"cmp"
	_ "embed"
	stdjson "encoding/json"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
)

// outline is the description without the routes of this package, which follow
// from their endpoints and the types of their answers.
//
//go:embed openapi.yaml
var outline []byte

type object = map[string]any

const schemas = "#/components/schemas/"

func describe(endpoints []endpoint) jsontext.Value {
	var document object
	if err := yaml.Unmarshal(outline, &document); err != nil {
		panic(err) // It is embedded, and a test reads it.
	}
	named := map[reflect.Type]string{reflect.TypeFor[status.Answer](): schemas + "Status", reflect.TypeFor[jsontext.Value](): schemas + "Object"}
	shared := []reflect.Type{reflect.TypeFor[impact.Finding](), reflect.TypeFor[status.Changes](), reflect.TypeFor[query.Verification]()}
	for _, e := range endpoints {
		shared = append(shared, e.answer)
	}
	for _, each := range shared {
		named[each] = cmp.Or(named[each], schemas+each.Name())
	}
	components := document["components"].(object)["schemas"].(object)
	for each, ref := range named {
		if name := strings.TrimPrefix(ref, schemas); components[name] == nil {
			components[name] = query.Schema(each, named)
		}
	}
	for _, e := range endpoints {
		document["paths"].(object)[e.path] = object{"get": e.operation(named[e.answer])}
	}
	data, err := stdjson.Marshal(document)
	if err != nil {
		panic(err) // Likewise.
	}
	return data
}

func (e *endpoint) operation(answer string) object {
	refusal := object{"$ref": "#/components/responses/Refusal"}
	responses := object{
		"200":     object{"description": "The answer", "content": object{"application/json": object{"schema": object{"$ref": answer}}}},
		"default": refusal,
	}
	parameters := []object{}
	if strings.Contains(e.path, "{id}") {
		parameters = append(parameters, object{"$ref": "#/components/parameters/id"})
	}
	for _, p := range e.parameters {
		schema := object{"type": cmp.Or(p.kind, "string")}
		if p.kind == "array" {
			schema["items"] = object{"type": "string"}
		}
		parameters = append(parameters, object{"name": p.name, "in": "query", "description": p.description, "required": p.required, "schema": schema})
	}
	return object{"operationId": e.name, "summary": e.summary, "parameters": parameters, "responses": responses}
}
