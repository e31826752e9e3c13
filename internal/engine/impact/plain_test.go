package impact

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Plain evaluation asks every campaign about a run, and trusts neither a scope nor a cursor.
type Plain struct {
	ledger    *ledger.Ledger
	campaigns []*campaign
}

func NewPlain(t testing.TB, l *ledger.Ledger) *Plain {
	campaigns, err := load(t.Context(), l, campaignFilter{})
	require.NoError(t, err)
	return &Plain{l, campaigns}
}

// Standing also returns the findings of the campaigns that the run's shortlist leaves out,
// and the length of that list.
func (p *Plain) Standing(t testing.TB, record *ledger.Record) (s *Standing, missed []Finding, listed int) {
	ctx, g := t.Context(), &graph{ledger: p.ledger, readsStored: true, linked: true}
	asked, err := g.load(ctx, []int64{record.Seq})
	require.NoError(t, err)
	n := asked[0]
	if !n.quarantined() {
		require.NoError(t, g.addAncestors(ctx, asked))
	}
	reaching := g.earliestUse()
	x, err := indexOf(ctx, p.ledger, reaching)
	require.NoError(t, err)
	shortlist := slices.Collect(x.shortlist(g, asked, reaching, true).all)
	s = n.storedStanding()
	for _, c := range p.campaigns {
		if c.horizon().Before(reaching) || n.Replaced() {
			continue
		}
		g.assess(c)
		f := c.finding(n)
		s.addUnsealed(f, true)
		if f.State != materiality.Unaffected && !slices.ContainsFunc(shortlist, func(s *scope) bool { return s.seq == c.seq }) {
			missed = append(missed, f)
		}
	}
	s.sum(n)
	return s, missed, len(shortlist)
}

// Passes counts the campaigns that the engine would read for the runs from a position on.
func (e *Engine) Passes(ctx context.Context, from int64) (int, error) {
	size, err := e.Ledger.Size(ctx)
	if err != nil {
		return 0, err
	}
	seqs, err := (&stretch{from: from, before: size}).shortlist(ctx, e.tracer(), time.Unix(0, 0))
	return len(seqs), err
}
