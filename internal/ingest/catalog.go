package ingest

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/catalog"
	"github.com/counterfoil-dev/counterfoil/otlp"
)

// A Catalog resolves the dependencies of runs, and keeps an outage from costing
// each of them a time-out.
type Catalog struct {
	Source   *catalog.Catalog
	Resolver *catalog.Resolver
	// Patience bounds the lookups of one run. After a failure, only what is
	// cached is used for the length of Pause.
	Patience, Pause time.Duration
	// Failed, if set, hears of each failure that starts a pause.
	Failed func(error)

	mu          sync.Mutex
	pausedUntil time.Time
}

// lookUp returns the catalog for one run, which sets failed if it cannot answer.
func (c *Catalog) lookUp(ctx context.Context, failed *bool) otlp.Catalog {
	if c == nil {
		return nil
	}
	deadline := time.Now().Add(c.Patience)
	return func(ref otlp.Reference) (otlp.Asset, error) {
		c.mu.Lock()
		paused := time.Now().Before(c.pausedUntil)
		c.mu.Unlock()
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		if paused {
			cancel()
		}
		asset, ambiguous, err := c.resolve(ctx, ref)
		if err != nil {
			*failed = true
			c.pause(err)
		} else if ambiguous {
			err = otlp.ErrAmbiguous
		}
		return asset, err
	}
}

func (c *Catalog) pause(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().After(c.pausedUntil) {
		if c.pausedUntil = time.Now().Add(c.Pause); c.Failed != nil {
			c.Failed(cause)
		}
	}
}

func (c *Catalog) resolve(ctx context.Context, ref otlp.Reference) (asset otlp.Asset, ambiguous bool, err error) {
	if asset.URN = ref.URN; asset.URN == "" {
		found, err := c.Resolver.Resolve(ctx, catalog.Table{Name: ref.Table, System: ref.Platform, Database: ref.Database, Environment: ref.Environment})
		if err != nil || found.Outcome != catalog.Resolved {
			return otlp.Asset{}, found.Outcome == catalog.Ambiguous, err
		}
		asset.URN = found.URN
	}
	if !strings.HasPrefix(asset.URN, "urn:li:dataset:") {
		return asset, false, nil
	}
	schema, err := c.Source.Schema(ctx, asset.URN)
	if schema != nil {
		asset.Columns, asset.Schema = schema.Columns, schema.Digest
	}
	return asset, false, err
}
