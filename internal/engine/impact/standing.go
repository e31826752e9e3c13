package impact

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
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
	unsealed, err := readBacklog(ctx, l)
	if err != nil {
		return nil, err
	}
	at, err := readProgress(ctx, l)
	if err != nil {
		return nil, err
	}
	g := &graph{ledger: l, readsStored: true, linked: !at.horizon.IsZero()}
	if err := g.add(ctx, records); err != nil {
		return nil, err
	}
	asked := slices.Clone(g.order)
	standings := make(map[string]*Standing, len(asked))
	for _, n := range asked {
		standings[n.ID] = n.storedStanding()
	}
	if g.linked {
		standing := slices.DeleteFunc(slices.Clone(asked), (*node).Replaced)
		if err := g.addUnsealed(ctx, standing, standings, at); err != nil {
			return nil, err
		}
	}
	for _, n := range asked {
		standings[n.ID].sum(n)
	}
	return standings, unsealed.addTo(ctx, l, records, standings)
}

// StoredQuarantines is [Standings] for those among some runs that their stored findings hold in
// quarantine, and on which no campaign has anything left to seal. It reads no receipt, and
// leaves out the findings that say only that a run is blind.
func StoredQuarantines(ctx context.Context, l *ledger.Ledger, ids []string) (map[string]*Standing, error) {
	if err := audit.Standing.Current(ctx, l); err != nil {
		return nil, err
	}
	followed, err := jobs.Cursor(ctx, l, logCursor)
	if err != nil {
		return nil, err
	}
	x, err := indexOf(ctx, l, time.Time{})
	if err != nil || !x.allFinished() {
		return nil, err
	}
	nodes, err := inPages(ids, func(page []string) ([]*node, error) { return storedNodes(ctx, l, page, followed) })
	standings := make(map[string]*Standing, len(nodes))
	for _, n := range nodes {
		standings[n.ID] = n.storedStanding()
		standings[n.ID].sum(n)
	}
	return standings, err
}

// storedNodes returns nodes that have only their ids and findings.
func storedNodes(ctx context.Context, l *ledger.Ledger, ids []string, followed int64) (nodes []*node, err error) {
	seqs, err := l.RunsWholeBefore(ctx, followed, ids)
	if err != nil {
		return nil, err
	}
	stored, err := findingsAbout(ctx, l, nil, slices.Collect(maps.Values(seqs)))
	if err != nil {
		return nil, err
	}
	replaced, err := l.ReplacedBy(ctx, ids...)
	for id, seq := range seqs {
		n := &node{Node: linkage.Node{ID: id}, stored: stored[seq]}
		if n.quarantined() && replaced[id] == nil {
			nodes = append(nodes, n)
		}
	}
	return nodes, err
}

func (n *node) quarantined() bool {
	return slices.ContainsFunc(n.stored, func(f storedFinding) bool { return f.Quarantined })
}

func (n *node) storedStanding() *Standing {
	s := new(Standing)
	for _, f := range n.stored {
		s.Findings = append(s.Findings, f.Finding)
	}
	return s
}

// progress is how far the engine had come. It is read before any finding, so that the
// findings cover all that it says.
type progress struct {
	// followed is the position below which every finished campaign has sealed its findings.
	followed int64
	// stamp is that of the index, and horizon the latest of any campaign.
	stamp   string
	horizon time.Time
}

func readProgress(ctx context.Context, l *ledger.Ledger) (at progress, err error) {
	if at.followed, err = jobs.Cursor(ctx, l, logCursor); err != nil {
		return at, err
	}
	if at.stamp, err = readStamp(ctx, l); err != nil {
		return at, err
	}
	at.horizon, err = latestHorizon(ctx, l)
	return at, err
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
func (g *graph) addUnsealed(ctx context.Context, asked []*node, standings map[string]*Standing, at progress) error {
	if err := g.addTraces(ctx, 0); err != nil {
		return err
	}
	// Nothing that a run in quarantine rests on can make it stand worse.
	free := slices.DeleteFunc(slices.Clone(asked), (*node).quarantined)
	if err := g.addAncestors(ctx, free); err != nil {
		return err
	}
	// Most runs are newer than every campaign's reach.
	reaching := g.earliestUse()
	if len(asked) == 0 || reaching.After(at.horizon) {
		return nil
	}
	x, err := indexOf(ctx, g.ledger, reaching)
	if err != nil {
		return err
	}
	// A campaign may have been finished since the findings were read.
	behind := !x.isAt(at.stamp) || slices.ContainsFunc(g.order, func(n *node) bool { return n.seq >= at.followed })
	shortlist := x.shortlist(g, asked, reaching, behind)
	assessed := 0
	for s := range shortlist.all {
		c, err := x.campaign(ctx, s.seq)
		if err != nil {
			return err
		}
		if c == nil {
			continue
		}
		g.assess(c)
		for _, n := range asked {
			standings[n.ID].addUnsealed(c.finding(n), behind || s.Unfinished || c.Unfinished)
		}
		assessed++
		shortlist.dropDoubted(func(n *node) bool {
			return slices.ContainsFunc(standings[n.ID].Findings, func(f Finding) bool {
				return f.Blind() && f.SealedIn == "" || assessed >= doubtsTried && (f.Blind() || f.Quarantined)
			})
		})
	}
	return nil
}

// doubtsTried bounds the campaigns that are asked whether a run is blind, if its sealed
// findings say as much or worse.
const doubtsTried = 16

// assess gives each of the graph's runs its verdict in a campaign.
func (g *graph) assess(c *campaign) {
	for _, n := range g.order {
		n.Verdict = c.judge(n.run, n.storedIn(c), false)
	}
	g.solve(c, true)
}

// earliestUse returns the earliest time at which a cause can have entered the graph's runs.
// It is zero if one of them has a past that is not known.
func (g *graph) earliestUse() time.Time {
	earliest := materiality.Forever
	given := sync.OnceValue(g.firstGivers)
	for _, n := range g.order {
		if n.run.Has(usage.HidesPast) || n.lacksEarlier(given) {
			return time.Time{}
		}
		if n.Started.Before(earliest) {
			earliest = n.Started
		}
	}
	return earliest
}

// lacksEarlier reports whether some run that this one rests on is not at hand.
func (n *node) lacksEarlier(given func() linkage.FirstGivers) bool {
	return n.Unfollowed || n.Complete && n.PointsBack && given().Lacks(&n.Node)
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
