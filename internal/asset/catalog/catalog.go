// Package catalog answers questions about assets from any [Source], and resolves the
// names of tables to datasets ([Resolver]).
//
// Everywhere, an error means "could not read", and never "absent". What the
// catalog returns is shared with its cache and must not be modified.
package catalog

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// A Catalog answers questions about assets. It is safe for concurrent use.
type Catalog struct {
	source Source
	// ttl is how long an answer stays good.
	ttl time.Duration
	// generation changes when answers derived from the source may be out of date.
	generation atomic.Uint64
	// snapshots is nil unless the catalog answers from what was read whole.
	snapshots *latest
}

// New returns the catalog of a source, whose answers stay good for ttl.
func New(source Source, ttl time.Duration) *Catalog { return &Catalog{source: source, ttl: ttl} }

// A Source holds the facts from which a Catalog derives every answer, so that
// two sources cannot differ in their rules.
type Source interface {
	// Entities returns an element for each URN: nil if it never existed, and
	// otherwise what its own aspects say.
	Entities(ctx context.Context, urns []string) ([]*Asset, error)
	// Holders returns the entities with an edge in which target has the role.
	Holders(ctx context.Context, target string, role Role) ([]string, error)
	// Datasets may lag, and list one that is gone.
	Datasets(ctx context.Context) ([]string, error)
	// Forget drops what is cached about an entity.
	Forget(urn string)
}

// Exists reports which of urns are in the catalog and not soft-deleted.
func (c *Catalog) Exists(ctx context.Context, urns ...string) (map[string]bool, error) {
	entities, err := c.source.Entities(ctx, urns)
	if err != nil {
		return nil, err
	}
	exists := make(map[string]bool, len(urns))
	for _, entity := range entities {
		if entity.Exists() {
			exists[entity.URN] = true
		}
	}
	return exists, nil
}

// Schema returns a dataset's schema, or nil if the dataset is absent or the
// catalog has no schema for it. Its fields lack the labels of their schemaField
// entities, which [Catalog.Assets] adds at the cost of another read.
func (c *Catalog) Schema(ctx context.Context, dataset string) (*Schema, error) {
	entities, err := c.source.Entities(ctx, []string{dataset})
	if err != nil || !entities[0].Exists() {
		return nil, err
	}
	return entities[0].Schema, nil
}

// Assets returns entities of any type by URN, and leaves out those that are
// absent or soft-deleted. Each also has the labels, owners and domains of its siblings.
func (c *Catalog) Assets(ctx context.Context, urns ...string) (map[string]*Asset, error) {
	groups, err := c.groups(ctx, urns)
	if err != nil {
		return nil, err
	}
	own, err := c.ownAssets(ctx, expand(urns, groups))
	if err != nil || len(groups) == 0 {
		return own, err
	}
	assets := make(map[string]*Asset, len(urns))
	for _, entity := range urns {
		if own[entity] == nil {
			continue
		}
		assets[entity] = own[entity]
		for _, twin := range without(groups[entity], entity) {
			if own[twin] != nil {
				assets[entity] = assets[entity].withSibling(own[twin])
			}
		}
	}
	return assets, nil
}

func (c *Catalog) ownAssets(ctx context.Context, urns []string) (map[string]*Asset, error) {
	entities, err := c.source.Entities(ctx, urns)
	if err != nil {
		return nil, err
	}
	assets := make(map[string]*Asset, len(urns))
	type place struct {
		asset string
		field int
	}
	var fieldURNs []string
	var places []place
	for _, entity := range entities {
		if !entity.Exists() || assets[entity.URN] != nil {
			continue
		}
		assets[entity.URN] = entity
		for i, field := range entity.fields() {
			// A field's own entity can be named by either form of its path.
			for _, path := range slices.Compact([]string{field.RawPath, field.Path}) {
				fieldURNs = append(fieldURNs, urn.SchemaField(entity.URN, path))
				places = append(places, place{entity.URN, i})
			}
		}
	}
	fields, err := c.source.Entities(ctx, fieldURNs)
	if err != nil {
		return nil, err
	}
	copied := map[string]bool{}
	for i, field := range fields {
		at := places[i]
		if field.Exists() && !field.Labels.empty() {
			if !copied[at.asset] {
				assets[at.asset] = assets[at.asset].withOwnFields()
				copied[at.asset] = true
			}
			assets[at.asset].Schema.Fields[at.field].Labels.Add(field.Labels)
		}
	}
	return assets, nil
}

// Upstream returns the sorted URNs one hop upstream of an entity: datasets,
// jobs, features, charts and so on. It leaves out soft-deleted ones and keeps
// those that an edge names and the catalog lacks. The entity itself may be
// soft-deleted, since that is when its neighbours matter most. Siblings share their
// neighbours and are none of each other's, and a neighbour comes with its siblings.
func (c *Catalog) Upstream(ctx context.Context, entity string) ([]string, error) {
	return c.neighbours(ctx, entity, Upstream, Downstream)
}

// Downstream is like [Catalog.Upstream] in the other direction. A server finds
// most of these edges in an index that lags by seconds, and knows nothing of an
// absent entity, so an empty answer is weak evidence.
func (c *Catalog) Downstream(ctx context.Context, entity string) ([]string, error) {
	return c.neighbours(ctx, entity, Downstream, Upstream)
}

func (c *Catalog) neighbours(ctx context.Context, entity string, theirRole, ownRole Role) ([]string, error) {
	group, err := c.withSiblings(ctx, entity)
	if err != nil {
		return nil, err
	}
	neighbours, err := c.linked(ctx, group, ownRole, func(own *Asset) []string { return own.Targets[theirRole] })
	if err != nil {
		return nil, err
	}
	neighbours, err = c.withSiblings(ctx, neighbours...)
	if err != nil {
		return nil, err
	}
	if len(group) > 1 {
		neighbours = without(neighbours, group...)
	}
	return c.withoutRemoved(ctx, neighbours)
}

func (c *Catalog) withoutRemoved(ctx context.Context, urns []string) (kept []string, err error) {
	entities, err := c.source.Entities(ctx, urns)
	if err != nil {
		return nil, err
	}
	for i, entity := range entities {
		if entity == nil || !entity.Removed {
			kept = append(kept, urns[i])
		}
	}
	return kept, nil
}

// linked joins the entities whose edges give any of urns a role with those that
// their own aspects name.
func (c *Catalog) linked(ctx context.Context, urns []string, role Role, named func(*Asset) []string) (linked []string, err error) {
	own, err := c.source.Entities(ctx, urns)
	if err != nil {
		return nil, err
	}
	for i, entity := range urns {
		holders, err := c.source.Holders(ctx, entity, role)
		if err != nil {
			return nil, err
		}
		linked = append(linked, holders...)
		if own[i] != nil {
			linked = append(linked, named(own[i])...)
		}
	}
	return union(linked), nil
}

// checksOn returns the incidents and assertions on an asset and its siblings, in order of URN.
func (c *Catalog) checksOn(ctx context.Context, asset string) ([]*Asset, error) {
	group, err := c.withSiblings(ctx, asset)
	if err != nil {
		return nil, err
	}
	// The graph and the asset's summary both lag, so each is only a lead.
	leads, err := c.linked(ctx, group, Subject, func(own *Asset) []string { return own.Summarized })
	if err != nil {
		return nil, err
	}
	entities, err := c.source.Entities(ctx, leads)
	return slices.DeleteFunc(slices.Clone(entities), func(check *Asset) bool {
		return !check.Exists() || !slices.ContainsFunc(check.Targets[Subject], func(subject string) bool { return slices.Contains(group, subject) })
	}), err
}

// Incidents returns the active incidents of an asset and its siblings, in order of URN.
func (c *Catalog) Incidents(ctx context.Context, asset string) (incidents []Incident, err error) {
	checks, err := c.checksOn(ctx, asset)
	for _, check := range checks {
		if check.ActiveIncident != nil {
			incidents = append(incidents, *check.ActiveIncident)
		}
	}
	return incidents, err
}

// Datasets returns the sorted URNs of all datasets. From a server it is slow,
// uncached and can be minutes behind.
func (c *Catalog) Datasets(ctx context.Context) ([]string, error) {
	datasets, err := c.source.Datasets(ctx)
	if err != nil {
		return nil, err
	}
	return union(datasets), nil
}

// Forget drops what is cached about entities that are known to have changed.
func (c *Catalog) Forget(urns ...string) {
	for _, entity := range urns {
		c.source.Forget(entity)
	}
	c.generation.Add(1)
}

// union returns all that is in the lists, sorted and without repeats.
func union(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// FailingAssertions returns the sorted URNs of the assertions on an asset and its siblings whose latest run failed.
func (c *Catalog) FailingAssertions(ctx context.Context, asset string) (failing []string, err error) {
	checks, err := c.checksOn(ctx, asset)
	for _, check := range checks {
		if check.Failing {
			failing = append(failing, check.URN)
		}
	}
	return failing, err
}
