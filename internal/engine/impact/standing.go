package impact

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Standing is what all campaigns together say about one run.
type Standing struct {
	State       materiality.State
	Quarantined bool
	// Findings come worst first.
	Findings []Finding
	// Run is the receipt as it was judged, if it was read.
	Run *usage.Run
}

// SortFindings puts the worst first, and among those the runs with irreversible effects,
// in an order that depends on nothing else.
func SortFindings(findings []Finding) {
	slices.SortFunc(findings, func(a, b Finding) int {
		switch {
		case a.State.Outranks(b.State), a.State == b.State && a.urgent() && !b.urgent():
			return -1
		case b.State.Outranks(a.State), a.State == b.State && b.urgent() && !a.urgent():
			return 1
		}
		return strings.Compare(a.Campaign+a.Receipt, b.Campaign+b.Receipt)
	})
}

// Standings returns the standing of each run among records, by id. A run that no worker
// has come to yet, or that rests on one, is assessed on the spot, so it never passes for clean.
func Standings(ctx context.Context, l *ledger.Ledger, records []*ledger.Record) (map[string]*Standing, error) {
	if err := audit.Standing.Current(ctx, l); err != nil {
		return nil, err
	}
	// The cursor is read first, so that the findings cover all that it has passed.
	followed, err := jobs.Cursor(ctx, l, logCursor)
	if err != nil {
		return nil, err
	}
	horizon, err := latestHorizon(ctx, l)
	if err != nil {
		return nil, err
	}
	g := &graph{ledger: l, readsStored: true, linked: !horizon.IsZero()}
	if err := g.add(ctx, records); err != nil {
		return nil, err
	}
	asked := slices.Clone(g.order)
	standings := make(map[string]*Standing, len(asked))
	for _, n := range asked {
		standings[n.ID] = new(Standing)
		for _, f := range n.stored {
			standings[n.ID].Findings = append(standings[n.ID].Findings, f.Finding)
		}
	}
	if g.linked {
		standing := slices.DeleteFunc(slices.Clone(asked), (*node).Replaced)
		if err := g.addUnsealed(ctx, standing, standings, followed, horizon); err != nil {
			return nil, err
		}
	}
	for _, n := range asked {
		standings[n.ID].sum(n)
	}
	return standings, nil
}

// sum derives the state from the findings.
func (s *Standing) sum(n *node) {
	SortFindings(s.Findings)
	s.State, s.Run = materiality.Unaffected, n.run
	if n.Withheld {
		s.State = materiality.Unknown
	}
	for _, f := range s.Findings {
		s.Quarantined = s.Quarantined || f.Quarantined
		if f.State.Outranks(s.State) {
			s.State = f.State
		}
	}
	if n.Replaced() {
		s.State, s.Quarantined = materiality.Superseded, false
	}
}

// addUnsealed adds the findings that are not stored: all that a late run brings, and the
// latest for a run that is blind, which would have one in every campaign.
func (g *graph) addUnsealed(ctx context.Context, asked []*node, standings map[string]*Standing, followed int64, horizon time.Time) error {
	if err := g.addTraces(ctx, 0); err != nil {
		return err
	}
	// Nothing that a run in quarantine rests on can make it stand worse.
	free := slices.DeleteFunc(slices.Clone(asked), func(n *node) bool {
		return slices.ContainsFunc(n.stored, func(f storedFinding) bool { return f.Quarantined })
	})
	if err := g.addAncestors(ctx, free); err != nil {
		return err
	}
	late := slices.ContainsFunc(g.order, func(n *node) bool { return n.seq >= followed })
	filter := campaignFilter{Reaching: g.earliestUse()}
	if !late {
		filter.Limit = 16
	}
	// Most runs are newer than every campaign's reach.
	for len(asked) > 0 && !filter.Reaching.After(horizon) {
		campaigns, err := load(ctx, g.ledger, filter)
		if err != nil {
			return err
		}
		for _, c := range campaigns {
			for _, n := range g.order {
				n.Verdict = c.judge(n.run, n.storedIn(c), false)
			}
			g.solve(c, true)
			for _, n := range asked {
				standings[n.ID].addUnsealed(c.finding(n), late || c.Unfinished)
			}
		}
		if late || len(campaigns) < filter.Limit {
			break
		}
		asked = slices.DeleteFunc(asked, func(n *node) bool { return slices.ContainsFunc(standings[n.ID].Findings, doubtful) })
		filter.BeforeSeq = &campaigns[len(campaigns)-1].seq
	}
	return nil
}

func doubtful(f Finding) bool { return f.Blind() || f.Quarantined }

// earliestUse returns the earliest time at which a cause can have entered the graph's runs.
// It is zero if one of them has a past that is not known.
func (g *graph) earliestUse() time.Time {
	earliest := materiality.Forever
	var given linkage.FirstGivers
	for _, n := range g.order {
		if n.Complete && n.PointsBack && given == nil {
			given = g.firstGivers()
		}
		if n.Unfollowed || n.run.Has(usage.HidesPast) || n.Complete && n.PointsBack && given.Lacks(&n.Node) {
			return time.Time{}
		}
		if n.Started.Before(earliest) {
			earliest = n.Started
		}
	}
	return earliest
}

// addUnsealed adds a finding that says more than those which the run has. Unless the engine
// is behind, only a blind one can.
func (s *Standing) addUnsealed(f Finding, behind bool) {
	if f.State == materiality.Unaffected || !f.Blind() && !behind {
		return
	}
	i := slices.IndexFunc(s.Findings, func(other Finding) bool { return other.Campaign == f.Campaign })
	switch {
	case i >= 0 && (f.State.Outranks(s.Findings[i].State) || f.Quarantined && s.Findings[i].ReleasedBy != ""):
		s.Findings[i] = f
	case i < 0 && (!f.Blind() || f.Quarantined || !slices.ContainsFunc(s.Findings, func(other Finding) bool { return other.Blind() && other.SealedIn == "" })):
		s.Findings = append(s.Findings, f)
	}
}
