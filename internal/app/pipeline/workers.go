package pipeline

import (
	"context"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/events"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/publish"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// Workers are what a long-running process does besides receiving spans. Any number of
// processes may run them on one ledger.
type Workers struct {
	Gauges []Gauge
	// Derived are the tables that the scheduled audit compares with the log.
	Derived []audit.Derived

	ledger *ledger.Ledger
	log    *slog.Logger
	loops  []func(context.Context)
	// follows says that the catalog's sources are reread.
	follows bool
}

// A Gauge is a figure that is read when metrics are scraped.
type Gauge struct {
	Name, Help string
	Value      func() float64
}

// Add adds a loop, which must return when its context ends.
func (w *Workers) Add(loop func(context.Context)) { w.loops = append(w.loops, loop) }

// Schedule adds a job that one of the ledger's processes does in each interval.
func (w *Workers) Schedule(name string, interval time.Duration, do func(context.Context) error) {
	w.Add(func(ctx context.Context) {
		for wait := time.Duration(0); retry.After(ctx, wait); wait = min(interval/2, jobs.ScheduleBackoff.First) {
			err := jobs.Scheduled(ctx, w.ledger, name, interval, func() error { return do(ctx) })
			if err != nil && ctx.Err() == nil {
				w.log.Error("a scheduled job failed", "job", name, "error", err)
			}
		}
	})
}

func (w *Workers) gauge(name, help string, read func(context.Context) (float64, error)) {
	w.Gauges = append(w.Gauges, Gauge{name, help, func() float64 {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		value, err := read(ctx)
		if err != nil {
			return math.NaN()
		}
		return value
	}})
}

// Run works until ctx ends.
func (w *Workers) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, loop := range w.loops {
		running.Go(func() { loop(ctx) })
	}
	running.Wait()
}

// Workers prepares sealing and all that follows from it. Nothing runs until [Workers.Run].
func (p *Pipeline) Workers(ctx context.Context, live *ingest.Live, log *slog.Logger) (*Workers, error) {
	derived, err := p.StandingDerived(ctx)
	if err != nil {
		return nil, err
	}
	w := &Workers{Derived: derived, ledger: p.ledger, log: log}
	w.Add(live.Run)
	w.Schedule("expire", min(time.Minute, max(p.Config.Serve.AmendWindow, time.Second)), live.Expire)
	p.addAudit(w)
	for _, add := range []func(context.Context, *Workers) error{p.addCheckpoints, p.addPublisher, p.addFeeds, p.addFollower, p.addCampaigns} {
		if err := add(ctx, w); err != nil {
			return nil, err
		}
	}
	return w, nil
}

func (p *Pipeline) addAudit(w *Workers) {
	interval := p.Config.Serve.AuditInterval
	if interval == 0 {
		return
	}
	// A process that has just started has a backlog to catch up on first.
	ready := time.Now().Add(min(interval, time.Minute))
	routine := &audit.Routine{
		Ledger: w.ledger, Policy: p.Config.ReadPolicy, Interval: interval, Period: p.Config.Serve.AuditPeriod, LeastShare: audit.DefaultLeastShare, Gentle: true,
	}
	// The routine knows when it is due from its own signed position, so it is asked often.
	w.Schedule("audit", min(interval/2, time.Minute), func(ctx context.Context) error {
		if !retry.After(ctx, time.Until(ready)) {
			return ctx.Err()
		}
		routine.Derived = w.Derived
		report, err := routine.Run(ctx, time.Now())
		if report == nil {
			return err
		}
		if err := report.Err(); err != nil {
			return retry.Permanent(err) // Another audit would find the same.
		}
		w.log.Info("what was audited agrees with the log", "receipts", report.Receipts, "read", report.Read)
		return nil
	})
	w.gauge("audit_problems", "Differences between the ledger and its log that the audit has found, and not seen mended.", func(ctx context.Context) (float64, error) {
		last, err := audit.Last(ctx, w.ledger)
		if last == nil {
			return 0, err
		}
		return float64(last.Problems), err
	})
	w.gauge("audit_finished_timestamp_seconds", "When the last audit of the ledger ran to its end, or 0.", func(ctx context.Context) (float64, error) {
		last, err := audit.Last(ctx, w.ledger)
		if last == nil || last.Finished.IsZero() {
			return 0, err
		}
		return float64(last.Finished.Unix()), err
	})
}

func (p *Pipeline) addPublisher(ctx context.Context, w *Workers) error {
	if p.Config.DataHub.URL == "" {
		return nil
	}
	publisher, err := p.Publisher(ctx)
	if err != nil {
		return err
	}
	w.Add(func(ctx context.Context) { publisher.Run(ctx, publish.DefaultPace, w.log) })
	w.gauge("publish_owed", "Receipts that publication has not looked at, and its jobs that wait.", func(ctx context.Context) (float64, error) {
		backlog, err := publisher.Backlog(ctx, 0)
		return float64(backlog.Unread + backlog.Waiting), err
	})
	w.gauge("publish_failed", "Publication jobs that have failed for good.", func(ctx context.Context) (float64, error) {
		backlog, err := publisher.Backlog(ctx, 0)
		return float64(backlog.Failed), err
	})
	return nil
}

// meetInterval bounds how long an asset that receipts have begun to depend on
// goes without a first reading.
const meetInterval = 10 * time.Second

func (p *Pipeline) addFeeds(ctx context.Context, w *Workers) error {
	w.gauge("change_feed_lag_seconds", "How far the slowest polled feed is behind.", func(ctx context.Context) (lag float64, err error) {
		feeds, err := feed.States(ctx, w.ledger)
		for _, f := range feeds {
			if f.Continuous {
				lag = max(lag, time.Since(f.SeenUntil).Seconds())
			}
		}
		return lag, err
	})
	w.gauge("unreadable_events", "Change events that were kept and skipped.", func(ctx context.Context) (float64, error) {
		n, err := feed.UnreadableEventCount(ctx, w.ledger)
		return float64(n), err
	})
	store, err := p.Feeds(ctx)
	if err != nil {
		return err
	}
	settings := p.Config.Changes
	if !settings.Poll {
		if err := events.StopPolling(ctx, store); err != nil {
			return err
		}
	}
	client, err := p.DataHub()
	if client == nil {
		return err
	}
	w.Add(store.ForgetChanged)
	if settings.Poll {
		w.Add((&events.Poller{Store: store, Client: client, Server: p.Config.DataHub.URL, Backfill: settings.Backfill, Log: w.log}).Run)
	}
	if settings.ReconcileInterval > 0 {
		reconciler := &events.Reconciler{Store: store, Client: client, Log: w.log}
		w.Schedule("meet-assets", min(meetInterval, settings.ReconcileInterval), reconciler.Meet)
		w.Schedule("reconcile", settings.ReconcileInterval, func(ctx context.Context) error {
			_, err := reconciler.Run(ctx)
			return err
		})
	}
	return nil
}

func (p *Pipeline) addCampaigns(ctx context.Context, w *Workers) error {
	engine, err := p.Campaigns(ctx)
	if err != nil {
		return err
	}
	engine.Log = w.log
	w.Add(engine.Run)
	w.gauge("changes_pending", "Sets of changes that are not yet assessed, and the jobs of campaigns that wait.", w.pendingChanges)
	return nil
}

// pendingChanges counts jobs too: in an outage of the catalog a change is assessed as far
// as it can be, and the rest waits as a job.
func (w *Workers) pendingChanges(ctx context.Context) (float64, error) {
	pending, _, err := impact.Pending(ctx, w.ledger)
	if err != nil {
		return 0, err
	}
	for _, kind := range impact.JobKinds {
		waiting, _, err := jobs.Tally(ctx, w.ledger, kind)
		if err != nil {
			return 0, err
		}
		pending += waiting
	}
	if pending > 0 {
		return float64(pending), nil
	}
	// Nobody knows what waits behind a feed that is failing.
	feeds, err := feed.States(ctx, w.ledger)
	for _, f := range feeds {
		if f.Failure != "" && (f.Continuous || f.Name == feed.Catalog && w.follows) {
			return math.NaN(), nil
		}
	}
	return 0, err
}
