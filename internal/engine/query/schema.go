package query

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
)

// Schema describes the JSON of an answer, as go-json-experiment writes it. Each
// type in named gets a reference in its place. Objects stay open to new members.
func Schema(answer reflect.Type, named map[reflect.Type]string) *jsonschema.Schema {
	states := make([]any, len(worstFirst))
	for i, state := range worstFirst {
		states[i] = string(state)
	}
	known := map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[time.Time]():         {Type: "string", Format: "date-time"},
		reflect.TypeFor[materiality.State](): {Type: "string", Enum: states},
		reflect.TypeFor[Proof]():             {Type: "string", Enum: []any{string(VerifiedNow), string(VerifiedAtIngestion), string(Failed)}},
	}
	for each, ref := range named {
		if each != answer {
			known[each] = &jsonschema.Schema{Ref: ref}
		}
	}
	schema, err := jsonschema.ForType(answer, &jsonschema.ForOptions{TypeSchemas: known})
	if err != nil {
		panic(err) // The types are ours, and a test describes each.
	}
	loosen(schema)
	return schema
}

func loosen(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if slices.Contains(s.Types, "array") {
		s.Type, s.Types = "array", nil
	}
	if s.Properties != nil {
		s.AdditionalProperties = nil
	}
	for _, inner := range append(slices.Collect(maps.Values(s.Properties)), s.Items) {
		loosen(inner)
	}
}
