package catalog

import (
	"context"
	"maps"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
)

// Derivations returns a view of the catalog for finding all that was built from
// an entity. In it, soft-deleted entities still exist, and a model's deployments
// are downstream of the model.
func (c *Catalog) Derivations() *Catalog { return &Catalog{source: derivations{c.source}, ttl: c.ttl} }

type derivations struct{ source }

func (d derivations) entities(ctx context.Context, urns []string) ([]*Asset, error) {
	found, err := d.source.entities(ctx, urns)
	entities := slices.Clone(found)
	for i, entity := range found {
		if entity == nil || !entity.removed && entity.targets[aspect.Deployed] == nil {
			continue
		}
		own := *entity
		own.removed = false
		own.targets = maps.Clone(own.targets)
		if own.targets != nil {
			own.targets[aspect.Downstream] = slices.Concat(own.targets[aspect.Downstream], own.targets[aspect.Deployed])
		}
		entities[i] = &own
	}
	return entities, err
}
