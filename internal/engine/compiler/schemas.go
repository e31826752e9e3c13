package compiler

import (
	"crypto/sha256"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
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
	return c.schemas.get(definitions, func() (found []toolSchema) {
		dialect.EachTool(definitions, func(tool, schema string) {
			if digest, ok := schemaDigest(schema); ok {
				found = append(found, toolSchema{c.tag(purposeTool, tool), digest})
			}
		})
		return found
	})
}
