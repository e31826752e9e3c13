package metadata

import (
	"cmp"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
)

// ParseSchema reads the value of an entity's schemaMetadata. A schema with no
// fields is nil.
func ParseSchema(entity string, value []byte) (*catalog.Schema, error) {
	d := decoderOf(entity, "schemaMetadata", value)
	schema := readSchema(d)
	return schema, d.err
}

// ParseScope reads the value of an assertion's [AssertionInfo]. One that cannot be read may check anything.
func ParseScope(assertion string, value []byte) *change.Scope {
	return cmp.Or(readScope(decoderOf(assertion, AssertionInfo, value)), new(change.Scope))
}

func decoderOf(entity, name string, value []byte) *decoder {
	return &decoder{entity: datahub.Entity{URN: entity, Aspects: map[string]datahub.Aspect{name: {Value: value}}}}
}

// DescribingAspects names the aspects that hold the description of an entity of
// the given type.
func DescribingAspects(entityType string) []string { return describing[entityType] }

// Aspects holds, by URN and name, the aspects that assets are built from, and each assertion's latest run.
type Aspects map[string]map[string]datahub.Aspect
