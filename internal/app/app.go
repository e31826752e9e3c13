// Package app puts the parts together from a home's settings, alike for the CLI,
// the server and the Collector exporter.
package app

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// An App opens each part the first time that it is asked for, so a command needs
// only what it uses. Its methods are for one goroutine, and the parts for any.
type App struct {
	Config *config.Config
	// Created, if set, is called when the home has just been made.
	Created func()

	keyring *config.Keyring
	ledger  *ledger.Ledger
	client  *datahub.Client
	catalog *catalog.Catalog
	policy  *gate.Policy
}

// Close closes what was opened.
func (a *App) Close() error {
	if a.ledger == nil {
		return nil
	}
	return a.ledger.Close()
}

// ensureHome creates the home, except beside PostgreSQL: a replica that made
// keys of its own would sign receipts that no one trusts.
func (a *App) ensureHome() error {
	if a.Config.Shared() {
		return nil
	}
	created, err := a.Config.Create()
	if created && a.Created != nil {
		a.Created()
	}
	return err
}

// Keyring returns the home's keys.
func (a *App) Keyring() (keyring *config.Keyring, err error) {
	if a.keyring != nil {
		return a.keyring, nil
	}
	if err := a.ensureHome(); err != nil {
		return nil, err
	}
	if !a.Config.Exists() {
		return nil, fmt.Errorf("there is no %s, and with --database keys are never generated; "+
			"run counterfoil init once and give every replica its keys/ and trust.json", a.Config.Trust)
	}
	a.keyring, err = a.Config.NewKeyring()
	return a.keyring, err
}

// Ledger returns the ledger, for uses that sign nothing.
func (a *App) Ledger(ctx context.Context) (l *ledger.Ledger, err error) {
	switch {
	case a.ledger != nil:
	case a.Config.Shared():
		a.ledger, err = ledger.OpenPostgres(ctx, a.Config.DatabaseURL)
	default:
		if err = a.ensureHome(); err == nil {
			a.ledger, err = ledger.OpenSQLite(ctx, a.Config.LedgerFile())
		}
	}
	return a.ledger, err
}

// Writer returns the ledger and the keys, having checked that they belong together.
func (a *App) Writer(ctx context.Context) (*ledger.Ledger, *config.Keys, error) {
	keyring, err := a.Keyring()
	if err != nil {
		return nil, nil, err
	}
	keys, err := keyring.Keys()
	if err != nil {
		return nil, nil, err
	}
	l, err := a.Ledger(ctx)
	if err != nil {
		return l, keys, err
	}
	err = l.BindCommitmentKey(ctx, config.CommitmentCheck(keys.Commitment))
	if err != nil {
		return l, keys, err
	}
	err = l.CheckHead(ctx, keys)
	return l, keys, err
}

// DataHub returns the client, or nil if no server is configured.
func (a *App) DataHub() (client *datahub.Client, err error) {
	settings := a.Config.DataHub
	if a.client != nil || settings.URL == "" {
		return a.client, nil
	}
	config := datahub.Config{URL: settings.URL, Timeout: settings.Timeout, TokenSource: settings.CurrentToken}
	// A token that is unusable from the start is a mistake in the settings.
	if config.Token, err = settings.CurrentToken(); err != nil {
		return nil, fmt.Errorf("cannot read DataHub's token: %w", err)
	}
	if settings.CAFile != "" {
		if config.RootCAs, err = os.ReadFile(settings.CAFile); err != nil {
			return nil, fmt.Errorf("cannot read DataHub's certificate authority: %w", err)
		}
	}
	a.client, err = datahub.New(config)
	return a.client, err
}

// Catalog returns the catalog files, or else DataHub's catalog, or else nil.
func (a *App) Catalog() (c *catalog.Catalog, err error) {
	if a.catalog != nil {
		return a.catalog, nil
	}
	if files := a.Config.Catalog.Files; len(files) > 0 {
		a.catalog, err = catalog.Load(files...)
		return a.catalog, err
	}
	client, err := a.DataHub()
	if client != nil {
		a.catalog = catalog.Live(client, a.Config.Catalog.CacheTTL)
	}
	return a.catalog, err
}

// Sealer returns what makes receipts, with or without the ledger.
func (a *App) Sealer(ctx context.Context, record bool) (*ingest.Sealer, error) {
	s := new(ingest.Sealer)
	var err error
	if s.Keyring, err = a.Keyring(); err != nil {
		return nil, err
	}
	keys, err := s.Keyring.Keys()
	if err != nil {
		return nil, err
	}
	if s.Compiler, err = compiler.New(keys.Commitment, compiler.Settings{Tools: a.Config.Tools}); err != nil {
		return nil, fmt.Errorf("%s: %w", a.Config.ConfigFile(), err)
	}
	source, err := a.Catalog()
	if err != nil {
		return nil, err
	}
	if source != nil {
		s.Catalog = &ingest.Catalog{Source: source, Patience: max(a.Config.Catalog.Wait, time.Second), Pause: time.Minute}
		if s.Catalog.Resolver, err = catalog.NewResolver(source, a.Config.Catalog.Settings); err != nil {
			return nil, fmt.Errorf("%s: %w", a.Config.ConfigFile(), err)
		}
	}
	if record {
		s.Ledger, _, err = a.Writer(ctx)
	}
	return s, err
}

// Live returns what takes spans as they are sent.
func (a *App) Live(ctx context.Context, log *slog.Logger) (*ingest.Live, error) {
	sealer, err := a.Sealer(ctx, true)
	if err != nil {
		return nil, err
	}
	if c := sealer.Catalog; c != nil {
		// A run waits for the catalog in the ledger, where it holds up no other.
		c.Patience, c.Pause = 2*time.Second, 2*time.Second
		c.Failed = func(err error) { log.Warn("cannot read the catalog; runs with tables wait for it", "error", err) }
	}
	serve := a.Config.Serve
	return sealer.NewLive(ingest.Timing{
		Quiet: serve.QuietPeriod, Timeout: serve.RunTimeout, AmendWindow: serve.AmendWindow, CatalogWait: a.Config.Catalog.Wait,
	}, log), nil
}
