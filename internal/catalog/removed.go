package catalog

import "context"

// WithRemoved returns a view of the catalog in which soft-deleted entities still
// exist. What was built through one is a descendant all the same.
func (c *Catalog) WithRemoved() *Catalog { return &Catalog{source: undeleted{c.source}, ttl: c.ttl} }

type undeleted struct{ source }

func (u undeleted) entities(ctx context.Context, urns []string) ([]*Asset, error) {
	found, err := u.source.entities(ctx, urns)
	entities := make([]*Asset, len(found))
	for i, entity := range found {
		if entities[i] = entity; entity != nil && entity.removed {
			entities[i] = new(*entity)
			entities[i].removed = false
		}
	}
	return entities, err
}
