package sources

import (
	"context"
	"errors"
	"fmt"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/events"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/mcl"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
)

// columnsAspect keeps the track of another source's columns apart from that of DataHub's,
// which spells types in its own way.
const columnsAspect = "columns"

// Read is [Open] for those who compare catalogs.
func Read(ctx context.Context, settings catalog.Settings, values ...string) (*catalog.Snapshot, feed.Reading, error) {
	snapshot, parts, err := openParts(ctx, settings, values)
	if err != nil {
		return nil, nil, err
	}
	reading := feed.Reading{}
	for _, p := range parts {
		if p.kind != DataHub {
			continue
		}
		if reading, err = events.Reading(p.aspects); err != nil {
			return nil, nil, outage(Name(p.value), err)
		}
	}
	combined, outlines := snapshot.Catalog(), snapshot.Outlines()
	for _, p := range parts {
		for _, entity := range p.URNs() {
			entity = combined.Spelling(entity)
			asset := snapshot.Asset(entity)
			if p.kind != DataHub && asset != nil && urn.Valid(entity) {
				reading[entity] = describe(reading[entity], asset)
			}
			if entry := reading[entity]; entry != nil {
				entry.Authority, entry.Outline = max(entry.Authority, p.kind.authority()), outlines[entity]
				entry.Dropped = entry.Authority == feed.Events && asset.Removed
			}
		}
	}
	return snapshot, reading, nil
}

// ReadOld is [Read] for the older side of a comparison, which may be empty: then all is new.
func ReadOld(ctx context.Context, settings catalog.Settings, values ...string) (feed.Reading, error) {
	_, reading, err := Read(ctx, settings, values...)
	if errors.Is(err, ErrEmpty) && len(values) == 1 {
		return nil, nil
	}
	return reading, err
}

// ReadNew is [Read] for the newer side.
func ReadNew(ctx context.Context, settings catalog.Settings, values ...string) (feed.Reading, error) {
	_, reading, err := Read(ctx, settings, values...)
	if errors.Is(err, ErrEmpty) {
		return nil, fmt.Errorf("a source holds no entity, which would mean that all were deleted: %w", err)
	}
	return reading, err
}

func (k Kind) authority() feed.Authority {
	switch k {
	case DatabaseURL, SQLite:
		return feed.Database
	case OpenLineage:
		return feed.Events
	default:
		return feed.Files
	}
}

// describe adds what an asset says to the entry, if any, that DataHub's files gave it.
func describe(entry *feed.Entry, asset *catalog.Asset) *feed.Entry {
	if entry == nil {
		entry = &feed.Entry{KeyAspect: urn.KeyAspect(asset.Type), States: map[string]change.State{}}
	}
	entry.CodeAspect = ""
	if entry.Schema != nil && entry.Schema.Schema == "" {
		entry.Schema = nil
	}
	if asset.Schema != nil && (entry.Schema == nil || entry.Schema.Schema != asset.Schema.Digest) {
		state := mcl.SchemaState(asset.URN, asset.Schema)
		entry.Schema, entry.SchemaAspect = &state, columnsAspect
	}
	if asset.Deprecation != nil {
		entry.States["deprecation"] = change.State{Marks: []change.Mark{{Asset: asset.URN, Kind: change.Deprecated, Cause: change.CauseDeprecation}}}
	}
	return entry
}
