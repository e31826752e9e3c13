package rights

import (
	"context"
	"fmt"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// PastDecisions returns the runs that applying the plan would flag. It stores nothing.
func (a *Assessment) PastDecisions(ctx context.Context, l *ledger.Ledger, settings impact.Settings) (found []impact.Finding, err error) {
	if !a.Event.takesAway() {
		return nil, nil
	}
	settings.LineageHops = 0 // The assessment has been through the lineage.
	question := impact.Question{Downstream: a.tainted(), Changes: []change.Change{{Asset: a.Event.Source, Kind: change.RightsRevoked, OccurredAt: a.Event.EffectiveAt}}}
	_, err = impact.WhatIf(ctx, l, nil, settings, question, func(f impact.Finding) error {
		if f.State.Affected() {
			found = append(found, f)
		}
		return nil
	})
	return found, err
}

// An edge is a time at which the use of an asset starts or stops being flagged.
type edge struct {
	asset string
	at    time.Time
}

// everywhere gives the source and each tainted descendant an edge.
func (x *Executor) everywhere(at time.Time) (edges []edge) {
	for _, asset := range append([]string{x.event().Source}, x.tainted()...) {
		edges = append(edges, edge{asset, at})
	}
	return edges
}

// storeChanges hands starts or ends to the campaigns, and reports whether any was
// new. An event that is applied again after an undo has another cause, since the
// first has ended.
func (x *Executor) storeChanges(ctx context.Context, edges []edge, ended bool) (bool, error) {
	if len(edges) == 0 || !x.event().takesAway() {
		return false, nil
	}
	tag := x.Key.Tag("rights event", x.event().Digest())
	cause := fmt.Sprintf("%s%x:%d", change.CauseRights, tag[:8], x.row.Round)
	sets := make([]change.Set, 0, len(edges))
	for _, e := range edges {
		// A catalog file can name a descendant by something other than a URN, which no run can have used.
		if set, err := change.NewSet(change.Change{Asset: e.asset, Kind: change.RightsRevoked, OccurredAt: e.at, Cause: cause, Ended: ended}); err == nil {
			sets = append(sets, set)
		}
	}
	added, err := feed.AddSets(ctx, x.Gate.Ledger, Kind, sets...)
	return len(added) > 0, err
}
