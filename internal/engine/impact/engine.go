package impact

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/webhook"
	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/base/wait"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// The names of the cursors and of the locks by which workers take turns.
const (
	changeCursor = "impact changes"
	logCursor    = "impact log"
	assessLock   = "impact"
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
	Keyring  *config.Keyring
	Settings Settings
	// Catalog, DataHub and Webhook may each be nil.
	Catalog *catalog.Catalog
	DataHub *datahub.Client
	Webhook *webhook.Webhook
	// Publish, unless it is nil, lets a quarantine create its run's Document.
	Publish *datahub.PublishOptions
	// Log may be nil.
	Log *slog.Logger

	// touched holds, during a drain, the campaigns to report.
	touched map[int64]bool
	// catalogDownUntil spares each of many changes the wait for one outage.
	catalogDownUntil time.Time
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

func (e *Engine) sealed(c *campaign) {
	e.touch(c.seq)
	e.log().Info("sealed a campaign's findings", "campaign", c.ID, "part", c.Parts-1, "asset", c.Asset, "quarantined", c.Quarantined)
}

// Drain assesses all stored changes and late runs, then tries once all that is
// owed outside the ledger. It returns the campaigns that it worked on, oldest
// first. What could not be delivered is not an error: it stays in their Owed.
//
// It must not be called while the same Engine runs or drains.
func (e *Engine) Drain(ctx context.Context) ([]Campaign, error) {
	e.touched = map[int64]bool{}
	defer func() { e.touched = nil }()
	// Another worker may get to the pending sets while this one waits its turn.
	pending, first, err := Pending(ctx, e.Ledger)
	for i := range pending {
		e.touch(first.Seq + i)
	}
	if err == nil {
		err = e.inTurn(ctx, e.Ledger.Lock, assessLock, func() error { return e.assess(ctx, true, true) })
	}
	for _, kind := range e.deliveries() {
		if err == nil {
			err = e.inTurn(ctx, e.Ledger.Lock, kind.name, func() error { return e.work(ctx, kind, true) })
		}
	}
	if err != nil {
		return nil, err
	}
	var campaigns []*campaign
	for _, seq := range slices.Sorted(maps.Keys(e.touched)) {
		found, err := load(ctx, e.Ledger, ledger.CampaignFilter{Seq: &seq})
		if err != nil {
			return nil, err
		}
		campaigns = append(campaigns, found...)
	}
	return withDebts(ctx, e.Ledger, campaigns)
}

// Run works until ctx ends. Each kind of delivery has a loop of its own, so that
// an outage holds up neither the findings nor the other kinds.
func (e *Engine) Run(ctx context.Context) {
	var loops sync.WaitGroup
	for _, kind := range e.deliveries() {
		loops.Go(func() {
			e.repeat(ctx, func() error {
				if due, err := e.Ledger.DueJobs(ctx, kind.name, time.Now(), 1); len(due) == 0 {
					return err
				}
				return e.inTurn(ctx, e.Ledger.TryLock, kind.name, func() error { return e.work(ctx, kind, false) })
			})
		})
	}
	var followed time.Time
	e.repeat(ctx, func() error {
		follow := time.Since(followed) >= followInterval
		if follow {
			followed = time.Now()
		} else if pending, _, err := Pending(ctx, e.Ledger); pending == 0 {
			return err
		}
		return e.inTurn(ctx, e.Ledger.TryLock, assessLock, func() error { return e.assess(ctx, follow, false) })
	})
	loops.Wait()
}

func (e *Engine) repeat(ctx context.Context, step func() error) {
	for {
		pause := pollInterval
		if err := step(); err != nil && ctx.Err() == nil {
			e.log().Error("cannot work on campaigns", "error", err)
			pause = errorPause
		}
		if !wait.For(ctx, pause) {
			return
		}
	}
}

// inTurn runs do under a lock, unless lock gives none. A lock can be lost, so do
// starts again if another process proves to have been quicker.
func (e *Engine) inTurn(ctx context.Context, lock func(context.Context, string) (func(), error), name string, do func() error) error {
	unlock, err := lock(ctx, name)
	if unlock == nil {
		return err
	}
	defer unlock()
	for {
		if err := do(); !errors.Is(err, ledger.ErrOvertaken) {
			return err
		}
	}
}

// assess takes new changes first: following the log relies on every campaign
// having had its first pass.
func (e *Engine) assess(ctx context.Context, follow, retryNow bool) error {
	if err := e.skipHistory(ctx); err != nil {
		return err
	}
	if err := e.takeChanges(ctx); err != nil || !follow {
		return err
	}
	if err := e.followLog(ctx); err != nil || e.Catalog == nil {
		return err
	}
	return e.work(ctx, jobKind{jobLineage, e.retryLineage}, retryNow)
}
