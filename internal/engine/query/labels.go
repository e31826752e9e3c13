package query

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
)

// WithoutLabels returns the service for readers who must see no content.
func (s *Service) WithoutLabels() *Service {
	hiding := *s
	hiding.hideLabels = true
	return &hiding
}

// labelKey returns nil for a reader who may not see labels, as one without the home's keys.
func (s *Service) labelKey() *dbom.CommitmentKey {
	if s.hideLabels {
		return nil
	}
	key, err := s.Files.ReadCommitmentKey()
	if err != nil {
		return nil
	}
	return key
}

// Label returns the application's display text for the run with a whole id, if it has one.
func (s *Service) Label(ctx context.Context, id string) (string, error) {
	one := []status.Summary{{ID: id}}
	err := s.labelSummaries(ctx, one)
	return one[0].Label, err
}

func (s *Service) labelSummaries(ctx context.Context, summaries []status.Summary) error {
	return status.AddLabels(ctx, s.Ledger, s.labelKey(), summaries, func(each *status.Summary) (string, *string) { return each.ID, &each.Label })
}
