package app

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/sql/migrate"
)

func init() { stages = append(stages, (*App).mirrorReviews) }

// SchemaGate returns what judges migrations, and runs the plans that it makes.
func (a *App) SchemaGate(ctx context.Context) (g *schemagate.Gate, err error) {
	g = &schemagate.Gate{Impact: a.ImpactSettings(), Database: a.migrationDatabase}
	if g.Gate, err = a.Gate(ctx); err != nil {
		return nil, err
	}
	g.Desk = &plan.Desk{Ledger: g.Ledger, Keyring: g.Keyring, Approvers: a.Config.Approvers}
	if g.Catalog != nil {
		if g.Resolver, err = catalog.NewResolver(g.Catalog, a.Config.Catalog.Settings); err != nil {
			return nil, fmt.Errorf("%s: %w", a.Config.ConfigFile(), err)
		}
	}
	g.DataHub, err = a.DataHub()
	return g, err
}

func (a *App) migrationDatabase(dataset string) (migrate.Database, error) {
	url, err := a.Config.MigrationURL(dataset)
	return migrate.Database{URL: url, LockTimeout: cmp.Or(a.Config.Migrations.LockTimeout, 5*time.Second)}, err
}

// MirrorReviews tells DataHub where the reviews of schema changes are, and
// returns the causes of what is still owed.
func (a *App) MirrorReviews(ctx context.Context) (owed []string, err error) {
	if a.Config.DataHub.URL == "" {
		return nil, nil
	}
	g, err := a.SchemaGate(ctx)
	if err != nil {
		return nil, err
	}
	return g.WriteBack(ctx, true)
}

func (a *App) mirrorReviews(ctx context.Context, s *Service) error {
	if a.Config.DataHub.URL == "" {
		return nil
	}
	g, err := a.SchemaGate(ctx)
	if err != nil {
		return err
	}
	a.schedule(s, "schema-reviews", 5*time.Second, func(ctx context.Context) error {
		owed, err := g.WriteBack(ctx, false)
		for _, cause := range owed {
			s.log.Warn("cannot tell DataHub of a schema change's review", "error", cause)
		}
		return err
	})
	return nil
}
