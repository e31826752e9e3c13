package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/sources"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
)

// firstReadTimeout bounds how long a database that does not answer holds up a server's start.
const firstReadTimeout = 3 * time.Second

// Catalog returns the catalog of the configured sources, or else DataHub's, or else nil.
func (p *Pipeline) Catalog() (*catalog.Catalog, error) {
	if p.catalog != nil {
		return p.catalog, nil
	}
	config := p.Config.Catalog
	if len(config.Files) > 0 {
		// A database's reader has time limits of its own.
		snapshot, err := sources.Open(context.Background(), config.Settings, config.Files...)
		if err != nil {
			return nil, err
		}
		p.catalog = snapshot.Catalog()
		return p.catalog, nil
	}
	client, err := p.DataHub()
	if client != nil {
		p.catalog = metadata.Live(client, config.CacheTTL)
	}
	return p.catalog, err
}

// OpenCatalogForWorkers makes [Pipeline.Catalog] succeed also if a source cannot be read now.
// Then the catalog fails, as in an outage of DataHub, until the workers have read it.
func (p *Pipeline) OpenCatalogForWorkers(ctx context.Context) {
	config := p.Config.Catalog
	if p.catalog != nil || len(config.Files) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, firstReadTimeout)
	defer cancel()
	snapshot, err := sources.Open(ctx, config.Settings, config.Files...)
	if err != nil {
		p.catalog = catalog.Unread(fmt.Errorf("the catalog has not been read since the start; see counterfoil changes feeds: %w", err))
		return
	}
	p.catalog = snapshot.Catalog()
}

// KeepLineage stores the lineage in the configured sources, so that the runs of now are judged by it later.
func (p *Pipeline) KeepLineage(ctx context.Context) error {
	source, err := p.Catalog()
	if source.Snapshot() == nil {
		return err
	}
	l, err := p.Ledger(ctx)
	if err != nil {
		return err
	}
	return feed.See(ctx, l, source.Snapshot())
}

// Pipelines returns what reads dbt's results and OpenLineage events.
func (p *Pipeline) Pipelines() (sources.Pipelines, error) {
	source, err := p.Catalog()
	return sources.Pipelines{Settings: p.Config.Catalog.Settings, Catalog: source}, err
}

// addFollower has every process reread the sources, since each has a catalog of its own.
func (p *Pipeline) addFollower(ctx context.Context, w *Workers) error {
	config := p.Config.Catalog
	store, err := p.Feeds(ctx)
	if err != nil {
		return err
	}
	if len(config.Files) == 0 {
		return sources.StopFollowing(ctx, store)
	}
	w.follows = true
	w.Add((&sources.Follower{Store: store, Settings: config.Settings, Values: config.Files, Interval: config.Interval, Log: w.log}).Run)
	w.gauge("catalog_read_timestamp_seconds", "When the catalog's sources were last read whole, or 0.", func(ctx context.Context) (float64, error) {
		state, err := feed.StateOf(ctx, w.ledger, feed.Catalog)
		return float64(max(state.SeenUntil.Unix(), 0)), err
	})
	return nil
}
