package query

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/publish"
	"github.com/counterfoil-dev/counterfoil/internal/engine/status"
)

// Health is the state of the connections to the world outside the ledger.
type Health struct {
	Changes  status.Changes
	Problems []Problem
	// Owed is nil without DataHub.
	Owed *publish.Owed
	// Server is set if DataHub was asked and answered, and Outage if it did not.
	Server *datahub.Server
	Outage string
}

// Health reads what the workers have noted. With ask, it also asks DataHub.
func (s *Service) Health(ctx context.Context, ask bool) (h *Health, err error) {
	h = new(Health)
	if h.Changes, err = s.changes(ctx); err != nil {
		return nil, err
	}
	if h.Problems, err = s.problems(ctx, h.Changes); err != nil || s.Publisher == nil {
		return h, err
	}
	owed, err := s.Publisher.Owed(ctx, maxShown)
	h.Owed = &owed
	if err != nil || !ask {
		return h, err
	}
	asking, cancel := context.WithTimeout(ctx, patientReadBack)
	defer cancel()
	if server, outage := s.Publisher.Client.Check(asking); outage != nil {
		h.Outage = outage.Error()
	} else {
		h.Server = &server
	}
	return h, nil
}
