package linkage

import (
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
)

// MarkMissing makes those of some runs unknown that follow one which is not among all.
func (r Rules) MarkMissing(some, all []*Node) {
	var given FirstGivers
	for _, n := range some {
		if n.Direct.State != materiality.Unaffected || n.Started.Before(r.Since) || !r.MayPrecede(n.Ended) {
			continue
		}
		if n.Unfollowed {
			n.Direct = materiality.Because(materiality.TooManyLinks)
		}
		if !n.Complete || !n.PointsBack {
			continue
		}
		if given == nil {
			given = FirstGiversAmong(all)
		}
		if given.Lacks(n) {
			n.Direct = materiality.Because(materiality.EarlierRunMissing)
		}
	}
}

// FirstGivers has the two earliest runs that give each topic, since one may be the run that asks.
type FirstGivers map[usage.Topic][]arrival

// FirstGiversAmong finds them among some runs.
func FirstGiversAmong(nodes []*Node) FirstGivers {
	given := FirstGivers{}
	for _, n := range nodes {
		for _, tie := range n.Ties.Gives {
			first := given[tie.Topic]
			if n.Amended || tie.Link == usage.Written || slices.ContainsFunc(first, func(a arrival) bool { return a.node == n }) {
				continue
			}
			place := 0
			for place < len(first) && first[place].at <= tie.At {
				place++
			}
			first = slices.Insert(first, place, arrival{n, tie.At})
			given[tie.Topic] = first[:min(len(first), 2)]
		}
	}
	return given
}

// Lacks reports whether a run points to one that is not there, or shows earlier turns and
// rests on nothing.
func (given FirstGivers) Lacks(n *Node) bool {
	rests := false
	for _, tie := range n.Ties.Takes {
		givers := given[WholeTrace(tie.Topic)]
		earlier := slices.ContainsFunc(givers, func(a arrival) bool { return a.node != n && a.at <= tie.At })
		rests = rests || earlier
		switch tie.Link {
		case usage.SpanLink, usage.Follows, usage.Cites:
			if len(givers) == 0 {
				return true
			}
		case usage.FollowsRef:
			if !earlier {
				return true
			}
		case usage.History:
			// Without the mark, the calls are those of fixed examples.
			if !earlier && n.Ties.EarlierTurns {
				return true
			}
		}
	}
	return n.Ties.EarlierTurns && !rests
}
