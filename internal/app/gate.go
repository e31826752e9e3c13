package app

import (
	"context"
	"fmt"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
)

// Judge returns a gate that can gather facts and evaluate, but not record. It creates no home.
func (a *App) Judge() (g *gate.Gate, err error) {
	if a.policy == nil {
		if a.policy, err = gate.Load(a.Config.Gate.Packs...); err != nil {
			return nil, err
		}
	}
	g = &gate.Gate{Policy: a.policy, Shadow: a.Config.Gate.Shadow}
	g.Catalog, err = a.Catalog()
	return g, err
}

// Gate returns a gate that also records its verdicts.
func (a *App) Gate(ctx context.Context) (*gate.Gate, error) {
	g, err := a.Judge()
	if err != nil {
		return nil, err
	}
	g.Ledger, _, err = a.Writer(ctx)
	g.Keyring = a.keyring
	return g, err
}

// Explainer returns the configured model.
func (a *App) Explainer() (*gate.Explainer, error) {
	given := &a.Config.Gate.Explain
	key, err := given.Key()
	if err != nil {
		return nil, fmt.Errorf("cannot read the model's key: %w", err)
	}
	return &gate.Explainer{URL: given.URL, Model: given.Model, Key: key, Timeout: given.Timeout}, nil
}
