package app

import (
	"context"
	"fmt"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/webhook"
	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
)

func init() { stages = append(stages, (*App).assessChanges) }

// ImpactSettings returns how changes are assessed.
func (a *App) ImpactSettings() impact.Settings {
	given := a.Config.Impact
	settings := impact.Settings{LookBack: given.LookBack, LineageHops: given.LineageHops}
	if !given.Shadow {
		settings.Quarantine = given.Quarantine
	}
	return settings
}

// Campaigns returns what turns stored changes into campaigns.
func (a *App) Campaigns(ctx context.Context) (e *impact.Engine, err error) {
	e = &impact.Engine{Settings: a.ImpactSettings()}
	if e.Ledger, _, err = a.Writer(ctx); err != nil {
		return nil, err
	}
	e.Keyring = a.keyring
	if e.Catalog, err = a.Catalog(); err != nil {
		return nil, err
	}
	if e.DataHub, err = a.DataHub(); err != nil {
		return nil, err
	}
	if publish := a.Config.Publish; publish.Receipts != config.PublishNone {
		e.Publish = &datahub.PublishOptions{Searchable: publish.Searchable}
	}
	if given := &a.Config.Impact; given.Webhook != "" {
		if _, err := given.WebhookSecret(); err != nil {
			return nil, fmt.Errorf("cannot read the webhook's secret: %w", err)
		}
		e.Webhook, err = webhook.New(given.Webhook, given.WebhookSecret)
	}
	return e, err
}

func (a *App) assessChanges(ctx context.Context, s *Service) error {
	engine, err := a.Campaigns(ctx)
	if err != nil {
		return err
	}
	engine.Log = s.log
	s.workers = append(s.workers, engine.Run)
	s.Gauges = append(s.Gauges, Gauge{"changes_pending", "Sets of changes that are stored and not yet assessed.", func() float64 {
		pending, _, _ := impact.Pending(ctx, engine.Ledger)
		return float64(pending)
	}})
	return nil
}
