package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
	"github.com/counterfoil-dev/counterfoil/internal/front/listen"
	"github.com/counterfoil-dev/counterfoil/internal/guard/hold"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
)

// holds returns the executor of held calls. A server's standard error goes to
// debug, which may be nil.
func (a *App) holds(ctx context.Context, debug io.Writer) (*proxy.Holds, error) {
	l, keys, err := a.Writer(ctx)
	if err != nil {
		return nil, err
	}
	judge := func() (*gate.Gate, error) { return a.callGate(context.WithoutCancel(ctx)) }
	return &proxy.Holds{
		Store: hold.Store{Ledger: l, Key: keys.Commitment}, Gate: sync.OnceValues(judge), DataHub: a.dataHubURL(), Keep: a.Config.Proxy.Hold,
		Dialer: &wire.Dialer{Env: a.serverEnv, Token: func(file string) (string, error) { return textfile.Secret("", file) }, Stderr: debug, Log: slog.New(slog.DiscardHandler)},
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
	if o.Ledger, err = a.Ledger(ctx); err != nil {
		return nil, err
	}
	writer, err := a.gateWriter(ctx)
	if writer != nil {
		o.Marker = writer
	}
	return o, err
}

// Proxy returns the gate in front of an MCP server, whose standard error goes to stderr.
func (a *App) Proxy(ctx context.Context, server wire.Address, stderr io.Writer, log *slog.Logger) (p *proxy.Proxy, err error) {
	p = &proxy.Proxy{Server: server, Settings: a.Config.Proxy, Log: log}
	if p.Gate, err = a.callGate(ctx); err != nil {
		return nil, err
	}
	if p.Gate.Catalog == nil && !p.Gate.Policy.ListsOtherTools() {
		return nil, errors.New("the proxy has nothing to judge calls by; for DataHub's server give --datahub URL or --catalog FILE, and for another a --pack that lists its tools")
	}
	if p.Plans, err = a.Plans(ctx, stderr); err != nil {
		return nil, err
	}
	p.Holds = p.Plans.Executors[proxy.Kind].(*proxy.Holds)
	p.Holds.Gate = func() (*gate.Gate, error) { return p.Gate, nil }
	p.Holds.Dialer.Log = log
	p.Outbox, err = a.outbox(ctx)
	return p, err
}

// ServeProxy serves a proxy at an address until ctx ends.
func (a *App) ServeProxy(ctx context.Context, p *proxy.Proxy, address string) error {
	// No token is remembered, so that a revocation holds at once.
	guard := &auth.Guard{Tokens: auth.NewTokens(p.Plans.Ledger, 0), Log: p.Log, Scope: auth.Gate}
	listener, url, err := listen.Guarded(ctx, address, a.Config.Serve.Settings, guard)
	if err != nil {
		return err
	}
	p.Log.Info("listening", "url", url+proxy.Endpoint, "token_needed", guard.NeedsToken)
	return p.Serve(ctx, listener, func(r *http.Request) (string, *proxy.Denial) {
		token, d := guard.Admit(r)
		if d != nil {
			return "", &proxy.Denial{Status: d.Status, Reason: d.Reason}
		}
		return token, nil
	})
}
