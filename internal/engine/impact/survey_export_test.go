package impact

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// Surveyed returns the findings of a dry run by receipt, from a survey with pages of a size.
func Surveyed(ctx context.Context, l *ledger.Ledger, settings Settings, r RecallRequest, all bool, pageSize int) (map[string]Finding, error) {
	c, err := r.campaign(ctx, l, settings)
	if err != nil {
		return nil, err
	}
	s := c.newSurvey(l, func(n *node, _ *Finding) bool { return all || c.lists(n) })
	s.pageSize = pageSize
	seqs, err := c.candidates(ctx, l, c.window(0, 1<<40))
	switch {
	case err != nil:
	case all:
		err = s.runAll(ctx)
	default:
		err = s.runFrom(ctx, seqs)
	}
	if err != nil {
		return nil, err
	}
	found := map[string]Finding{}
	return found, s.yieldUrgentFirst(func(f Finding) error { found[f.Receipt] = f; return nil })
}

// SolvedAtOnce is Surveyed from one graph, which has every run with all its ties.
func SolvedAtOnce(ctx context.Context, l *ledger.Ledger, settings Settings, r RecallRequest, all bool) (map[string]Finding, error) {
	c, err := r.campaign(ctx, l, settings)
	if err != nil {
		return nil, err
	}
	g := c.graph(l)
	g.whole = true
	if err := g.addRuns(ctx, ledger.Filter{}); err != nil {
		return nil, err
	}
	g.solve(c, all || c.strict())
	found := map[string]Finding{}
	for _, n := range g.order {
		if all || c.lists(n) {
			found[n.ID] = c.finding(n)
		}
	}
	return found, nil
}

// BoundedTo is Bounded with another limit on linked runs.
func BoundedTo(ctx context.Context, runs int) context.Context {
	return context.WithValue(ctx, boundKey{}, runs)
}

// TakeEveryTurn leaves no place for a large question until release is called.
func TakeEveryTurn() (release func()) {
	for range cap(largeQuestions) {
		largeQuestions <- struct{}{}
	}
	return func() {
		for range cap(largeQuestions) {
			<-largeQuestions
		}
	}
}
