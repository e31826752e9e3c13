package impact

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"math/big"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/base/set"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
)

// This file keeps campaigns in step with what the catalog and the pipelines report.

func (e *Engine) tracer() *tracer { return newTracer(e.Ledger, e.Catalog, e.Settings) }

func (e *Engine) catalogDown() bool { return time.Now().UnixMilli() < e.catalogDownUntil.Load() }

func (e *Engine) noteOutage() { e.catalogDownUntil.Store(time.Now().Add(errorPause).UnixMilli()) }

// walkFirst gives a new campaign its lineage, or else a gap.
func (e *Engine) walkFirst(ctx context.Context, c *campaign) { e.walkWith(ctx, e.tracer(), c) }

// walkWith is [Engine.walkFirst] with a tracer that was made after the campaign's cause was stored.
func (e *Engine) walkWith(ctx context.Context, t *tracer, c *campaign) {
	if e.catalogDown() && c.travels() {
		c.Gaps, c.subject = []string{GapLineageUnavailable}, nil
	} else if err := t.walk(ctx, c); err != nil {
		e.noteOutage()
	}
}

// lineageJobs returns the job that closes the gap of an outage, if the campaign has it.
func (c *campaign) lineageJobs() []jobs.Job {
	if !slices.Contains(c.Gaps, GapLineageUnavailable) {
		return nil
	}
	return []jobs.Job{{Kind: jobLineage, Name: jobName(c.seq, 0), Due: time.Now(), Cause: "the catalog could not be read"}}
}

// walkAgain reports whether a campaign's lineage has changed. If the catalog fails, the
// campaign stays as it was.
func (c *campaign) walkAgain(ctx context.Context, t *tracer) (news bool, err error) {
	next := *c
	if err := t.walk(ctx, &next); err != nil {
		return false, err
	}
	next.addSources(c.Sources) // Findings rest on them, even if the catalog has since lost them.
	if c.described() && !next.described() || next.Reach == nil && c.Reach != nil {
		return false, nil // This process has no catalog, or follows no lineage.
	}
	if c.Reach != nil {
		// The runs that read a sibling did so even if the catalog no longer pairs it.
		next.Reach.Siblings = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Reach.Siblings, next.Reach.Siblings))))
	}
	if _, err := next.learnRebuilds(ctx, t.ledger); err != nil {
		return false, err
	}
	before, err := json.Marshal([]any{c.Sources, c.Reach, c.Gaps}, json.Deterministic(true))
	if err != nil {
		return false, err
	}
	after, err := json.Marshal([]any{next.Sources, next.Reach, next.Gaps}, json.Deterministic(true))
	if err != nil || bytes.Equal(before, after) {
		return false, err
	}
	*c = next
	return true, nil
}

// described reports whether the campaign's lineage came from a catalog or a feed.
func (c *campaign) described() bool {
	return c.Reach != nil && !c.Reach.NamesOnly
}

// retryLineage adds what an outage of the catalog kept a campaign from finding.
func (e *Engine) retryLineage(ctx context.Context, c *campaign, _ target) error {
	if news, err := c.walkAgain(ctx, e.tracer()); !news {
		return err
	}
	return e.restate(ctx, c)
}

// tryWalk is [campaign.walkAgain] for which an outage is no error. It leaves a job to try again.
func (e *Engine) tryWalk(ctx context.Context, t *tracer, c *campaign) (bool, error) {
	if !e.catalogDown() {
		news, err := c.walkAgain(ctx, t)
		if err == nil || e.Catalog == nil {
			return news, err
		}
		e.noteOutage()
	}
	job := jobs.Job{Kind: jobLineage, Name: jobName(c.seq, 0), Due: time.Now(), Cause: "the catalog could not be read"}
	return false, jobs.Record(ctx, e.Ledger, jobs.Work{Pending: []jobs.Job{job}})
}

// traceNewTables looks up the tables that runs have begun to use since a campaign's walk,
// and reports whether there were any.
func (e *Engine) traceNewTables(ctx context.Context, t *tracer, c *campaign) (bool, error) {
	if c.Reach == nil {
		return false, nil
	}
	used, err := t.usedTables(ctx)
	if err != nil {
		return false, err
	}
	isNew := func(dataset string) bool {
		return dataset != c.Asset && !set.InSorted(c.Reach.Traced, dataset) && !set.InSorted(c.Reach.Untraced, dataset)
	}
	if !slices.ContainsFunc(used.datasets, isNew) && !slices.ContainsFunc(used.names, func(name string) bool { return !set.InSorted(c.Reach.Names, name) }) {
		return false, nil
	}
	return e.tryWalk(ctx, t, c)
}

// followCatalog assesses the runs again of each campaign that new lineage, other
// source tables or a rebuild bear on.
func (e *Engine) followCatalog(ctx context.Context) error {
	progress, err := feed.ProgressOf(ctx, e.Ledger)
	if err != nil {
		return err
	}
	t := e.tracer()
	err = e.catchUp(ctx, lineageCursor, progress.Lineage, anyCampaign, func(c *campaign) (bool, error) { return e.tryWalk(ctx, t, c) })
	if err != nil {
		return err
	}
	if err := e.followOrigins(ctx, t); err != nil {
		return err
	}
	mended := func(x *campaignIndex) *big.Int { return &x.mended }
	return e.catchUp(ctx, rebuildCursor, progress.Rebuilds, mended, func(c *campaign) (bool, error) {
		if c.mendedAt().IsZero() {
			return false, nil
		}
		return c.learnRebuilds(ctx, e.Ledger)
	})
}

// followOrigins walks again for each campaign that had no catalog, or other source tables.
func (e *Engine) followOrigins(ctx context.Context, t *tracer) error {
	fingerprint := 1 + int64(crc32.ChecksumIEEE(fmt.Appendf(nil, "%q %t", t.sources, t.present != nil)))
	err := e.catchUp(ctx, originCursor, fingerprint, anyCampaign, func(c *campaign) (bool, error) {
		if c.Reach == nil {
			return false, nil
		}
		gainsCatalog := c.Reach.NamesOnly && t.present != nil
		if !gainsCatalog && (e.sourcesApplied.Load() || slices.Equal(c.Reach.SourceTables, t.sources)) {
			return false, nil
		}
		return e.tryWalk(ctx, t, c)
	})
	if err == nil {
		e.sourcesApplied.Store(true)
	}
	return err
}

func anyCampaign(x *campaignIndex) *big.Int { return &x.everyone }

// catchUp restates those among some campaigns that learn something, unless a cursor is at a count already.
func (e *Engine) catchUp(ctx context.Context, cursor string, count int64, among func(*campaignIndex) *big.Int, learn func(*campaign) (bool, error)) error {
	if at, err := jobs.Cursor(ctx, e.Ledger, cursor); at == count || err != nil {
		return err
	}
	x, err := indexOf(ctx, e.Ledger, time.Time{})
	if err != nil {
		return err
	}
	for place := range places(among(x)) {
		c, err := loadOne(ctx, e.Ledger, campaignFilter{Seq: &x.scopes[place].seq})
		if err != nil {
			return err
		}
		if c == nil || !c.travels() || !c.rules().FollowsLinks() {
			continue
		}
		news, err := learn(c)
		if news {
			err = e.restate(ctx, c)
		}
		if err != nil {
			return err
		}
	}
	return jobs.Record(ctx, e.Ledger, jobs.Work{Cursor: cursor, Seq: count})
}
