package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

// SchemaCheck returns the check of redacted content against a tool's output schema. A
// schema that cannot be used refuses nothing. No file or URL is loaded.
func SchemaCheck(text jsontext.Value) Check {
	compiled := sync.OnceValue(func() *jsonschema.Resolved { return compileSchema(text) })
	return func(structured []byte) bool {
		if compiled() == nil {
			return true
		}
		var value any
		err := json.Unmarshal(structured, &value, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		return err == nil && compiled().Validate(value) == nil
	}
}

func compileSchema(text jsontext.Value) *jsonschema.Resolved {
	var document map[string]any
	if json.Unmarshal(text, &document, jsontext.AllowDuplicateNames(true)) != nil || document == nil {
		return nil
	}
	// The library knows only draft 7 and, by default, 2020-12.
	draft, _ := document["$schema"].(string)
	delete(document, "$schema")
	if strings.Contains(draft, "/draft-0") {
		document["$schema"] = "http://json-schema.org/draft-07/schema#"
	}
	all, ok := linkSchemas(document)
	if !ok {
		return nil
	}
	for _, s := range all {
		adaptKeywords(s.keywords)
	}
	adapted, err := json.Marshal(document)
	var schema jsonschema.Schema
	if err != nil || schema.UnmarshalJSON(adapted) != nil {
		return nil
	}
	resolved, _ := schema.Resolve(nil)
	return resolved
}

// strictFormats are those of which no value can hold a mask.
var strictFormats = strings.Fields(`date date-time time duration period email idn-email hostname idn-hostname ipv4 ipv6
	uri uri-reference iri iri-reference url uuid semver`)

// adaptKeywords rewrites those that the library reads otherwise than clients do.
func adaptKeywords(keywords map[string]any) {
	// Some clients check formats, and the library does not.
	if format, _ := keywords["format"].(string); slices.Contains(strictFormats, format) {
		masked := map[string]any{"type": "string", "pattern": regexp.QuoteMeta(Mask)}
		others, _ := keywords["allOf"].([]any)
		keywords["allOf"] = append(others, map[string]any{"not": masked})
	}
	// The library divides in floating point, and a redacted number is a multiple of any.
	delete(keywords, "multipleOf")
	// In draft 4 these are flags.
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		switch keywords[exclusive] {
		case true:
			keywords[exclusive] = keywords[bound]
		case false:
			delete(keywords, exclusive)
		}
	}
}
