package impact

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
)

// maxChain bounds the receipts in a finding, so that a chain of n runs does not hold n² ids.
const maxChain = 24

// judge returns what the campaign makes of a run by itself.
func (c *campaign) judge(run *usage.Run, stored *storedFinding, restating bool) verdict {
	v := verdict{direct: materiality.Because(materiality.BeforeWindow)}
	if !run.Started.Before(c.Since) {
		v.direct, v.concerned = c.rules().Assess(run), c.rules().Concerns(run)
	}
	if stored == nil {
		return v
	}
	if stored.ReleasedBy == "" {
		v.accepted = stored.release()
	}
	own := stored.Chain == nil && stored.State != materiality.Unaffected && stored.State != materiality.Superseded && stored.Reason != materiality.EarlierRunMissing
	switch {
	case own && !restating:
		v.direct = stored.Finding.Finding // The campaign's terms are as they were.
	case own && run.Withheld() && c.rules().Reaches(run):
		v.direct = stored.Finding.Finding // Pruning does not undo what was proved before it.
	case run.Withheld() && stored.State == materiality.Unaffected && !restating:
		v.direct = stored.Finding.Finding
	}
	return v
}

func (f *storedFinding) release() *release {
	if f.AcceptedIn == "" {
		return nil
	}
	return &release{f.AcceptedIn, cmp.Or(f.ReleasedBy, f.Receipt), f.State}
}

// sources returns those of some runs from which findings can have spread, or can now.
func (c *campaign) sources(nodes []*node) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool {
		harmless := n.direct.State == materiality.Unaffected || n.direct.Blind()
		// A new run can pass on what it inherits, or be the one that another was missing.
		return harmless && c.Parts == 0 && !c.strict()
	})
}

// lists reports whether a run gets a sealed finding, or is counted as unaffected.
func (c *campaign) lists(n *node) bool {
	return n.concerned || n.in != nil || c.strict() && n.direct.State == materiality.Unknown
}

// A taint is what a run hands on to those that rest on it.
type taint struct {
	state materiality.State
	// guessed says that it crossed a link which only may be one.
	guessed, blind bool
	released       *release
	// origin is the run that it started from, and first the link by which it left that.
	origin *node
	first  usage.Link
	// It came by a link from the run that handed on before, over depth links in all.
	from   *node
	link   usage.Link
	before *taint
	depth  int
}

// rank orders taints: one that holds a run, then the graver state, then the better evidence.
func (t *taint) rank(strict bool) int {
	if t == nil {
		return 0
	}
	rank := 4 * (1 + slices.Index([]materiality.State{materiality.Unknown, materiality.AtRisk, materiality.Stale}, t.state))
	if t.released == nil && (strict || t.state.Affected()) {
		rank += 16
	}
	if t.released == nil {
		rank += 2
	}
	if !t.blind {
		rank++
	}
	return rank
}

// A solver spreads taints over a graph, the gravest first and then the shortest way. The
// order of the nodes has no bearing on the result.
type solver struct {
	c         *campaign
	withBlind bool
	topics    map[usage.Topic]*takers
	queue     handovers
}

// takers are the runs that take a topic, the latest first. Passed counts, for each rank,
// those that a taint of it has been offered to, so that each is visited a few times at most.
type takers struct {
	arrivals []arrival
	passed   map[int]int
}

// solve gives each node what it inherits. Without blind, runs that are unknown for what
// their receipts do not show hand nothing on.
func (g *graph) solve(c *campaign, withBlind bool) {
	if !c.rules().FollowsLinks() {
		return
	}
	if withBlind {
		g.markMissing(c, g.order)
	}
	s := &solver{c: c, withBlind: withBlind}
	for _, n := range g.order {
		s.update(n)
	}
	if len(s.queue) > 0 {
		s.topics = g.takersByTopic()
	}
	for len(s.queue) > 0 {
		if next := heap.Pop(&s.queue).(handover); next.taint == next.node.out {
			s.handOn(next.node)
		}
	}
}

func (g *graph) takersByTopic() map[usage.Topic]*takers {
	// A link to a span that no run lists is to every run of the trace.
	listed := map[usage.Topic]bool{}
	for _, n := range g.order {
		for _, tie := range n.ties.Takes {
			if tie.Link == usage.SpanLink {
				listed[tie.Topic] = false
			}
		}
	}
	for _, n := range g.order {
		for i := 0; i < len(n.ties.Spans) && len(listed) > 0 && !n.amended; i++ {
			if _, wanted := listed[n.spanTopic(i)]; wanted {
				listed[n.spanTopic(i)] = true
			}
		}
	}
	topics := map[usage.Topic]*takers{}
	for _, n := range g.order {
		for i := 0; i < len(n.ties.Takes) && !n.amended; i++ {
			topic := n.ties.Takes[i].Topic
			if topic.Link == usage.SpanLink && !listed[topic] {
				topic = wholeTrace(topic)
			}
			if topics[topic] == nil {
				topics[topic] = new(takers)
			}
			topics[topic].arrivals = append(topics[topic].arrivals, arrival{n, n.ties.Takes[i].At})
		}
	}
	for _, t := range topics {
		slices.SortFunc(t.arrivals, func(a, b arrival) int { return cmp.Compare(b.at, a.at) })
	}
	return topics
}

func (n *node) spanTopic(i int) usage.Topic {
	return usage.Topic{Link: usage.SpanLink, Key: n.trace, Detail: n.ties.Spans[i]}
}

// update queues what a node hands on, if that has become graver.
func (s *solver) update(n *node) {
	strict := s.c.strict()
	if n.amended {
		return
	}
	out := n.in
	if own := s.ownTaint(n); own.rank(strict) >= out.rank(strict) {
		out = own
	}
	if out == nil {
		return
	}
	settled := *out
	switch {
	case n.superseded != nil && n.superseded.answer == answerChanged && out.state.Affected():
		settled.state, settled.released = materiality.Stale, nil
	case n.superseded != nil && n.superseded.answer == answerSame:
		settled.released = &release{outcome: n.superseded.outcome, run: n.id}
	case n.accepted != nil && !out.state.Outranks(n.accepted.state):
		settled.released = n.accepted
	}
	if rank := settled.rank(strict); rank > n.out.rank(strict) {
		n.out = &settled
		heap.Push(&s.queue, handover{n, n.out, rank})
	}
}

func (s *solver) ownTaint(n *node) *taint {
	switch f := &n.direct; {
	case f.State.Affected():
		return &taint{state: materiality.AtRisk, origin: n}
	case f.State == materiality.Unknown && (s.withBlind || !f.Blind()):
		return &taint{state: materiality.Unknown, origin: n, blind: f.Blind()}
	}
	return nil
}

func (s *solver) handOn(n *node) {
	out := n.out
	for _, tie := range n.ties.Gives {
		s.offer(n, out, tie)
		for i := 0; tie.Link == usage.SpanLink && i < len(n.ties.Spans); i++ {
			s.offer(n, out, usage.Tie{Topic: n.spanTopic(i), At: tie.At})
		}
	}
}

// offer hands a taint to the runs that take a topic after it was given.
func (s *solver) offer(from *node, out *taint, given usage.Tie) {
	t := s.topics[given.Topic]
	if t == nil || len(t.arrivals) == 1 && t.arrivals[0].node == from {
		return
	}
	next := *out
	next.from, next.link, next.before, next.depth, next.first = from, given.Link, out, out.depth+1, cmp.Or(out.first, given.Link)
	followWrites := s.c.Recall != nil && s.c.Recall.FollowWrites
	if given.Link == usage.SameTrace || given.Link == usage.Written && !followWrites {
		next.state, next.guessed = materiality.Unknown, out.guessed || out.state.Affected()
	}
	if t.passed == nil {
		t.passed = map[int]int{}
	}
	strict := s.c.strict()
	rank := next.rank(strict)
	i := t.passed[rank]
	for ; i < len(t.arrivals) && t.arrivals[i].at >= given.At; i++ {
		if n := t.arrivals[i].node; n != from && rank > n.in.rank(strict) {
			n.in = &next
			s.update(n)
		}
	}
	t.passed[rank] = i
}

type handover struct {
	node  *node
	taint *taint
	rank  int
}

// handovers is a [heap.Interface].
type handovers []handover

func (h handovers) Len() int      { return len(h) }
func (h handovers) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *handovers) Push(x any)   { *h = append(*h, x.(handover)) }

func (h handovers) Less(i, j int) bool {
	a, b := h[i], h[j]
	return cmp.Or(b.rank-a.rank, a.taint.depth-b.taint.depth, a.node.started.Compare(b.node.started), cmp.Compare(a.node.id, b.node.id)) < 0
}

func (h *handovers) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// finding returns the campaign's finding about a node that has been solved.
func (c *campaign) finding(n *node) Finding {
	f := Finding{Receipt: n.id, Finding: n.direct, Asset: c.Asset, Agent: n.agent, Started: n.started, Campaign: c.ID}
	if n.replaced() {
		f.Finding = materiality.Because(materiality.Replaced)
		return f
	}
	var released *release
	if n.inherits(c.strict()) {
		f.Finding, released = n.in.finding(), n.in.released
	}
	if f.State == materiality.Unaffected {
		return f
	}
	f.Irreversible = n.irreversible
	if stored := n.storedIn(c); stored != nil && n.withheld {
		f.Irreversible = stored.Irreversible
	}
	if n.accepted != nil && !f.State.Outranks(n.accepted.state) {
		released = n.accepted
	}
	if released == nil {
		f.Quarantined = f.Quarantines(c.Quarantine)
		return f
	}
	f.AcceptedIn = released.outcome
	if released.run != n.id {
		f.ReleasedBy = released.run
	}
	return f
}

// inherits reports whether a run's finding comes from another, and not from what it used itself.
func (n *node) inherits(strict bool) bool {
	if n.in == nil || n.direct.State == materiality.Unaffected {
		return n.in != nil
	}
	own := taint{state: n.direct.State, blind: n.direct.Blind()}
	return n.in.rank(strict) > own.rank(strict)
}

func (t *taint) finding() materiality.Finding {
	origin := t.origin.direct
	f := materiality.Finding{
		State: t.state, Change: origin.Change, Field: origin.Field, Used: origin.Used, Path: origin.Path, Gaps: origin.Gaps,
		Origin: cmp.Or(origin.Origin, origin.Reason), Skipped: max(t.depth-maxChain, 0),
	}
	switch {
	case t.state == materiality.Stale:
		f.Reason = materiality.RestsOnChanged
	case t.state == materiality.AtRisk:
		f.Reason = materiality.RestsOnAffected
	case t.guessed:
		f.Reason = materiality.MayRestOn
	default:
		f.Reason = materiality.RestsOnUnknown
	}
	length := min(t.depth, maxChain)
	f.Chain, f.Links = make([]string, length), make([]usage.Link, length)
	f.Chain[0], f.Links[0] = t.origin.id, t.first
	for i, step := length-1, t; i > 0; i, step = i-1, step.before {
		f.Chain[i], f.Links[i] = step.from.id, step.link
	}
	return f
}
