package compiler

import (
	"crypto/sha256"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// schemaDigest hashes the canonical form of a JSON schema.
func schemaDigest(schema string) (digest [32]byte, ok bool) {
	value := jsontext.Value(schema)
	if value.Kind() != '{' || value.Canonicalize() != nil {
		return digest, false
	}
	return sha256.Sum256(value), true
}

// offeredTools digests the parameter schemas in tool definitions. An agent
// sends the same definitions with every model call, hence the cache.
func (c *Compiler) offeredTools(definitions string) []toolSchema {
	return c.schemas.get(definitions, func() []toolSchema {
		return c.appendSchemas(nil, gjson.Parse(definitions), 4)
	})
}

func (c *Compiler) appendSchemas(found []toolSchema, value gjson.Result, depth int) []toolSchema {
	if depth == 0 || !value.IsArray() && !value.IsObject() {
		return found
	}
	var tool, schema string
	value.ForEach(func(name, member gjson.Result) bool {
		switch name.Str {
		case "", "function", "functionDeclarations", "function_declarations", "function_tools", "toolSpec":
			if member.Type == gjson.String && value.IsArray() {
				member = gjson.Parse(member.Str)
			}
			found = c.appendSchemas(found, member, depth-1)
		case "name":
			tool = member.Str
		case "parameters", "inputSchema", "input_schema", "parameters_json_schema", "parametersJsonSchema":
			schema = member.Raw
		}
		return true
	})
	if digest, ok := schemaDigest(schema); ok && tool != "" {
		found = append(found, toolSchema{c.tag(purposeTool, tool), digest})
	}
	return found
}
