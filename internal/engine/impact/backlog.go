package impact

import (
	"context"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A backlog is what the ledger knows of and has not sealed. No run that it may touch passes for clean.
type backlog struct {
	// waiting have their whole terms. Pending stand for sets of changes, whose lineage no one has read.
	waiting, pending []*campaign
	// overflows says that more sets are pending than a question reads.
	overflows bool
}

// readBacklog must come before any finding is read, so that what is sealed in between is not missed by both.
func readBacklog(ctx context.Context, l *ledger.Ledger) (b backlog, err error) {
	var from, size int64
	var waits bool
	_, err = l.Read(ctx).Row(`SELECT coalesce((SELECT seq FROM cursors WHERE name = ?), 0), size, EXISTS (SELECT 1 FROM waiting_campaigns) FROM change_head`,
		[]any{changeCursor}, &from, &size, &waits)
	if err != nil {
		return b, err
	}
	if waits {
		if b.waiting, err = waitingTerms(ctx, l); err != nil {
			return b, err
		}
	}
	if from >= size {
		return b, nil
	}
	sets, err := feed.Sets(ctx, l, from, pageSize)
	b.overflows = size-from > pageSize
	for _, set := range sets {
		if c := supposedBy(l, set); c != nil {
			b.pending = append(b.pending, c)
		}
	}
	return b, err
}

func waitingTerms(ctx context.Context, l *ledger.Ledger) (terms []*campaign, err error) {
	waiting, err := Waiting(ctx, l)
	for _, w := range waiting {
		terms = append(terms, w.terms)
	}
	return terms, err
}

// supposedBy returns the campaign that a set would open while the catalog is down, or nil.
func supposedBy(l *ledger.Ledger, set feed.StoredSet) *campaign {
	var changes []materiality.Cause
	for _, each := range set.Changes {
		if !each.Ended && materiality.Matters(each) {
			changes = append(changes, materiality.Cause{Change: each})
		}
	}
	if changes == nil {
		return nil
	}
	c := newCampaign(l, Settings{}, changes, set.OccurredAt())
	c.seq = noSeq
	if c.travels() {
		c.Gaps = []string{GapLineageUnavailable}
	}
	return c
}

// addTo gives each run among records one more finding, if the backlog says worse of it than the
// campaigns do. That finding has no campaign, and only a sealed one puts a run in quarantine.
func (b *backlog) addTo(ctx context.Context, l *ledger.Ledger, records []*ledger.Record, standings map[string]*Standing) error {
	if b.waiting == nil && b.pending == nil && !b.overflows {
		return nil
	}
	g := &graph{ledger: l, linked: true}
	if err := g.add(ctx, records); err != nil {
		return err
	}
	asked := slices.DeleteFunc(slices.Clone(g.order), (*node).Replaced)
	if err := g.addTraces(ctx, 0); err != nil {
		return err
	}
	if err := g.addAncestors(ctx, asked); err != nil {
		return err
	}
	worst := map[*node]Finding{}
	for i, c := range slices.Concat(b.waiting, b.pending) {
		g.assess(c)
		for _, n := range asked {
			f := c.finding(n)
			if f.State != materiality.Unaffected && (f.Blind() || i >= len(b.waiting)) {
				f.Finding = materiality.Because(materiality.NotAssessed)
			}
			if f.State.Outranks(worst[n].State) {
				worst[n] = f
			}
		}
	}
	for _, n := range asked {
		f := worst[n]
		if b.overflows && !f.State.Outranks(materiality.Unaffected) {
			f = Finding{Receipt: n.ID, Finding: materiality.Because(materiality.NotAssessed), Agent: n.agent, Started: n.Started}
		}
		f.Campaign, f.Quarantined = "", false
		if standings[n.ID].lacks(f.State) {
			standings[n.ID].Findings = append(standings[n.ID].Findings, f)
			standings[n.ID].sum(n)
		}
	}
	return nil
}

// lacks reports whether a state is graver than that of each finding which has not been accepted.
func (s *Standing) lacks(state materiality.State) bool {
	return state.Outranks(materiality.Unaffected) &&
		!slices.ContainsFunc(s.Findings, func(f Finding) bool { return f.AcceptedIn == "" && !state.Outranks(f.State) })
}

// waitingConcerns returns what the campaigns that wait have against a run that is under way.
func (p *past) waitingConcerns(waiting []*campaign) (concerns []Concern) {
	g := &graph{order: p.reached}
	for _, c := range waiting {
		g.assess(c)
		concerns = append(concerns, c.concerns(p.own)...)
	}
	return concerns
}
