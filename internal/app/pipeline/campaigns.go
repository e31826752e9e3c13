package pipeline

import (
	"context"
	"fmt"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/publish"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/webhook"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
)

// Publisher returns what keeps DataHub in step with the ledger. Its client is nil
// if no server is configured.
func (p *Pipeline) Publisher(ctx context.Context) (publisher *publish.Publisher, err error) {
	publisher = &publish.Publisher{URL: p.Config.DataHub.URL, Settings: p.Config.Publish}
	if publisher.Client, err = p.DataHub(); err != nil {
		return nil, err
	}
	if len(p.Config.Catalog.Files) > 0 {
		if publisher.Files, err = p.Catalog(); err != nil {
			return nil, err
		}
	}
	publisher.Ledger, err = p.Ledger(ctx)
	return publisher, err
}

// Campaigns returns what turns stored changes into campaigns.
func (p *Pipeline) Campaigns(ctx context.Context) (e *impact.Engine, err error) {
	e = &impact.Engine{Settings: p.Config.Impact}
	if e.Ledger, _, err = p.Writer(ctx); err != nil {
		return nil, err
	}
	e.Keyring = p.keyring
	if e.Catalog, err = p.Catalog(); err != nil {
		return nil, err
	}
	client, err := p.DataHub()
	if err != nil {
		return nil, err
	}
	if client != nil {
		marker := &writeback.Marker{Client: client}
		if settings := p.Config.Publish; settings.Receipts != publish.None {
			marker.Publish = &datahub.PublishOptions{Searchable: settings.Searchable}
		}
		e.Marker = marker
	}
	if e.Settings.Webhook == "" {
		return e, nil
	}
	if _, err := e.Settings.WebhookSecret(); err != nil {
		return nil, fmt.Errorf("cannot read the webhook's secret: %w", err)
	}
	e.Notifier, err = webhook.New(e.Settings.Webhook, e.Settings.WebhookSecret)
	return e, err
}

// Feeds returns what stores changes.
func (p *Pipeline) Feeds(ctx context.Context) (store *feed.Store, err error) {
	store = new(feed.Store)
	if store.Ledger, err = p.Ledger(ctx); err != nil {
		return nil, err
	}
	store.Catalog, err = p.Catalog()
	return store, err
}
