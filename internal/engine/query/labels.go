package query

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
)

// WithoutLabels returns the service for readers who must see no content.
func (s *Service) WithoutLabels() *Service {
	hiding := *s
	hiding.hideLabels = true
	return &hiding
}

// LabelKey returns nil for a reader who may not see labels, as one without the home's keys.
func (s *Service) LabelKey() *dbom.CommitmentKey {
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
	return status.AddLabels(ctx, s.Ledger, s.LabelKey(), summaries, func(each *status.Summary) (string, *string) { return each.ID, &each.Label })
}

func (s *Service) labelFindings(ctx context.Context, findings []impact.Finding) error {
	return status.AddLabels(ctx, s.Ledger, s.LabelKey(), findings, func(f *impact.Finding) (string, *string) { return f.Receipt, &f.Label })
}

// A labelling passes findings on with their labels, which it reads in batches.
type labelling struct {
	batch []impact.Finding
	label func([]impact.Finding) error
	yield func(impact.Finding) error
}

func (s *Service) labelling(ctx context.Context, yield func(impact.Finding) error) *labelling {
	return &labelling{label: func(batch []impact.Finding) error { return s.labelFindings(ctx, batch) }, yield: yield}
}

func (l *labelling) add(f impact.Finding) error {
	l.batch = append(l.batch, f)
	if len(l.batch) < summaryBatch {
		return nil
	}
	return l.flush()
}

func (l *labelling) flush() error {
	if err := l.label(l.batch); err != nil {
		return err
	}
	for _, f := range l.batch {
		if err := l.yield(f); err != nil {
			return err
		}
	}
	l.batch = l.batch[:0]
	return nil
}
