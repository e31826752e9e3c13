package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
)

func init() { stages = append(stages, (*App).proxyStage) }

// holds returns the executor of held calls. A server's standard error goes to
// debug, which may be nil.
func (a *App) holds(ctx context.Context, debug io.Writer) (*proxy.Holds, error) {
	l, keys, err := a.Writer(ctx)
	if err != nil {
		return nil, err
	}
	return &proxy.Holds{
		Ledger: l, Key: keys.Commitment, Gate: sync.OnceValues(a.Judge), DataHub: a.dataHubURL(), Keep: a.Config.Proxy.Hold,
		Dialer: &wire.Dialer{Env: a.serverEnv, Token: config.ReadToken, Stderr: debug, Log: slog.New(slog.DiscardHandler)},
	}, nil
}

func (a *App) dataHubURL() string { return strings.TrimRight(a.Config.DataHub.URL, "/") }

// serverEnv gives an MCP server the DataHub that its calls are judged by, and
// none of our own settings, which can hold the ledger's password.
func (a *App) serverEnv() ([]string, error) {
	// Of two values the later counts. Offline, telemetry delays the server's start by minutes.
	env := append([]string{"DATAHUB_TELEMETRY_ENABLED=false"}, os.Environ()...)
	env = slices.DeleteFunc(env, func(variable string) bool { return strings.HasPrefix(strings.ToUpper(variable), "COUNTERFOIL_") })
	if a.Config.DataHub.URL == "" {
		return env, nil
	}
	token, err := a.Config.DataHub.CurrentToken()
	if err != nil {
		return nil, fmt.Errorf("cannot read DataHub's token: %w", err)
	}
	if token != "" {
		env = append(env, "DATAHUB_GMS_TOKEN="+token)
	}
	return append(env, "DATAHUB_GMS_URL="+a.dataHubURL()), nil
}

func (a *App) outbox(ctx context.Context) (o *proxy.Outbox, err error) {
	o = &proxy.Outbox{Owners: a.Config.Proxy.Owners}
	if o.Client, err = a.DataHub(); err == nil {
		o.Ledger, err = a.Ledger(ctx)
	}
	return o, err
}

// Proxy returns the gate in front of an MCP server, whose standard error goes to stderr.
func (a *App) Proxy(ctx context.Context, server wire.Address, stderr io.Writer, log *slog.Logger) (p *proxy.Proxy, err error) {
	if len(a.Config.Catalog.Files) == 0 && a.Config.DataHub.URL == "" {
		return nil, errors.New("the proxy judges calls by the catalog, and none is configured; give --datahub URL or --catalog FILE")
	}
	p = &proxy.Proxy{Server: server, Settings: a.Config.Proxy, Log: log}
	if p.Gate, err = a.Gate(ctx); err != nil {
		return nil, err
	}
	if p.Desk, err = a.Desk(ctx, stderr); err != nil {
		return nil, err
	}
	p.Holds = p.Desk.Executors[proxy.Kind].(*proxy.Holds)
	p.Holds.Dialer.Log = log
	p.Outbox, err = a.outbox(ctx)
	return p, err
}

// proxyStage does what a proxy that has ended left undone.
func (a *App) proxyStage(ctx context.Context, s *Service) error {
	outbox, err := a.outbox(ctx)
	if err != nil {
		return err
	}
	s.workers = append(s.workers, func(ctx context.Context) { outbox.Run(ctx, s.log) })
	a.schedule(s, "expire-held-calls", time.Minute, outbox.Ledger.ExpireHeldCalls)
	return nil
}
