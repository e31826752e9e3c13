package pipeline

import (
	"context"
	"fmt"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/events"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/publish"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/webhook"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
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
		options := p.Config.Publish.Options()
		marker := &writeback.Marker{Client: client, Summaries: &writeback.Summaries{Ledger: e.Ledger, Client: client, Options: options}}
		if p.Config.Publish.Receipts != publish.None {
			marker.Publish = &options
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

// StandingDerived returns the tables that say whether a run stands.
func (p *Pipeline) StandingDerived(ctx context.Context) ([]audit.Derived, error) {
	l, err := p.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	hasDataHub := p.Config.DataHub.URL != ""
	r := &impact.Rebuilder{Ledger: l, Authority: p.authority, HasMarker: hasDataHub, HasCatalog: hasDataHub || len(p.Config.Catalog.Files) > 0}
	repair := func(ctx context.Context) error {
		if err := r.Repair(ctx); err != nil {
			return err
		}
		conditions, err := impact.Conditions(ctx, l, p.Config.Impact)
		if err != nil {
			return err
		}
		return events.Resume(ctx, l, conditions)
	}
	return []audit.Derived{{Name: "standing of runs", Tables: impact.Tables, Check: r.Check, CheckShare: r.CheckShare, Repair: repair}}, nil
}

// authority reads the files anew, since an import may just have added keys.
func (p *Pipeline) authority() (impact.Authority, error) {
	if keys, err := p.Config.ReadKeys(); err == nil {
		return impact.AuthorityOf(keys), nil
	}
	// An audit needs no private key.
	policy, err := p.Config.ReadPolicy()
	return impact.Authority{Policy: policy}, err
}
