package impact

import (
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
)

// markMissing makes those of some runs unknown that follow one which the ledger lacks.
func (g *graph) markMissing(c *campaign, nodes []*node) {
	var given firstGivers
	for _, n := range nodes {
		if n.direct.State != materiality.Unaffected || n.started.Before(c.Since) || !c.rules().MayPrecede(n.ended) {
			continue
		}
		if n.unfollowed {
			n.direct = materiality.Because(materiality.TooManyLinks)
		}
		if !n.complete || !n.pointsBack {
			continue
		}
		if given == nil {
			given = g.firstGivers()
		}
		if given.lacks(n) {
			n.direct = materiality.Because(materiality.EarlierRunMissing)
		}
	}
}

// firstGivers has the two earliest runs that give each topic, since one may be the run that asks.
type firstGivers map[usage.Topic][]arrival

func (g *graph) firstGivers() firstGivers {
	given := firstGivers{}
	for _, n := range g.order {
		for _, tie := range n.ties.Gives {
			first := given[tie.Topic]
			if n.amended || tie.Link == usage.Written || slices.ContainsFunc(first, func(a arrival) bool { return a.node == n }) {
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

// lacks reports whether a run points to one that is not there, or shows earlier turns and
// rests on nothing.
func (given firstGivers) lacks(n *node) bool {
	rests := false
	for _, tie := range n.ties.Takes {
		givers := given[wholeTrace(tie.Topic)]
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
			if !earlier && n.ties.EarlierTurns {
				return true
			}
		}
	}
	return n.ties.EarlierTurns && !rests
}
