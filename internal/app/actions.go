package app

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/front/api"
	"github.com/counterfoil-dev/counterfoil/internal/guard/action"
)

// callGate returns a gate for tool calls, whose rules can see recalls.
func (a *App) callGate(ctx context.Context) (*gate.Gate, error) {
	g, err := a.Gate(ctx)
	if err != nil {
		return nil, err
	}
	sealer, err := a.Sealer(ctx, false)
	if err != nil {
		return nil, err
	}
	sealer.Ledger = g.Ledger
	if c := sealer.Catalog; c != nil {
		// An agent is waiting, and a table that stays a name still matches a recall.
		c.Timeout, c.Pause = 2*time.Second, 2*time.Second
	}
	campaigns, err := a.Campaigns(ctx)
	if err != nil {
		return nil, err
	}
	g.Recalls = gate.NewRecalls(sealer, campaigns)
	g.Rates = &gate.Rates{Limit: a.Config.Proxy.RateLimit, Limits: a.Config.Proxy.RateLimits}
	return g, nil
}

// Actions returns the gate for the calls that agents make themselves.
func (a *App) Actions(ctx context.Context) (*action.Service, error) {
	g, err := a.callGate(ctx)
	if err != nil {
		return nil, err
	}
	plans, err := a.planService(ctx)
	if err != nil {
		return nil, err
	}
	effects := map[string]string{}
	for name, tool := range a.Config.Tools {
		effects[name] = tool.Effect
	}
	return action.New(g, plans, effects, a.Config.Proxy.Hold)
}

// addGateRoutes lets a mistake in a pack close the gate, and stop nothing else.
func (a *App) addGateRoutes(ctx context.Context, routes map[string]http.Handler, log *slog.Logger) {
	actions, err := a.Actions(ctx)
	if err != nil {
		log.Error("the gate lets no call through until this is put right and serve is restarted", "error", err)
	}
	maps.Copy(routes, api.GateRoutes(actions, log))
}
