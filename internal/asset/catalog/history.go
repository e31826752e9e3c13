package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// An Archive holds the lineage that was seen.
type Archive interface {
	// Versions leaves out the assets that have none.
	Versions(ctx context.Context, assets []string) (map[string]Versions, error)
	// Children returns the assets of which some version is built from parent.
	Children(ctx context.Context, parent string) ([]string, error)
	// Datasets returns those that have a version.
	Datasets(ctx context.Context) ([]string, error)
}

// A History answers for past times. It keeps what it has read, so make one for each piece
// of work. It is safe for concurrent use.
type History struct {
	archive Archive
	present *Catalog
	now     time.Time

	mu       sync.Mutex
	versions map[string]Versions
}

// NewHistory takes the present catalog, which may be nil, as the latest version of all that it has.
func NewHistory(archive Archive, present *Catalog) *History {
	if present == nil {
		present = NewSnapshot(nil).Catalog()
	}
	return &History{archive: archive, present: present, now: time.Now(), versions: map[string]Versions{}}
}

// At returns the catalog with the lineage that may have held at a time.
func (h *History) At(t time.Time) *Catalog { return h.Between(t, t) }

// Between returns the catalog with all the lineage that may have held from one time to another.
// A zero time sets no bound. An asset that has been seen stays in it after its removal.
func (h *History) Between(from, until time.Time) *Catalog {
	return &Catalog{source: period{h, from, until}, ttl: h.present.ttl, snapshots: h.present.snapshots}
}

// Turns returns the sorted times at which the lineage of any of the assets can differ from before.
func (h *History) Turns(ctx context.Context, assets ...string) ([]time.Time, error) {
	versions, err := h.versionsOf(ctx, assets)
	var turns []time.Time
	for _, vs := range versions {
		turns = append(turns, vs.turns()...)
	}
	slices.SortFunc(turns, time.Time.Compare)
	return slices.CompactFunc(turns, time.Time.Equal), err
}

// versionsOf gives none for an asset that only the present catalog knows.
func (h *History) versionsOf(ctx context.Context, assets []string) (map[string]Versions, error) {
	found := make(map[string]Versions, len(assets))
	var unread []string
	h.mu.Lock()
	for _, asset := range assets {
		vs, read := h.versions[asset]
		found[asset] = vs
		if !read {
			unread = append(unread, asset)
		}
	}
	h.mu.Unlock()
	if unread == nil {
		return found, nil
	}
	stored, err := h.archive.Versions(ctx, union(unread))
	if err != nil {
		return nil, err
	}
	if err := h.addPresent(ctx, stored); err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, asset := range unread {
		h.versions[asset], found[asset] = stored[asset], stored[asset]
	}
	return found, nil
}

func (h *History) addPresent(ctx context.Context, stored map[string]Versions) error {
	if len(stored) == 0 {
		return nil
	}
	entities, err := h.present.source.Entities(ctx, slices.Sorted(maps.Keys(stored)))
	if err != nil {
		return err
	}
	for _, asset := range entities {
		if !asset.Exists() {
			continue
		}
		o, err := h.present.outline(ctx, asset)
		if err != nil {
			return err
		}
		if v, news := stored[asset.URN].News(Version{Outline: o, Seen: h.now}, false); news {
			stored[asset.URN] = stored[asset.URN].With(v)
		}
	}
	return nil
}

// A period is the [Source] of [History.Between].
type period struct {
	*History
	from, until time.Time
}

func (p period) Entities(ctx context.Context, urns []string) ([]*Asset, error) {
	versions, err := p.versionsOf(ctx, urns)
	if err != nil {
		return nil, err
	}
	present, err := p.present.source.Entities(ctx, urns)
	if err != nil {
		return nil, err
	}
	entities := slices.Clone(present)
	for i, entity := range urns {
		held := versions[entity].between(p.from, p.until)
		if held == nil {
			continue
		}
		asset := *cmp.Or(present[i], &Asset{URN: entity, Type: urn.Type(entity)})
		asset.Removed, asset.Storage, asset.past = false, held.Storage, held
		asset.Targets = overlay(asset.Targets, map[Role][]string{Upstream: held.Upstream, Sibling: union(asset.Targets[Sibling], held.Siblings)})
		entities[i] = &asset
	}
	return entities, nil
}

func (p period) Holders(ctx context.Context, target string, role Role) ([]string, error) {
	holders, err := p.present.source.Holders(ctx, target, role)
	if err != nil || role != Upstream {
		return holders, err
	}
	children, err := p.archive.Children(ctx, target)
	if err != nil {
		return nil, err
	}
	holders = union(holders, children)
	versions, err := p.versionsOf(ctx, holders)
	return slices.DeleteFunc(holders, func(child string) bool {
		held := versions[child].between(p.from, p.until)
		return held != nil && !slices.Contains(held.Upstream, target)
	}), err
}

func (p period) Datasets(ctx context.Context) ([]string, error) {
	present, err := p.present.source.Datasets(ctx)
	if err != nil {
		return nil, err
	}
	past, err := p.archive.Datasets(ctx)
	return union(present, past), err
}

func (p period) Forget(entity string) { p.present.Forget(entity) }
