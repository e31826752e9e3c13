package catalog

import (
	"context"
	"maps"
	"slices"
)

// Derivations returns a view of the catalog for finding all that was built from
// an entity. In it, soft-deleted entities still exist, a model's deployments are
// downstream of the model, and siblings are downstream of each other.
func (c *Catalog) Derivations() *Catalog {
	return &Catalog{source: derivations{c.source}, ttl: c.ttl, snapshots: c.snapshots}
}

type derivations struct{ Source }

func (d derivations) Entities(ctx context.Context, urns []string) ([]*Asset, error) {
	found, err := d.Source.Entities(ctx, urns)
	entities := slices.Clone(found)
	for i, entity := range found {
		if entity == nil || !entity.Removed && entity.Targets[Deployed] == nil && entity.Targets[Sibling] == nil {
			continue
		}
		own := *entity
		own.Removed = false
		own.Targets = maps.Clone(own.Targets)
		if own.Targets != nil {
			own.Targets[Downstream] = slices.Concat(own.Targets[Downstream], own.Targets[Deployed], own.Targets[Sibling])
			delete(own.Targets, Sibling)
		}
		entities[i] = &own
	}
	return entities, err
}
