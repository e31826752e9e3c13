package metadata

import (
	"context"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/cache"
)

const (
	defaultTTL   = time.Minute
	cachedAssets = 20_000
	// cachedFields is larger, and apart, because most fields have no entity of
	// their own and would push the assets out.
	cachedFields    = 200_000
	concurrentReads = 8
	// datasetsPerRead keeps an answer full of schemas small.
	datasetsPerRead = 100
)

// Live returns the catalog that a server holds. Answers, absent ones too, are
// kept for ttl, or for a minute if that is not positive.
func Live(client *datahub.Client, ttl time.Duration) *catalog.Catalog {
	if ttl <= 0 {
		ttl = defaultTTL
	}
	s := &liveSource{client: client, slots: make(chan struct{}, concurrentReads)}
	s.assets = cache.New(cachedAssets, ttl, s.readEntities)
	s.fields = cache.New(cachedFields, ttl, s.readEntities)
	s.edges = cache.New(cachedAssets, ttl, cache.OneByOne(s.readHolders))
	return catalog.New(s, ttl)
}

type liveSource struct {
	client         *datahub.Client
	assets, fields *cache.Cache[string, *catalog.Asset]
	edges          *cache.Cache[edgeEnd, []string]
	// slots keeps a burst of misses from becoming a burst of requests.
	slots chan struct{}
}

func (s *liveSource) Entities(ctx context.Context, urns []string) ([]*catalog.Asset, error) {
	if len(urns) > 0 && urn.Type(urns[0]) == "schemaField" {
		return s.fields.GetAll(ctx, urns)
	}
	return s.assets.GetAll(ctx, urns)
}

func (s *liveSource) Holders(ctx context.Context, target string, role catalog.Role) ([]string, error) {
	return s.edges.Get(ctx, edgeEnd{target, role})
}

func (s *liveSource) Datasets(ctx context.Context) ([]string, error) {
	return s.client.List(ctx, "dataset")
}

func (s *liveSource) Forget(entity string) {
	s.assets.Forget(entity)
	s.fields.Forget(entity)
	for _, role := range []catalog.Role{catalog.Upstream, catalog.Downstream, catalog.Subject} {
		s.edges.Forget(edgeEnd{entity, role})
	}
}

func (s *liveSource) acquire(ctx context.Context) error {
	select {
	case s.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *liveSource) release() { <-s.slots }

func (s *liveSource) readEntities(ctx context.Context, urns []string) ([]*catalog.Asset, error) {
	if err := s.acquire(ctx); err != nil {
		return nil, err
	}
	defer s.release()
	byType := map[string][]string{}
	for _, entity := range urns {
		byType[urn.Type(entity)] = append(byType[urn.Type(entity)], entity)
	}
	found := map[string]*catalog.Asset{}
	for entityType, group := range byType {
		size := len(group)
		if entityType == "dataset" {
			size = datasetsPerRead
		}
		for batch := range slices.Chunk(group, size) {
			entities, err := s.client.Get(ctx, batch, aspectsOf(entityType)...)
			if err != nil {
				return nil, err
			}
			for name, entity := range entities {
				if found[name], err = newAsset(entity); err != nil {
					return nil, err
				}
			}
		}
	}
	assets := make([]*catalog.Asset, len(urns))
	for i, entity := range urns {
		assets[i] = found[entity]
	}
	return assets, nil
}

func (s *liveSource) readHolders(ctx context.Context, end edgeEnd) ([]string, error) {
	if !urn.Valid(end.target) {
		return nil, nil
	}
	edges, err := s.readEdges(ctx, end)
	if err != nil {
		return nil, err
	}
	var holders, doubtful []string
	for _, edge := range edges {
		// One name can be lineage from one type of entity and not from another, or run both ways.
		switch roles := aspect.Roles(urn.Type(edge.Source), edge.Type); {
		case !slices.Contains(roles, end.role):
		case len(roles) == 1:
			holders = append(holders, edge.Source)
		default:
			doubtful = append(doubtful, edge.Source)
		}
	}
	assets, err := s.assets.GetAll(ctx, doubtful)
	for _, holder := range assets {
		if holder != nil && slices.Contains(holder.Targets[end.role], end.target) {
			holders = append(holders, holder.URN)
		}
	}
	return holders, err
}

func (s *liveSource) readEdges(ctx context.Context, end edgeEnd) ([]datahub.Relationship, error) {
	if err := s.acquire(ctx); err != nil {
		return nil, err
	}
	defer s.release()
	var names []string
	for _, kind := range aspect.Relationships(end.role) {
		names = append(names, kind.Name)
	}
	return s.client.AllIncoming(ctx, end.target, slices.Compact(slices.Sorted(slices.Values(names)))...)
}

// An edgeEnd is an entity in one role.
type edgeEnd struct {
	target string
	role   catalog.Role
}
