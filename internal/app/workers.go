package app

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/ingest"
)

// Workers returns a function that does all the work that follows ingestion, until
// its context ends. Any number of processes may run it on one ledger.
func (a *App) Workers(ctx context.Context, live *ingest.Live, log *slog.Logger) (run func(context.Context), err error) {
	workers := []func(context.Context){
		live.Run,
		a.scheduled("expire", min(time.Minute, max(a.Config.Serve.AmendWindow, time.Second)), live.Expire, log),
	}
	return func(ctx context.Context) {
		var running sync.WaitGroup
		for _, work := range workers {
			running.Go(func() { work(ctx) })
		}
		running.Wait()
	}, ctx.Err()
}

// scheduled returns a worker for a job that one process does in each interval.
func (a *App) scheduled(name string, interval time.Duration, do func(context.Context) error, log *slog.Logger) func(context.Context) {
	l := a.ledger
	return func(ctx context.Context) {
		for {
			if err := l.Scheduled(ctx, name, interval, func() error { return do(ctx) }); err != nil && ctx.Err() == nil {
				log.Error("a scheduled job failed", "job", name, "error", err)
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(min(interval/2, time.Minute)):
			}
		}
	}
}
