// Package pipeline puts together what seals receipts, publishes them and assesses
// changes. It is all that the Collector exporter links; package app adds the rest.
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Pipeline opens each part the first time that it is asked for, so a command needs
// only what it uses. Its methods are for one goroutine, and the parts for any.
type Pipeline struct {
	Config *config.Config
	// Created, if set, is called when the home has just been made.
	Created func()
	// MustExist makes a missing home an error, where it would otherwise be created.
	MustExist bool

	keyring *keyring.Keyring
	ledger  *ledger.Ledger
	client  *datahub.Client
	catalog *catalog.Catalog
}

// Close closes what was opened.
func (p *Pipeline) Close() error {
	if p.ledger == nil {
		return nil
	}
	return p.ledger.Close()
}

// ensureHome creates the home, except beside PostgreSQL: a replica that made
// keys of its own would sign receipts that no one trusts.
func (p *Pipeline) ensureHome() error {
	if p.Config.Shared() {
		return nil
	}
	if p.MustExist && !p.Config.Exists() {
		return fmt.Errorf("there is no home in %s, since %s is missing; check --home and COUNTERFOIL_HOME, or create one with counterfoil init",
			p.Config.Dir, p.Config.Trust)
	}
	created, err := p.Config.Create()
	if created && p.Created != nil {
		p.Created()
	}
	return err
}

// Keyring returns the home's keys.
func (p *Pipeline) Keyring() (_ *keyring.Keyring, err error) {
	if p.keyring != nil {
		return p.keyring, nil
	}
	if err := p.ensureHome(); err != nil {
		return nil, err
	}
	if !p.Config.Exists() {
		return nil, fmt.Errorf("there is no %s, and with --database keys are never generated; "+
			"run counterfoil init once and give every replica its keys/ and trust.json", p.Config.Trust)
	}
	p.keyring, err = p.Config.NewKeyring()
	return p.keyring, err
}

// Ledger returns the ledger, for uses that sign nothing.
func (p *Pipeline) Ledger(ctx context.Context) (*ledger.Ledger, error) {
	if p.ledger != nil {
		return p.ledger, nil
	}
	database, err := p.openDatabase(ctx)
	if err != nil {
		return nil, err
	}
	if p.ledger, err = ledger.Open(ctx, database); err != nil {
		return nil, err
	}
	p.ledger.CommitmentKey, p.ledger.Policy = p.Config.ReadCommitmentKey, p.Config.ReadPolicy
	p.ledger.Signer = func() (ledger.HeadSigner, error) { return p.Config.ReadKeys() }
	return p.ledger, nil
}

func (p *Pipeline) openDatabase(ctx context.Context) (*db.DB, error) {
	if p.Config.Shared() {
		return db.OpenPostgres(ctx, p.Config.DatabaseURL)
	}
	if err := p.ensureHome(); err != nil {
		return nil, err
	}
	return db.OpenSQLite(ctx, p.Config.LedgerFile())
}

// Head returns the file in which the keys remember the ledger's last head.
func (p *Pipeline) Head() keyring.HeadFile {
	if p.Config.Shared() {
		return p.Config.PostgresHead()
	}
	return p.Config.SQLiteHead(p.Config.Dir)
}

// Writer returns the ledger and the keys, having checked that they belong together and
// that the ledger has all that the keys have signed for it.
func (p *Pipeline) Writer(ctx context.Context) (*ledger.Ledger, *keyring.Keys, error) {
	l, keys, err := p.CatchUpWriter(ctx)
	if err != nil {
		return nil, nil, err
	}
	head := p.Head()
	if err := head.Check(ctx, l); err != nil {
		return nil, nil, err
	}
	signed, err := l.StoredCheckpoint(ctx)
	if err != nil && !errors.Is(err, ledger.ErrEmpty) {
		return nil, nil, err
	}
	head.Remember(signed)
	// Whoever got the ledger from an earlier call may be using it by now.
	if l.Memory == nil {
		l.Memory = head
	}
	return l, keys, nil
}

// CatchUpWriter is [Pipeline.Writer] for a ledger that may be behind. The keys
// remember nothing that it signs until Writer has succeeded.
func (p *Pipeline) CatchUpWriter(ctx context.Context) (*ledger.Ledger, *keyring.Keys, error) {
	ring, err := p.Keyring()
	if err != nil {
		return nil, nil, err
	}
	keys, err := ring.Keys()
	if err != nil {
		return nil, nil, err
	}
	l, err := p.Ledger(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := l.BindCommitmentKey(ctx, keyring.CommitmentCheck(keys.Commitment)); err != nil {
		return nil, nil, err
	}
	return l, keys, l.CheckHead(ctx, keys)
}

// DataHub returns the client, or nil if no server is configured.
func (p *Pipeline) DataHub() (_ *datahub.Client, err error) {
	if p.client == nil {
		p.client, err = p.Config.DataHub.Client()
	}
	return p.client, err
}

// Sealer returns what makes receipts, with or without the ledger.
func (p *Pipeline) Sealer(ctx context.Context, record bool) (*ingest.Sealer, error) {
	s := new(ingest.Sealer)
	var err error
	if s.Keyring, err = p.Keyring(); err != nil {
		return nil, err
	}
	keys, err := s.Keyring.Keys()
	if err != nil {
		return nil, err
	}
	if s.Compiler, err = compiler.New(keys.Commitment, compiler.Settings{Tools: p.Config.Tools, Agents: p.Config.Agents}); err != nil {
		return nil, fmt.Errorf("%s: %w", p.Config.ConfigFile(), err)
	}
	source, err := p.Catalog()
	if err != nil {
		return nil, err
	}
	if source != nil {
		s.Catalog = &ingest.Catalog{Source: source, Timeout: max(p.Config.Catalog.Wait, time.Second), Pause: time.Minute}
		if s.Catalog.Resolver, err = catalog.NewResolver(source, p.Config.Catalog.Settings); err != nil {
			return nil, fmt.Errorf("%s: %w", p.Config.ConfigFile(), err)
		}
	}
	if !record {
		return s, nil
	}
	if s.Ledger, _, err = p.Writer(ctx); err != nil {
		return nil, err
	}
	return s, p.KeepLineage(ctx)
}

// Live returns what takes spans as they are sent.
func (p *Pipeline) Live(ctx context.Context, log *slog.Logger) (*ingest.Live, error) {
	p.OpenCatalogForWorkers(ctx)
	sealer, err := p.Sealer(ctx, true)
	if err != nil {
		return nil, err
	}
	if c := sealer.Catalog; c != nil {
		// A run whose catalog cannot be read waits in the ledger, so that it holds up no other run.
		c.Timeout, c.Pause = 2*time.Second, 2*time.Second
		c.Failed = func(err error) { log.Warn("cannot read the catalog; runs with tables wait for it", "error", err) }
	}
	timing := p.Config.Serve.Timing
	timing.CatalogWait = p.Config.Catalog.Wait
	return sealer.NewLive(timing, log), nil
}
