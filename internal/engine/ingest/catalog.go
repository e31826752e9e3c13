package ingest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

// A Catalog resolves the dependencies of runs, and keeps an outage from costing
// each of them a time-out.
type Catalog struct {
	Source   *catalog.Catalog
	Resolver *catalog.Resolver
	// Timeout bounds the lookups of one run. After a failure no lookup waits,
	// until the catalog answers again or none has failed for the length of Pause.
	Timeout, Pause time.Duration
	// Failed, if set, hears of each failure that starts a pause.
	Failed func(error)

	mu          sync.Mutex
	pausedUntil time.Time
	// missed are the first references that failed in this pause. Their reads go
	// on in the background, and the first to succeed ends it.
	missed []compiler.Reference
}

// maxMissed is above one because a single entity can be what is unreadable.
const maxMissed = 8

// lookUp returns the catalog for one run, which sets failed if it cannot answer.
func (c *Catalog) lookUp(ctx context.Context, failed *bool) compiler.Catalog {
	if c == nil {
		return nil
	}
	deadline := time.Now().Add(c.Timeout)
	return func(ref compiler.Reference) (compiler.Asset, error) {
		paused := c.paused(ctx)
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		if paused {
			cancel()
		}
		asset, ambiguous, err := c.resolve(ctx, ref)
		if err != nil {
			*failed = true
			c.pause(ref, err)
		} else if ambiguous {
			err = compiler.ErrAmbiguous
		}
		return asset, err
	}
}

func (c *Catalog) paused(ctx context.Context) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.missed == nil {
		return false
	}
	cachedOnly, cancel := context.WithCancel(ctx)
	cancel()
	answered := func(ref compiler.Reference) bool {
		_, _, err := c.resolve(cachedOnly, ref)
		return err == nil
	}
	if time.Now().After(c.pausedUntil) || slices.ContainsFunc(c.missed, answered) {
		c.missed = nil
	}
	return c.missed != nil
}

func (c *Catalog) pause(ref compiler.Reference, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.missed == nil && c.Failed != nil {
		c.Failed(cause)
	}
	if len(c.missed) < maxMissed && !slices.Contains(c.missed, ref) {
		c.missed = append(c.missed, ref)
	}
	// The pause outlasts a held run's next attempt, which would otherwise wait for
	// the time-out and delay its whole batch.
	c.pausedUntil = time.Now().Add(max(c.Pause, 3*catalogRetry))
}

func (c *Catalog) resolve(ctx context.Context, ref compiler.Reference) (asset compiler.Asset, ambiguous bool, err error) {
	if ref.Function != "" {
		function, err := c.Source.Function(ctx, ref.Platform, ref.Function)
		if function.Known {
			asset.Reads = slices.Concat(function.URNs, function.Reads)
		}
		return asset, false, err
	}
	asset.URN = ref.URN
	if asset.URN == "" {
		found, err := c.Resolver.Resolve(ctx, catalog.Table{Name: ref.Table, System: ref.Platform, Database: ref.Database, Environment: ref.Environment})
		if err != nil || found.Outcome != catalog.Resolved {
			return compiler.Asset{}, found.Outcome == catalog.Ambiguous, err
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
