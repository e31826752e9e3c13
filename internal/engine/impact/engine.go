package impact

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// The names of the cursors and of the locks by which workers take turns.
const (
	changeCursor  = "impact changes"
	logCursor     = "impact log"
	partCursor    = "impact parts"
	lineageCursor = "impact lineage"
	rebuildCursor = "impact rebuilds"
	originCursor  = "impact origins"
	assessLock    = "impact"
)

const (
	pollInterval = 250 * time.Millisecond
	// followInterval gathers late runs into few parts.
	followInterval = 2 * time.Second
	// errorPause keeps a lasting failure from filling the log.
	errorPause = 5 * time.Second
)

// An Engine turns stored changes into campaigns. Any number may share a ledger.
type Engine struct {
	Ledger   *ledger.Ledger
	Keyring  *keyring.Keyring
	Settings Settings
	// Catalog, Marker and Notifier are nil if none is configured.
	Catalog  *catalog.Catalog
	Marker   Marker
	Notifier Notifier
	// Log may be nil.
	Log *slog.Logger

	// touched holds, during a drain, the campaigns to report.
	touched map[int64]bool
	// catalogDownUntil spares each of many changes the wait for one outage.
	catalogDownUntil atomic.Int64
	// sourcesApplied keeps two workers with different source tables from restating campaigns in turn.
	sourcesApplied atomic.Bool
	// scoped says that every campaign has been given its scope.
	scoped atomic.Bool
}

func (e *Engine) log() *slog.Logger {
	if e.Log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return e.Log
}

func (e *Engine) touch(seq int64) {
	if e.touched != nil {
		e.touched[seq] = true
	}
}

func (e *Engine) touchSets(ctx context.Context, fromSeq int64, n int) error {
	sets, err := feed.Sets(ctx, e.Ledger, fromSeq, n)
	for _, set := range sets {
		for _, piece := range append(split(set.Set), set.Set) {
			c, err := campaignOf(ctx, e.Ledger, piece)
			if err != nil {
				return err
			}
			if c != nil {
				e.touch(c.seq)
			}
		}
	}
	return err
}

func (e *Engine) authority() (Authority, error) {
	keys, err := e.Keyring.Keys()
	if err != nil {
		return Authority{}, err
	}
	return AuthorityOf(keys), nil
}

func (e *Engine) sealed(c *campaign) {
	e.touch(c.seq)
	e.log().Info("sealed a campaign's findings", "campaign", c.ID, "part", c.Parts-1, "asset", c.Asset, "quarantined", c.Quarantined)
}

// Drain assesses all stored changes and late runs, then tries once all that is
// pending outside the ledger. It returns the campaigns that it worked on, oldest
// first. What could not be delivered is not an error: it stays in their Pending.
//
// It must not be called while the same Engine runs or drains.
func (e *Engine) Drain(ctx context.Context) ([]Campaign, error) {
	e.touched = map[int64]bool{}
	defer func() { e.touched = nil }()
	// Another worker may get to the pending sets while this one waits its turn.
	pending, first, err := Pending(ctx, e.Ledger)
	if err != nil {
		return nil, err
	}
	if err := e.Assess(ctx); err != nil {
		return nil, err
	}
	if first != nil {
		if err := e.touchSets(ctx, first.Seq, int(pending)); err != nil {
			return nil, err
		}
	}
	if _, err := jobs.DrainAll(ctx, e.queues()...); err != nil {
		return nil, err
	}
	var campaigns []*campaign
	for _, seq := range slices.Sorted(maps.Keys(e.touched)) {
		found, err := load(ctx, e.Ledger, campaignFilter{Seq: &seq})
		if err != nil {
			return nil, err
		}
		campaigns = append(campaigns, found...)
	}
	return withPendingJobs(ctx, e.Ledger, campaigns)
}

// Assess takes all stored changes and late runs into the campaigns, and delivers nothing.
func (e *Engine) Assess(ctx context.Context) error {
	return e.locked(ctx, func() error { return e.assess(ctx, true) })
}

// locked waits for this worker's turn.
func (e *Engine) locked(ctx context.Context, do func() error) error {
	unlock, err := e.Ledger.Lock(ctx, assessLock)
	if err != nil {
		return err
	}
	defer unlock()
	return untilSettled(do)
}

// Run works until ctx ends. Each kind of delivery has a loop of its own, so that
// an outage holds up neither the findings nor the other kinds.
func (e *Engine) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	for _, q := range e.queues() {
		loops.Go(func() { jobs.Run(ctx, jobs.Pace{Poll: pollInterval}, e.log(), q) })
	}
	var followed time.Time
	retry.Backoff{First: errorPause, Longest: errorPause}.Loop(ctx, pollInterval, func(ctx context.Context) (bool, error) {
		follow := time.Since(followed) >= followInterval
		if follow {
			followed = time.Now()
		} else if pending, _, err := Pending(ctx, e.Ledger); pending == 0 {
			return false, err
		}
		unlock, err := e.Ledger.TryLock(ctx, assessLock)
		if unlock == nil {
			return false, err
		}
		defer unlock()
		return false, untilSettled(func() error { return e.assess(ctx, follow) })
	}, func(err error) { e.log().Error("cannot work on campaigns", "error", err) })
}

// untilSettled starts do again whenever another process proves to have been quicker,
// which can happen because a lock can be lost.
func untilSettled(do func() error) error {
	for {
		if err := do(); !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

// assess takes new changes first: following the log relies on every campaign
// having had its first pass.
func (e *Engine) assess(ctx context.Context, follow bool) error {
	if err := e.takeParts(ctx); err != nil {
		return err
	}
	if err := e.addScopes(ctx); err != nil {
		return err
	}
	if err := e.skipHistory(ctx); err != nil {
		return err
	}
	if err := e.takeChanges(ctx); err != nil || !follow {
		return err
	}
	if err := e.sealWaiting(ctx); err != nil {
		return err
	}
	if err := e.followCatalog(ctx); err != nil {
		return err
	}
	return e.followLog(ctx)
}
