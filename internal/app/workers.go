package app

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
)

// A Service is what a long-running process does besides receiving spans. Any
// number of processes may run it on one ledger.
type Service struct {
	// Routes are for the API, by net/http pattern. Each needs a token or a
	// session: for any method but GET, one that is not read-only or an admin's.
	Routes map[string]http.Handler
	// Gauges are for the metrics.
	Gauges []Gauge

	log     *slog.Logger
	workers []func(context.Context)
}

// A Gauge is a figure that is read when metrics are scraped.
type Gauge struct {
	Name, Help string
	Value      func() float64
}

// stages each add one part of the work that follows sealing.
var stages []func(*App, context.Context, *Service) error

// Service prepares the workers. Nothing runs until [Service.Run].
func (a *App) Service(ctx context.Context, live *ingest.Live, log *slog.Logger) (*Service, error) {
	s := &Service{Routes: map[string]http.Handler{}, log: log, workers: []func(context.Context){live.Run}}
	a.schedule(s, "expire", min(time.Minute, max(a.Config.Serve.AmendWindow, time.Second)), live.Expire)
	for _, add := range stages {
		if err := add(a, ctx, s); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Run works until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, work := range s.workers {
		running.Go(func() { work(ctx) })
	}
	running.Wait()
}

// schedule adds a job that one of the ledger's processes does in each interval.
func (a *App) schedule(s *Service, name string, interval time.Duration, do func(context.Context) error) {
	l := a.ledger
	s.workers = append(s.workers, func(ctx context.Context) {
		for {
			if err := l.Scheduled(ctx, name, interval, func() error { return do(ctx) }); err != nil && ctx.Err() == nil {
				s.log.Error("a scheduled job failed", "job", name, "error", err)
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(min(interval/2, time.Minute)):
			}
		}
	})
}
