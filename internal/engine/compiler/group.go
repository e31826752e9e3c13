package compiler

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// A Run is the spans of one top-level agent run, with its sub-agents. It is not
// safe for concurrent use.
type Run struct {
	tree *tree
	// root is nil for calls that have no agent span.
	root *node
	id   pcommon.SpanID
	// members are in the order of tree.topDown.
	members []*node
	// keyed are spans outside the run whose refs and subjects apply to it.
	keyed []*node
	// above are the spans above it that say something of it, nearest first.
	above       []*node
	start, end  int64
	gaps        dialect.GapSet
	problem     string
	waiting     bool
	fingerprint []byte
}

// TraceID returns the id of the run's trace.
func (r *Run) TraceID() pcommon.TraceID { return r.tree.id }

// SpanID returns the id of the run's top span, or of its first call if it has
// no agent span.
func (r *Run) SpanID() pcommon.SpanID { return r.id }

// Waiting reports whether the spans so far show that more of the run is to
// come. A receiver should then hold the run back, up to a time-out.
func (r *Run) Waiting() bool { return r.waiting }

// A ContradictionError says that a run's spans cannot all be true. It concerns
// that run alone.
type ContradictionError struct {
	TraceID pcommon.TraceID
	SpanID  pcommon.SpanID
	Reason  string
}

func (e *ContradictionError) Error() string {
	return fmt.Sprintf("run %s of trace %s: %s", e.SpanID, e.TraceID, e.Reason)
}

// Group assembles facts into runs, in order of trace id and time. It needs all
// the facts of a trace at once, in any order and with any repetition. A trace
// with no call gives no run.
func Group(facts []Fact) []*Run {
	sorted := make([]*Fact, len(facts))
	for i := range facts {
		sorted[i] = &facts[i]
	}
	slices.SortFunc(sorted, func(a, b *Fact) int {
		if a.trace != b.trace {
			return bytes.Compare(a.trace[:], b.trace[:])
		}
		return compareIDs(a.span, b.span)
	})
	var runs []*Run
	for len(sorted) > 0 {
		n := 1
		for n < len(sorted) && sorted[n].trace == sorted[0].trace {
			n++
		}
		runs = append(runs, newTree(sorted[:n]).runs()...)
		sorted = sorted[n:]
	}
	return runs
}

func (t *tree) runs() []*Run {
	t.foldDuplicates()
	unfinished := false
	for _, n := range slices.Backward(t.topDown) {
		// What an application states counts even if it made no call.
		n.holdsCall = n.holdsCall || n.isCall() || n.statesEvidence() || n.kind == dialect.KindAgent && n.statesAnswer
		if n.holdsCall && n.up != nil {
			n.up.holdsCall = true
			n.up.holdsAgent = n.up.holdsAgent || n.leadsRun() || n.holdsAgent && !n.kind.IsCall()
		}
		unfinished = unfinished || n.broken && n.holdsCall
	}
	runs := t.rootedRuns(nil, false)
	if unfinished {
		runs = t.rootedRuns(runs, true)
	}
	runs = t.placeLooseCalls(runs)
	t.collectMembers(runs)
	t.markLossesOutside(runs)
	for _, run := range runs {
		if t.unreadable {
			run.gaps |= dialect.GapUnreadableSpans
		}
		// A run called from elsewhere may be part of one that is still under way.
		run.waiting = run.gaps&dialect.GapMissingParent != 0 || unfinished && run.members[0].remoteTop
	}
	slices.SortFunc(runs, byRunStart)
	return runs
}

func byRunStart(a, b *Run) int { return cmp.Or(cmp.Compare(a.start, b.start), compareIDs(a.id, b.id)) }

// rootedRuns starts a run at each topmost agent, among the spans with a whole
// or with a broken ancestry. One that has lost its parent and falls within a
// whole run is a sub-agent of that run.
func (t *tree) rootedRuns(runs []*Run, broken bool) []*Run {
	whole := newTimeline(runs)
	var unclear []window
	for _, n := range t.topDown {
		switch {
		case n.broken != broken:
		case n.up != nil && n.up.run != nil:
			n.run = n.up.run
		case !n.leadsRun() || broken && (n.kind == dialect.KindStep || n.nested):
		default:
			around, several := whole.find(containing(n))
			if around != nil {
				around.join(n)
				continue
			}
			if several {
				unclear = append(unclear, containing(n))
			}
			n.run = &Run{tree: t, root: n, id: n.span, start: n.start, end: n.end}
			runs = append(runs, n.run)
		}
	}
	whole.mark(unclear, dialect.GapUnattributedCall)
	return runs
}

// leadsRun reports whether a span is a run if nothing above it is. A step that
// neither names nor holds an agent may be any part of one.
func (n *node) leadsRun() bool {
	return n.kind.CanBeRun() && n.holdsCall && (n.kind != dialect.KindStep || n.agent != "" || n.holdsAgent)
}

func (r *Run) join(n *node) {
	n.run = r
	r.start, r.end = min(r.start, n.start), max(r.end, n.end)
}

// placeLooseCalls joins each call outside every run to the run that it overlaps.
// Calls that no run can account for make a run of their own.
func (t *tree) placeLooseCalls(runs []*Run) []*Run {
	rooted := newTimeline(runs)
	loose := &Run{tree: t, start: 1<<63 - 1, gaps: dialect.GapNoAgentSpan}
	var first *node
	var unclear, orphans []window
	// A call that overlaps no run may belong to any run that ends after this time.
	unattributedFrom := int64(1<<63 - 1)
	// The first query that joined the run after it may have shaped later runs too.
	var early *node
	for _, n := range t.topDown {
		if n.run != nil {
			continue
		}
		// A plain span that joined for its evidence does not take its children along.
		if up := n.up; up != nil && up.run != nil && (up.kind != dialect.KindPlain || up.inherited) {
			n.run, n.inherited = up.run, true
			n.regrouped = n.regrouped || up.regrouped && up.kind == dialect.KindQuery
		} else if n.kind == dialect.KindService && !n.holdsCall && !n.broken {
			if len(runs) == 0 {
				loose.join(n)
			} else if run, several := rooted.findFor(n); run != nil {
				run.join(n)
			} else if several && !n.readsNothing {
				unclear = append(unclear, overlapping(n))
			}
		} else if n.isCall() || n.holdsCall && (n.kind.CanBeRun() || n.statesEvidence()) {
			switch run, several := rooted.find(overlapping(n)); {
			case run != nil:
				run.join(n)
			case several:
				unclear = append(unclear, overlapping(n))
			case len(runs) == 0 || n.broken && n.kind != dialect.KindQuery:
				loose.join(n)
			case n.kind == dialect.KindQuery && !n.broken && rooted.next(n) != nil:
				rooted.next(n).join(n)
				n.regrouped = true
				if early == nil || byStart(n, early) < 0 {
					early = n
				}
			case n.kind == dialect.KindQuery || !n.isCall():
				// What starts after a run has ended did not shape it.
				unattributedFrom = min(unattributedFrom, n.start)
			default:
				unattributedFrom = 0
			}
		} else if n.broken && up == nil && !n.holdsCall {
			orphans = append(orphans, containing(n)) // its parent may have been a call
		}
		if n.run == loose && n.isCall() && n.kind != dialect.KindQuery && (first == nil || byStart(n, first) < 0) {
			first = n
		}
	}
	rooted.mark(unclear, dialect.GapUnattributedCall)
	rooted.mark(orphans, dialect.GapMissingParent)
	for _, run := range runs {
		if run.end > unattributedFrom || early != nil && early.run != run && run.end > early.start {
			run.gaps |= dialect.GapUnattributedCall
		}
	}
	if first == nil {
		for _, n := range t.topDown {
			if n.run == loose {
				n.run = nil
			}
		}
		return runs
	}
	if len(runs) == 0 && len(orphans) > 0 {
		loose.gaps |= dialect.GapMissingParent
	}
	loose.id = first.span
	return append(runs, loose)
}

// markLossesOutside gives a gap to the runs that overlap a span which may have been
// an agent or a call, and is in no run: it dropped attributes, or has log events.
func (t *tree) markLossesOutside(runs []*Run) {
	var stripped, unjoined []window
	for _, n := range t.topDown {
		switch {
		case n.survivor().run != nil:
		case n.gaps&dialect.GapDroppedAttributes != 0:
			stripped = append(stripped, overlapping(n))
		case n.kind == dialect.KindEvent && n.up != nil && n.up.kind != dialect.KindModel:
			unjoined = append(unjoined, overlapping(n.up))
		}
	}
	mark := func(windows []window, gap dialect.GapSet) {
		if len(windows) == 0 {
			return
		}
		var rooted []*Run
		for _, run := range runs {
			if run.root == nil {
				run.gaps |= gap // Nothing says when it began or ended.
			} else {
				rooted = append(rooted, run)
			}
		}
		newTimeline(rooted).mark(windows, gap)
	}
	mark(stripped, dialect.GapDroppedAttributes)
	mark(unjoined, dialect.GapUnattributedCall)
}

func (t *tree) collectMembers(runs []*Run) {
	if len(runs) == 1 {
		runs[0].members = make([]*node, 0, len(t.topDown))
	}
	for _, n := range t.topDown {
		run := n.survivor().run
		if run == nil {
			if len(n.refs)+len(n.subjects) > 0 && len(runs) == 1 {
				runs[0].keyed = append(runs[0].keyed, n)
			}
			continue
		}
		run.members = append(run.members, n)
		run.gaps |= n.gaps
		run.problem = cmp.Or(run.problem, n.problem)
		if n.broken {
			run.gaps |= dialect.GapMissingParent
		}
		if n.span != run.id {
			continue
		}
		for above := n.described; above != nil; above = above.described {
			if above.survivor().run != run {
				run.above = append(run.above, above)
			}
		}
	}
}
