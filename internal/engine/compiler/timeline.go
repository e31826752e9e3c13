package compiler

import (
	"math"
	"slices"
	"sort"

	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// A window selects the runs that start by one time and last until another.
type window struct{ startsBy, lastsUntil int64 }

func overlapping(n *node) window { return window{n.end, n.start} }

func containing(n *node) window { return window{n.start + slack, n.end - slack} }

// A timeline finds rooted runs by time. Thousands can be under way at once, so
// it never lists them.
type timeline struct {
	runs []*Run
	// latest[i] has the two that end last among runs[:i].
	latest [][2]*Run
}

func newTimeline(runs []*Run) timeline {
	if len(runs) == 0 {
		return timeline{}
	}
	line := timeline{runs: slices.Clone(runs), latest: make([][2]*Run, len(runs)+1)}
	slices.SortFunc(line.runs, func(a, b *Run) int { return byStart(a.root, b.root) })
	for i, run := range line.runs {
		pair := line.latest[i]
		if pair[0] == nil || run.root.end > pair[0].root.end {
			pair = [2]*Run{run, pair[0]}
		} else if pair[1] == nil || run.root.end > pair[1].root.end {
			pair[1] = run
		}
		line.latest[i+1] = pair
	}
	return line
}

func (l timeline) startedBy(time int64) int {
	return sort.Search(len(l.runs), func(i int) bool { return l.runs[i].root.start > time })
}

// find returns the window's only run, or says that it has several.
func (l timeline) find(w window) (only *Run, several bool) {
	if len(l.runs) == 0 {
		return nil, false
	}
	switch pair := l.latest[l.startedBy(w.startsBy)]; {
	case pair[0] == nil || pair[0].root.end < w.lastsUntil:
		return nil, false
	case pair[1] == nil || pair[1].root.end < w.lastsUntil:
		return pair[0], false
	}
	return nil, true
}

// next returns the first run to start after n, if one service made both: a
// handler often fetches what it needs before it starts its agent.
func (l timeline) next(n *node) *Run {
	i := l.startedBy(n.end)
	if i == len(l.runs) || l.runs[i].root.service != n.service {
		return nil
	}
	return l.runs[i]
}

// findFor returns the run that a request to a service was made for. Requests by
// other services are their own affair.
func (l timeline) findFor(n *node) (only *Run, several bool) {
	only, several = l.find(overlapping(n))
	switch {
	case only == nil && !several:
		return l.next(n), false
	case only != nil && only.root.service != n.service:
		return nil, false
	}
	return only, several
}

// mark gives a gap to every run in any of the windows.
func (l timeline) mark(windows []window, gap dialect.GapSet) {
	if len(windows) == 0 {
		return
	}
	until := slices.Repeat([]int64{math.MaxInt64}, len(l.runs)+1)
	for _, w := range windows {
		i := l.startedBy(w.startsBy)
		until[i] = min(until[i], w.lastsUntil)
	}
	for i, run := range slices.Backward(l.runs) {
		if run.root.end >= until[i+1] {
			run.gaps |= gap
		}
		until[i] = min(until[i], until[i+1])
	}
}
