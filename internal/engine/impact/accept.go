package impact

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

// Accepted is the status of an outcome that lets a run stand despite its findings.
const Accepted = statement.StatusAccepted

// settleAccepted releases from quarantine the findings that approved outcomes accept, and those
// that follow from them alone. Their state stays, since the evidence does.
func (e *Engine) settleAccepted(ctx context.Context, from, size int64) error {
	authority, err := e.authority()
	if err != nil {
		return err
	}
	holding, err := plan.HoldingOutcomes(ctx, e.Ledger, authority.Policy, from, size)
	if err != nil {
		return err
	}
	// By campaign, and then by the id of the run.
	outcomes := map[string]map[string]*plan.HoldingOutcome{}
	for _, outcome := range holding {
		if outcome.Status != Accepted {
			continue
		}
		for _, id := range outcome.Campaigns {
			if outcomes[id] == nil {
				outcomes[id] = map[string]*plan.HoldingOutcome{}
			}
			outcomes[id][outcome.Accepts] = &outcome
		}
	}
	for _, id := range slices.Sorted(maps.Keys(outcomes)) {
		c, err := loadOne(ctx, e.Ledger, campaignFilter{Digest: hashid.Digits(storedID(id))})
		if err != nil {
			return err
		}
		if c == nil {
			continue // The outcome was imported without its campaign.
		}
		if err := (&pass{Engine: e, c: c}).accept(ctx, outcomes[id]); err != nil {
			return err
		}
	}
	return nil
}

// accept seals the findings about some runs again, with their outcomes.
func (p *pass) accept(ctx context.Context, outcomes map[string]*plan.HoldingOutcome) error {
	positions, err := p.Ledger.PositionsOf(ctx, math.MaxInt64, slices.Collect(maps.Keys(outcomes))...)
	if err != nil {
		return err
	}
	p.outcomes = outcomes
	return p.run(ctx, slices.Sorted(maps.Values(positions)))
}

// takeOutcomes marks the runs as accepted that the pass has outcomes for.
func (p *pass) takeOutcomes(ctx context.Context, nodes []*node) error {
	// parts holds the positions of those that sealed the findings.
	parts := map[string]int64{}
	for _, n := range nodes {
		f, outcome := n.storedIn(p.c), p.outcomes[n.ID]
		if f == nil || outcome == nil || !f.Quarantined && f.ReleasedBy == "" {
			continue
		}
		if f.Receipt != n.ID {
			return fmt.Errorf("a finding of %s is damaged; run counterfoil doctor --repair", p.c.ID)
		}
		if _, known := parts[f.SealedIn]; !known {
			parts[f.SealedIn] = math.MaxInt64
			found, err := p.Ledger.PositionsOf(ctx, math.MaxInt64, f.SealedIn)
			if err != nil {
				return err
			}
			maps.Copy(parts, found)
		}
		// No one can have accepted a finding that was sealed after their outcome.
		if parts[f.SealedIn] < outcome.Seq {
			n.Accepted = &linkage.Release{Outcome: outcome.ID, Run: n.ID, State: f.State}
		}
	}
	return nil
}
