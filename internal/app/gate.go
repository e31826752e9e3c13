package app

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/gates"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/sources"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/webhook"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/sql/migrate"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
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
	if g.Ledger, _, err = a.Writer(ctx); err != nil {
		return nil, err
	}
	g.Keyring, err = a.Keyring()
	return g, err
}

// Explainer returns the configured model.
func (a *App) Explainer() (*gate.Explainer, error) {
	given := &a.Config.Gate.Explain
	key, err := textfile.Secret("", given.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the model's key: %w", err)
	}
	return &gate.Explainer{URL: given.URL, Model: given.Model, Key: key, Timeout: given.Timeout}, nil
}

// SchemaGate returns what judges migrations, and runs the plans that it makes.
func (a *App) SchemaGate(ctx context.Context) (g *schemagate.Gate, err error) {
	g = &schemagate.Gate{Impact: a.Config.Impact, Database: a.migrationDatabase}
	if g.Gate, err = a.Gate(ctx); err != nil {
		return nil, err
	}
	if g.Plans, err = a.planService(ctx); err != nil {
		return nil, err
	}
	if g.Catalog != nil {
		if g.Resolver, err = catalog.NewResolver(g.Catalog, a.Config.Catalog.Settings); err != nil {
			return nil, fmt.Errorf("%s: %w", a.Config.ConfigFile(), err)
		}
	}
	writer, err := a.gateWriter(ctx)
	if writer != nil {
		g.Marker = writer
	}
	return g, err
}

// CompareCatalogs opens two sources, for the schema gate to judge their differences. The
// configured sources add what they know of owners and consumers.
func (a *App) CompareCatalogs(ctx context.Context, oldSource, newSource string) (d schemagate.Diff, err error) {
	config := a.Config.Catalog
	if d.Old, err = sources.Open(ctx, config.Settings, oldSource); err != nil {
		return d, err
	}
	if d.New, err = sources.Open(ctx, config.Settings, newSource); err != nil {
		return d, err
	}
	d.Known = d.Old
	if len(config.Files) == 0 {
		return d, nil
	}
	configured, err := sources.Open(ctx, config.Settings, config.Files...)
	if err != nil {
		return d, err
	}
	// Receipts spell URNs as the configured sources do.
	d.Known = catalog.Combine(config.Settings, catalog.Part{Snapshot: d.Old}, catalog.Part{Snapshot: configured, OwnURNs: true})
	return d, nil
}

func (a *App) migrationDatabase(dataset string) (migrate.Database, error) {
	url, err := a.Config.Migrations.URL(dataset, a.Config.ConfigFile())
	return migrate.Database{URL: url, LockTimeout: cmp.Or(a.Config.Migrations.LockTimeout, 5*time.Second)}, err
}

// Rights returns what plans and executes containments. What the teams' jobs print
// goes to output, which may be nil.
func (a *App) Rights(ctx context.Context, output io.Writer) (x *rights.Executor, err error) {
	x = &rights.Executor{
		Bindings: a.Config.Rights.Assets, Post: webhook.Post, Output: output, WriteBack: a.Config.DataHub.URL != "", Notify: a.Config.Impact.Webhook != "",
	}
	if x.Gate, err = a.Gate(ctx); err != nil {
		return nil, err
	}
	x.Gate.Shadow = false // A plan blocks nothing, so there is nothing to leave unenforced.
	x.Gate.Timeout = 10 * time.Minute
	keys, err := x.Gate.Keyring.Keys()
	if err != nil {
		return nil, err
	}
	x.Key = keys.Commitment
	x.Dir, err = filepath.Abs(a.Config.Dir)
	return x, err
}

// gateWriter returns nil without DataHub.
func (a *App) gateWriter(ctx context.Context) (*gates.Writer, error) {
	client, err := a.DataHub()
	if client == nil {
		return nil, err
	}
	l, err := a.Ledger(ctx)
	return &gates.Writer{Client: client, Ledger: l}, err
}

// reviewQueues returns the jobs that tell DataHub of the reviews of schema changes.
func (a *App) reviewQueues(ctx context.Context) ([]*jobs.Queue, error) {
	writer, err := a.gateWriter(ctx)
	if writer == nil || err != nil {
		return nil, err
	}
	plans, err := a.planService(ctx)
	if err != nil {
		return nil, err
	}
	return (&schemagate.Gate{Gate: &gate.Gate{Ledger: plans.Ledger, Keyring: plans.Keyring}, Plans: plans, Marker: writer}).Queues(), nil
}

// MirrorReviews tries those jobs once, and returns why some are still pending.
func (a *App) MirrorReviews(ctx context.Context) (causes []string, err error) {
	queues, err := a.reviewQueues(ctx)
	if err != nil {
		return nil, err
	}
	return jobs.DrainAll(ctx, queues...)
}

// planQueues returns the jobs that follow from the decisions on plans and their outcomes.
func (a *App) planQueues(ctx context.Context) ([]*jobs.Queue, error) {
	e, err := a.Campaigns(ctx)
	if err != nil {
		return nil, err
	}
	dispatcher := &rights.Dispatcher{Ledger: e.Ledger, Catalog: e.Catalog, Notifier: e.Notifier}
	writer, err := a.gateWriter(ctx)
	if err != nil {
		return nil, err
	}
	if writer != nil {
		dispatcher.Marker = writer
	}
	reviews, err := a.reviewQueues(ctx)
	return append(dispatcher.Queues(), reviews...), err
}
