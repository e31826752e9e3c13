package impact

import (
	"context"
	"math"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// WhatIfLatest is [WhatIf] at a cost that does not grow with the runs that used the asset. If they
// are over a limit, it reports so, and assesses only so many of the latest by what they used
// themselves. That leaves out nothing else only for changes that do not travel downstream.
func WhatIfLatest(ctx context.Context, l *ledger.Ledger, source *catalog.Catalog, settings Settings, changes []change.Change, limit int,
	yield func(Finding) error,
) (summary *Summary, more bool, err error) {
	q := Question{Changes: changes}
	c, err := q.campaign(l, settings)
	if err != nil {
		return nil, false, err
	}
	seqs, err := l.LatestUsers(ctx, c.rules().Assets(), c.rules().Names(), math.MaxInt64, limit+1)
	if err != nil {
		return nil, false, err
	}
	if len(seqs) <= limit {
		summary, err = WhatIf(ctx, l, source, settings, q, yield)
		return summary, false, err
	}
	g := &graph{ledger: l, c: c}
	nodes, err := g.load(ctx, seqs[:limit])
	if err != nil {
		return nil, false, err
	}
	for _, n := range nodes {
		f := c.finding(n)
		c.tally(&f, 1)
		if err := yield(f); err != nil {
			return nil, false, err
		}
	}
	return &c.Summary, true, nil
}
