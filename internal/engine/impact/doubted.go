package impact

import (
	"context"
	"errors"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// ErrUnfinished means that a campaign is in the middle of a pass, whose last part will state its terms.
var ErrUnfinished = errors.New("the campaign is still being assessed")

// Doubted returns the positions of the runs before a size of the log that a campaign leaves
// unknown with no sealed finding. It may leave out those that skip chooses, and those that
// are unknown only for resting on them. It reads no run that the index clears.
func Doubted(ctx context.Context, l *ledger.Ledger, id string, size int64, skip func(seq int64) bool) ([]int64, error) {
	c, err := find(ctx, l, id)
	switch {
	case err != nil:
		return nil, err
	case c.Unfinished:
		return nil, ErrUnfinished
	case c.strict() || !slices.ContainsFunc(c.Changes, func(each materiality.Cause) bool { return materiality.Matters(each.Change) }):
		return nil, nil
	}
	var roots ledger.PositionSet
	// With no lineage, any run that read a table may be in doubt.
	for seq := int64(0); seq < size && c.rules().Outage; seq++ {
		if !skip(seq) {
			roots.Add(seq)
		}
	}
	for page, err := range c.suspects(ctx, l, size) {
		if err != nil {
			return nil, err
		}
		for _, seq := range slices.DeleteFunc(page, skip) {
			roots.Add(seq)
		}
	}
	s := c.unsealedSurvey(l)
	if err := s.runFrom(ctx, slices.Collect(roots.All())); err != nil {
		return nil, err
	}
	var seqs []int64
	for _, run := range s.runs {
		if run.seq < size && s.pattern(run).Blind() {
			seqs = append(seqs, run.seq)
		}
	}
	return seqs, nil
}
