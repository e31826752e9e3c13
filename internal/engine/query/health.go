package query

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
)

// Health is the state of the connections to the world outside the ledger.
type Health struct {
	Changes  status.Changes
	Problems []Problem
	// Backlog is nil without DataHub.
	Backlog *jobs.Backlog
	// Server is set if DataHub was asked and answered, and Outage if it did not.
	Server *Server
	Outage string
}

// A Server is what DataHub says of itself.
type Server struct {
	Version   string
	Documents bool
}

// Health reads what the workers have noted. With ask, it also asks DataHub.
func (s *Service) Health(ctx context.Context, ask bool) (h *Health, err error) {
	h = new(Health)
	if h.Changes, err = s.SeenChanges(ctx); err != nil {
		return nil, err
	}
	if h.Problems, err = s.problems(ctx, h.Changes); err != nil || s.Publisher == nil {
		return h, err
	}
	pending, err := s.Publisher.Backlog(ctx, maxShown)
	h.Backlog = &pending
	if err != nil || !ask {
		return h, err
	}
	asking, cancel := context.WithTimeout(ctx, slowReadBack)
	defer cancel()
	if version, documents, outage := s.Publisher.Check(asking); outage != nil {
		h.Outage = outage.Error()
	} else {
		h.Server = &Server{version, documents}
	}
	return h, nil
}
