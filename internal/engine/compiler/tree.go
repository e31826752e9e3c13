package compiler

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sort"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// A node is a fact in its trace's tree.
type node struct {
	// Fact is the call as all its reports show it; own is this span's report.
	*Fact
	own *Fact
	up  *node
	// caller is the nearest agent or call above.
	caller *node
	// broken is set if the ancestry stops at a parent that should have come.
	broken bool
	// remoteTop is set if it stops at a parent in another process.
	remoteTop bool
	// nested is set if a step or a call is above.
	nested bool
	// problem is a contradiction in this span or above it.
	problem string
	// described is the nearest span above that says something of the runs below it.
	described *node
	// carried is set below a request to a service, up to the next call or process.
	carried bool
	// regrouped is set for a span that is in a run though profile 1 left it out.
	regrouped bool
	// sameAs is the span that reports the same call and stands for both.
	sameAs *node
	// holdsCall is set for a call and for every span above one.
	holdsCall bool
	// busy, holdsModel and inAgent are a first survey, before any span is moved or
	// merged: a call or a model call is at or below the span, an agent above it.
	busy, holdsModel, inAgent bool
	// holdsAgent is set if a span that can lead a run is below, with no call between.
	holdsAgent bool
	run        *Run
	// inherited is set if the span is in its run because its parent is.
	inherited bool
	visit     uint8
	compiling
}

// A tree holds the facts of one trace.
type tree struct {
	id   pcommon.TraceID
	byID []node
	// topDown has every parent before its children.
	topDown    []*node
	unreadable bool
}

func compareIDs(a, b pcommon.SpanID) int { return bytes.Compare(a[:], b[:]) }

func byStart(a, b *node) int {
	if a.start != b.start {
		return cmp.Compare(a.start, b.start)
	}
	return compareIDs(a.span, b.span)
}

// newTree links facts that are sorted by span id.
func newTree(facts []*Fact) *tree {
	t := &tree{id: facts[0].trace, byID: make([]node, 0, len(facts))}
	for len(facts) > 0 {
		n := 1
		for n < len(facts) && facts[n].span == facts[0].span {
			n++
		}
		t.add(facts[:n])
		facts = facts[n:]
	}
	for i := range t.byID {
		if n := &t.byID[i]; !n.parent.IsEmpty() {
			n.up = t.find(n.parent)
		}
	}
	t.joinEvents()
	t.order()
	if t.adoptSiblings() {
		t.order()
	}
	t.inherit()
	if t.demoteLoops() {
		t.inherit()
	}
	return t
}

func (t *tree) inherit() {
	for _, n := range t.topDown {
		n.inherit()
	}
}

// add takes the copies of one span. Different versions all stay, so that every
// run that one of them touches is refused.
func (t *tree) add(copies []*Fact) {
	if copies[0].kind == dialect.KindUnreadable {
		t.unreadable = true
		return
	}
	if len(copies) > 1 {
		copies = distinct(copies)
	}
	for _, f := range copies {
		n := node{Fact: f, own: f}
		if len(copies) > 1 {
			n.problem = fmt.Sprintf("two different spans have the id %s", f.span)
		}
		t.byID = append(t.byID, n)
	}
}

// distinct returns one fact for each version of a span, whatever their order.
func distinct(copies []*Fact) []*Fact {
	type version struct {
		fact     *Fact
		identity []byte
	}
	// A span that is sent again after an upgrade is read by the newer rules.
	if slices.ContainsFunc(copies, func(f *Fact) bool { return !f.legacy }) {
		copies = slices.DeleteFunc(copies, func(f *Fact) bool { return f.legacy })
	}
	versions := make([]version, len(copies))
	for i, f := range copies {
		versions[i] = version{f, f.appendIdentity(nil)}
	}
	slices.SortFunc(versions, func(a, b version) int {
		if order := bytes.Compare(a.identity, b.identity); order != 0 {
			return order
		}
		return cmp.Compare(b.fact.exportDetail(), a.fact.exportDetail())
	})
	versions = slices.CompactFunc(versions, func(a, b version) bool { return bytes.Equal(a.identity, b.identity) })
	copies = copies[:0]
	for _, v := range versions {
		copies = append(copies, v.fact)
	}
	return copies
}

func (t *tree) find(id pcommon.SpanID) *node {
	i, found := sort.Find(len(t.byID), func(i int) int { return compareIDs(id, t.byID[i].own.span) })
	if !found {
		return nil
	}
	return &t.byID[i]
}

// order fills topDown, and cuts each parent cycle where it finds it.
func (t *tree) order() {
	const onPath, done = 1, 2
	t.topDown = make([]*node, 0, len(t.byID))
	for i := range t.byID {
		t.byID[i].visit = 0
	}
	for i := range t.byID {
		from := len(t.topDown)
		for n := &t.byID[i]; n != nil && n.visit == 0; n = n.up {
			n.visit = onPath
			t.topDown = append(t.topDown, n)
			if n.up != nil && n.up.visit == onPath {
				n.up = nil
				n.problem = fmt.Sprintf("span %s is its own ancestor", n.span)
			}
		}
		path := t.topDown[from:]
		slices.Reverse(path)
		for _, n := range path {
			n.visit = done
		}
	}
}

func (n *node) inherit() {
	up := n.up
	if up == nil {
		n.remoteTop = !n.parent.IsEmpty() && n.remote
		n.broken = !n.parent.IsEmpty() && !n.remote
		return
	}
	n.broken, n.remoteTop, n.caller, n.described = up.broken, up.remoteTop, up.caller, up.described
	n.carried = !n.remote && (up.kind == dialect.KindService || up.carried && up.kind == dialect.KindPlain)
	n.nested = up.nested || up.kind == dialect.KindStep || up.kind.IsCall()
	n.problem = cmp.Or(n.problem, up.problem)
	if up.kind.IsCall() || up.kind == dialect.KindAgent {
		n.caller = up
	}
	if up.describesRun() {
		n.described = up
	}
}

// isCall reports whether the span is one of the calls that a receipt counts.
func (n *node) isCall() bool { return n.kind.IsCall() && n.sameAs == nil }

// slack allows for clocks that count whole milliseconds.
const slack = 1_000_000

func overlap(a, b *Fact) bool { return a.start <= b.end && b.start <= a.end }

func contains(outer, inner *Fact) bool {
	return outer.start-slack <= inner.start && inner.end <= outer.end+slack
}
