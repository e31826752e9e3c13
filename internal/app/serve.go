package app

import (
	"context"
	"log/slog"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/events"
	"github.com/counterfoil-dev/counterfoil/internal/app/pipeline"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/front/api"
	"github.com/counterfoil-dev/counterfoil/internal/front/console"
	"github.com/counterfoil-dev/counterfoil/internal/front/server"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
	"github.com/counterfoil-dev/counterfoil/internal/guard/hold"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
)

// Server returns the parts of counterfoil serve.
func (a *App) Server(ctx context.Context, log *slog.Logger) (*server.Parts, error) {
	live, err := a.Live(ctx, log)
	if err != nil {
		return nil, err
	}
	workers, err := a.Workers(ctx, live, log)
	if err != nil {
		return nil, err
	}
	if workers.Derived, err = a.Derived(ctx); err != nil {
		return nil, err
	}
	if err := a.addGateWorkers(ctx, workers, log); err != nil {
		return nil, err
	}
	reads, err := a.Query(ctx)
	if err != nil {
		return nil, err
	}
	rebuilds := audit.Rebuilds(reads.Ledger, workers.Derived)
	workers.Add(func(ctx context.Context) { jobs.Run(ctx, jobs.Pace{Poll: 2 * time.Second}, log, rebuilds) })
	feeds, err := a.Feeds(ctx)
	if err != nil {
		return nil, err
	}
	campaigns, err := a.Campaigns(ctx)
	if err != nil {
		return nil, err
	}
	parts := &server.Parts{
		Settings: a.Config.Serve.Settings, SignIn: a.Config.Console, Live: live, Overdue: live.Overdue, Ledger: reads.Ledger, Work: workers.Run, Routes: api.Routes(reads, log),
		Console: func(sessions *signin.Sessions) (*console.Console, error) { return a.console(ctx, reads, sessions, log) },
	}
	parts.Routes["POST /v1/changes"] = api.Changes(feeds, events.ReadEvents, log)
	pipelines, err := a.Pipelines()
	if err != nil {
		return nil, err
	}
	parts.Routes["POST /api/v1/lineage"] = api.Lineage(feeds, pipelines.ReadEvents, log)
	parts.Routes["POST /v1/recalls"] = api.Recalls(reads, campaigns, log)
	a.addGateRoutes(ctx, parts.Routes, log)
	parts.Routes["/v1/forward-auth"] = rights.ForwardAuth(reads.Ledger, log)
	for _, gauge := range workers.Gauges {
		parts.Gauges = append(parts.Gauges, server.Gauge(gauge))
	}
	addDiagnostics(parts)
	parts.Keyring, err = a.Keyring()
	return parts, err
}

// addGateWorkers delivers what commands and proxies that have ended left pending.
func (a *App) addGateWorkers(ctx context.Context, w *pipeline.Workers, log *slog.Logger) error {
	queues, err := a.planQueues(ctx)
	if err != nil {
		return err
	}
	for _, q := range queues {
		w.Add(func(ctx context.Context) { jobs.Run(ctx, jobs.Pace{Poll: 2 * time.Second}, log, q) })
	}
	outbox, err := a.outbox(ctx)
	if err != nil {
		return err
	}
	w.Add(func(ctx context.Context) { outbox.Run(ctx, log) })
	w.Schedule("expire-held-calls", time.Minute, func(ctx context.Context) error { return hold.Expire(ctx, outbox.Ledger) })
	return nil
}

func (a *App) console(ctx context.Context, reads *query.Service, sessions *signin.Sessions, log *slog.Logger) (_ *console.Console, err error) {
	parts := console.Parts{
		Settings: a.Config.Console, Listeners: a.Config.Serve.Settings, Query: reads, Home: a.Config.Dir,
		DataHub: a.Config.DataHub.URL, Shared: a.Config.Shared(), CatalogFiles: len(a.Config.Catalog.Files),
	}
	if parts.Campaigns, err = a.Campaigns(ctx); err != nil {
		return nil, err
	}
	if parts.Recovery, err = a.Recovery(ctx, nil); err != nil {
		return nil, err
	}
	if parts.Plans, err = a.Plans(ctx, nil); err != nil {
		return nil, err
	}
	return console.New(parts, sessions, log), nil
}
