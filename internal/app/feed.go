package app

import (
	"context"
	"math"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
)

func init() { stages = append(stages, (*App).addFeeds) }

// meetInterval bounds how long an asset that receipts have begun to depend on
// goes without a first reading.
const meetInterval = 10 * time.Second

func (a *App) addFeeds(ctx context.Context, s *Service) (err error) {
	store := new(feed.Store)
	if store.Ledger, err = a.Ledger(ctx); err != nil {
		return err
	}
	if store.Catalog, err = a.Catalog(); err != nil {
		return err
	}
	s.Routes["POST /v1/changes"] = store.Handler(s.log)
	s.Gauges = append(s.Gauges, feedGauges(ctx, store)...)
	settings := a.Config.Changes
	if !settings.Poll {
		if err := store.StopPolling(ctx); err != nil {
			return err
		}
	}
	client, err := a.DataHub()
	if client == nil {
		return err
	}
	s.workers = append(s.workers, store.ForgetChanged)
	if settings.Poll {
		poller := &feed.Poller{Store: store, Client: client, Server: a.Config.DataHub.URL, Backfill: settings.Backfill, Log: s.log}
		s.workers = append(s.workers, poller.Run)
	}
	if settings.ReconcileInterval > 0 {
		reconciler := &feed.Reconciler{Store: store, Client: client, Log: s.log}
		a.schedule(s, "meet-assets", min(meetInterval, settings.ReconcileInterval), reconciler.Meet)
		a.schedule(s, "reconcile", settings.ReconcileInterval, func(ctx context.Context) error {
			_, err := reconciler.Run(ctx)
			return err
		})
	}
	return nil
}

func feedGauges(ctx context.Context, store *feed.Store) []Gauge {
	gauge := func(name, help string, read func(context.Context) (float64, error)) Gauge {
		return Gauge{name, help, func() float64 {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
			defer cancel()
			value, err := read(ctx)
			if err != nil {
				return math.NaN()
			}
			return value
		}}
	}
	return []Gauge{
		gauge("change_feed_lag_seconds", "How far the slowest polled feed is behind.", func(ctx context.Context) (lag float64, err error) {
			feeds, err := store.Ledger.Feeds(ctx)
			for _, f := range feeds {
				if f.Continuous {
					lag = max(lag, time.Since(f.SeenUntil).Seconds())
				}
			}
			return lag, err
		}),
		gauge("unreadable_events", "Change events that were kept and skipped.", func(ctx context.Context) (float64, error) {
			n, err := store.Ledger.UnreadableEventCount(ctx)
			return float64(n), err
		}),
	}
}
