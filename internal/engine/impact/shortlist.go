package impact

import (
	"math"
	"math/big"
	"slices"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
)

// A shortlist is the campaigns that can say more of some runs than their stored findings do.
type shortlist struct {
	index    *campaignIndex
	g        *graph
	given    func() linkage.FirstGivers
	key      func() *dbom.CommitmentKey
	reaching int64

	// finding are those that may hold a run, or find evidence against it. Each must be asked.
	finding *big.Int
	// doubting are those that may find one of the undoubted runs blind. Any number can, and
	// one says as much as all.
	doubting  doubts
	undoubted []*node
}

// doubts are the campaigns that may find some runs blind, by how long after its cause each can.
type doubts struct {
	// ever has no such bound. That of hidden is the last use, and that of untraced the horizon.
	ever, hidden, untraced big.Int
	span
}

// A span bounds the times of some runs, in microseconds.
type span struct{ firstStart, lastStart, lastEnd int64 }

func spanOf(nodes []*node) span {
	t := span{math.MaxInt64, math.MinInt64, math.MinInt64}
	for _, n := range nodes {
		started := n.Started.UnixMicro()
		t = span{min(t.firstStart, started), max(t.lastStart, started), max(t.lastEnd, n.Ended.UnixMicro())}
		for i := range n.run.Items {
			first, last := n.run.TimesOf(&n.run.Items[i])
			t.firstStart, t.lastEnd = min(t.firstStart, first.UnixMicro()), max(t.lastEnd, last.UnixMicro())
		}
		// No time clears these.
		if n.Withheld || n.run.InvalidTimes() {
			t.firstStart, t.lastEnd = math.MinInt64, math.MaxInt64
		}
	}
	return t
}

// meets reports whether some of the runs came within a campaign's window, up to a time.
func (t span) meets(s *scope, until int64) bool {
	return t.lastStart >= s.Since && t.lastEnd >= s.Start && t.firstStart <= until
}

func (d *doubts) has(place int, s *scope) bool {
	return d.ever.Bit(place) == 1 && d.meets(s, math.MaxInt64) || d.hidden.Bit(place) == 1 && d.meets(s, s.LastUse) ||
		d.untraced.Bit(place) == 1 && d.meets(s, s.Horizon)
}

func (d *doubts) all() *big.Int {
	set := new(big.Int).Or(&d.ever, &d.hidden)
	return set.Or(set, &d.untraced)
}

// shortlist is for some runs of a graph, among the campaigns whose horizon a time reaches. Unless
// the engine is behind, a finished campaign has sealed all but its blind findings.
func (x *campaignIndex) shortlist(g *graph, asked []*node, reaching time.Time, behind bool) *shortlist {
	l := &shortlist{index: x, g: g, given: sync.OnceValue(g.firstGivers), reaching: reaching.UnixMicro(), undoubted: slices.Clone(asked)}
	l.key = sync.OnceValue(func() *dbom.CommitmentKey { return commitmentKey(x.ledger) })
	basis := g.basisOf(asked)
	l.findDoubts(basis)
	l.finding = new(big.Int)
	if behind || !x.allFinished() {
		l.findFinders(basis)
	}
	if !behind {
		l.finding.And(l.finding, &x.unfinished)
	}
	return l
}

// basisOf returns some runs with those of the graph from which they can inherit a finding.
func (g *graph) basisOf(roots []*node) []*node {
	if len(roots) == len(g.order) {
		return roots
	}
	w := g.newWalk(false, nil, 0)
	for _, n := range roots {
		w.reach(n)
	}
	for _, n := range g.order {
		if !n.Amended {
			w.arrive(n)
		}
	}
	for i := 0; i < len(w.reached); i++ {
		w.leave(w.reached[i])
	}
	return w.reached
}

func (l *shortlist) findFinders(basis []*node) {
	x, uses := l.index, materiality.Uses{}
	for _, n := range basis {
		uses.Add(n.run)
		l.includeStored(l.finding, n, func(*storedFinding) bool { return true })
	}
	for place := range places(x.using(uses)) {
		if l.doubting.meets(x.scopes[place], x.scopes[place].LastUse) {
			include(l.finding, place)
		}
	}
	for place := range places(new(big.Int).And(&x.strict, l.doubting.all())) {
		if l.doubting.has(place, x.scopes[place]) {
			include(l.finding, place)
		}
	}
}

func (l *shortlist) findDoubts(basis []*node) {
	l.doubting = doubts{span: spanOf(basis)}
	x, d := l.index, &l.doubting
	for _, n := range basis {
		if materiality.HidesPast(n.run) || n.lacksEarlier(l.given) {
			d.ever.Or(&d.ever, &x.everyone)
		}
		if n.run.InvalidTimes() {
			uses := materiality.Uses{}
			uses.Add(n.run)
			d.ever.Or(&d.ever, x.using(uses))
		}
		l.includeStored(&d.ever, n, func(f *storedFinding) bool { return f.Blind() })
		for _, o := range x.outlooks {
			if o.Hides(n.run, l.key) {
				d.hidden.Or(&d.hidden, &o.members)
			}
		}
		for _, table := range materiality.TablesRead(n.run) {
			d.untraced.Or(&d.untraced, x.doubting(table))
		}
	}
}

// includeStored adds the campaigns with a stored finding of some sort about a run.
func (l *shortlist) includeStored(set *big.Int, n *node, counts func(*storedFinding) bool) {
	for i := range n.stored {
		place, found := l.index.placeOf(n.stored[i].campaign)
		if found && counts(&n.stored[i]) {
			include(set, place)
		}
	}
}

// all yields the campaigns, the newest first.
func (l *shortlist) all(yield func(*scope) bool) {
	for place := math.MaxInt; ; {
		place = l.nextBelow(place)
		if place < 0 || !yield(l.index.scopes[place]) {
			return
		}
	}
}

func (l *shortlist) nextBelow(place int) int {
	d := &l.doubting
	place = min(place, max(l.finding.BitLen(), d.ever.BitLen(), d.hidden.BitLen(), d.untraced.BitLen()))
	for place--; place >= 0; place-- {
		s := l.index.scopes[place]
		if (l.finding.Bit(place) == 1 || d.has(place, s)) && s.Horizon >= l.reaching {
			break
		}
	}
	return place
}

// dropDoubted takes off the list the campaigns that could only doubt some runs again.
func (l *shortlist) dropDoubted(doubted func(*node) bool) {
	before := len(l.undoubted)
	l.undoubted = slices.DeleteFunc(l.undoubted, doubted)
	if len(l.undoubted) < before {
		l.findDoubts(l.g.basisOf(l.undoubted))
	}
}
