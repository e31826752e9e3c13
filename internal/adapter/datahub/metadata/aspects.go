package metadata

import (
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
)

// ParseSchema reads the value of an entity's schemaMetadata. A schema with no
// fields is nil.
func ParseSchema(entity string, value []byte) (*catalog.Schema, error) {
	d := &decoder{entity: datahub.Entity{URN: entity, Aspects: map[string]datahub.Aspect{"schemaMetadata": {Value: value}}}}
	schema := readSchema(d)
	return schema, d.err
}

// DescribingAspects names the aspects that hold the description of an entity of
// the given type.
func DescribingAspects(entityType string) []string { return describing[entityType] }

// Aspects holds, by URN and name, the aspects that assets are built from, and each assertion's latest run.
type Aspects map[string]map[string]datahub.Aspect
