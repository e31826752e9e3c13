package app

import (
	"context"
	"maps"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/front/api"
)

func init() { stages = append(stages, (*App).addReads) }

func (a *App) addReads(ctx context.Context, s *Service) error {
	reads, err := a.Forensics(ctx)
	if err != nil {
		return err
	}
	maps.Copy(s.Routes, api.Routes(reads, s.log))
	return nil
}

// Forensics returns the read service. It needs no private key.
func (a *App) Forensics(ctx context.Context) (s *query.Service, err error) {
	if s, err = a.LedgerForensics(ctx); err != nil {
		return nil, err
	}
	if s.Catalog, err = a.Catalog(); err != nil {
		return nil, err
	}
	if a.Config.DataHub.URL != "" {
		s.Publisher, err = a.Publisher(ctx)
	}
	return s, err
}

// LedgerForensics is Forensics for questions that the ledger alone answers. It
// works whatever is wrong with the catalog or DataHub.
func (a *App) LedgerForensics(ctx context.Context) (*query.Service, error) {
	l, err := a.Ledger(ctx)
	return &query.Service{Ledger: l, Config: a.Config, Settings: a.ImpactSettings()}, err
}
