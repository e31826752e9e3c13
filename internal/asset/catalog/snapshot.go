package catalog

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// A Snapshot is a [Source] that was read whole. It does not change.
type Snapshot struct {
	assets map[string]*Asset
	edges  map[edgeEnd][]string
	// functions holds the URNs of a database's functions, by their bare names in lower case.
	functions map[string][]string
	// spellings returns the URNs of the assets by their identity.
	spellings func() map[string][]string
}

// An edgeEnd is an entity in one role.
type edgeEnd struct {
	target string
	role   Role
}

// NewSnapshot takes over assets, by URN.
func NewSnapshot(assets map[string]*Asset) *Snapshot {
	s := &Snapshot{assets: assets, edges: map[edgeEnd][]string{}, functions: map[string][]string{}}
	s.spellings = sync.OnceValue(func() map[string][]string {
		spellings := map[string][]string{}
		s.addSpellings(spellings)
		return spellings
	})
	for _, entity := range s.URNs() {
		asset := assets[entity]
		for role, targets := range asset.Targets {
			for _, target := range targets {
				s.edges[edgeEnd{target, role}] = append(s.edges[edgeEnd{target, role}], entity)
			}
		}
		if slices.Contains(asset.Subtypes, FunctionSubtype) {
			name := lastPart(asset.Name)
			s.functions[name] = append(s.functions[name], entity)
		}
	}
	return s
}

// Catalog returns the catalog that answers from the snapshot.
func (s *Snapshot) Catalog() *Catalog {
	c := Unread(nil)
	c.Replace(s)
	return c
}

// URNs returns those of all entities, sorted.
func (s *Snapshot) URNs() []string { return slices.Sorted(maps.Keys(s.assets)) }

// Asset returns an entity, or nil.
func (s *Snapshot) Asset(urn string) *Asset { return s.assets[urn] }

// Entities implements [Source].
func (s *Snapshot) Entities(_ context.Context, urns []string) ([]*Asset, error) {
	entities := make([]*Asset, len(urns))
	for i, entity := range urns {
		entities[i] = s.assets[entity]
	}
	return entities, nil
}

// Holders implements [Source].
func (s *Snapshot) Holders(_ context.Context, target string, role Role) ([]string, error) {
	return s.edges[edgeEnd{target, role}], nil
}

// Datasets implements [Source].
func (s *Snapshot) Datasets(context.Context) ([]string, error) {
	var datasets []string
	for entity, asset := range s.assets {
		if asset.Type == "dataset" && asset.Exists() {
			datasets = append(datasets, entity)
		}
	}
	return datasets, nil
}

// Forget implements [Source]. Nothing is cached.
func (*Snapshot) Forget(string) {}
