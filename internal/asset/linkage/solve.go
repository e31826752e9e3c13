package linkage

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
)

// A taint is what a run hands on to those that rest on it.
type taint struct {
	state materiality.State
	// guessed says that it crossed a link which only may be one.
	guessed, blind bool
	released       *Release
	// origin is the run that it started from, and first the link by which it left that.
	origin *Node
	first  usage.Link
	// It came by a link from the run that handed on before, over depth links in all.
	from   *Node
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
	rules     Rules
	withBlind bool
	topics    map[usage.Topic]*takers
	// taken has the links of the topics. Most that runs give are taken by none.
	taken []usage.Link
	queue handovers
}

// takers are the runs that take a topic, the latest first. Passed counts, for each rank,
// those that a taint of it has been offered to, so that each is visited a few times at most.
type takers struct {
	arrivals []arrival
	passed   map[int]int
}

// Solve gives each node what it inherits. Without blind, runs that are unknown for what
// their receipts do not show hand nothing on.
func (r Rules) Solve(nodes []*Node, withBlind bool) {
	if !r.FollowsLinks() {
		return
	}
	if withBlind {
		r.MarkMissing(nodes, nodes)
	}
	s := &solver{rules: r, withBlind: withBlind}
	for _, n := range nodes {
		s.update(n)
	}
	if len(s.queue) > 0 {
		s.topics = takersByTopic(nodes)
	}
	for topic := range s.topics {
		if !slices.Contains(s.taken, topic.Link) {
			s.taken = append(s.taken, topic.Link)
		}
	}
	for len(s.queue) > 0 {
		if next := heap.Pop(&s.queue).(handover); next.taint == next.node.out {
			s.handOn(next.node)
		}
	}
}

func takersByTopic(nodes []*Node) map[usage.Topic]*takers {
	// A link to a span that no run lists is to every run of the trace.
	listed := map[usage.Topic]bool{}
	for _, n := range nodes {
		for _, tie := range n.Ties.Takes {
			if tie.Link == usage.SpanLink {
				listed[tie.Topic] = false
			}
		}
	}
	for _, n := range nodes {
		for i := 0; i < len(n.Ties.Spans) && len(listed) > 0 && !n.Amended; i++ {
			if _, wanted := listed[n.spanTopic(i)]; wanted {
				listed[n.spanTopic(i)] = true
			}
		}
	}
	topics := make(map[usage.Topic]*takers, 2*len(nodes))
	for _, n := range nodes {
		for i := 0; i < len(n.Ties.Takes) && !n.Amended; i++ {
			topic := n.Ties.Takes[i].Topic
			if topic.Link == usage.SpanLink && !listed[topic] {
				topic = WholeTrace(topic)
			}
			t := topics[topic]
			if t == nil {
				t = new(takers)
				topics[topic] = t
			}
			t.arrivals = append(t.arrivals, arrival{n, n.Ties.Takes[i].At})
		}
	}
	for _, t := range topics {
		slices.SortFunc(t.arrivals, func(a, b arrival) int { return cmp.Compare(b.at, a.at) })
	}
	return topics
}

func (n *Node) spanTopic(i int) usage.Topic {
	return usage.Topic{Link: usage.SpanLink, Key: n.Trace, Detail: n.Ties.Spans[i]}
}

// update queues what a node hands on, if that has become graver.
func (s *solver) update(n *Node) {
	strict := s.rules.Strict()
	if n.Amended {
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
	case n.Superseded != nil && n.Superseded.Answer == AnswerChanged && out.state.Affected():
		settled.state, settled.released = materiality.Stale, nil
	case n.Superseded != nil && n.Superseded.Answer == AnswerSame:
		settled.released = &Release{Outcome: n.Superseded.Outcome, Run: n.ID}
	case n.Accepted != nil && !out.state.Outranks(n.Accepted.State):
		settled.released = n.Accepted
	}
	if rank := settled.rank(strict); rank > n.out.rank(strict) {
		n.out = &settled
		heap.Push(&s.queue, handover{n, n.out, rank})
	}
}

func (s *solver) ownTaint(n *Node) *taint {
	switch f := &n.Direct; {
	case f.State.Affected():
		return &taint{state: materiality.AtRisk, origin: n}
	case f.State == materiality.Unknown && (s.withBlind || !f.Blind()):
		return &taint{state: materiality.Unknown, origin: n, blind: f.Blind()}
	}
	return nil
}

func (s *solver) handOn(n *Node) {
	out := n.out
	for _, tie := range n.Ties.Gives {
		if !slices.Contains(s.taken, tie.Link) {
			continue
		}
		s.offer(n, out, tie)
		for i := 0; tie.Link == usage.SpanLink && i < len(n.Ties.Spans); i++ {
			s.offer(n, out, usage.Tie{Topic: n.spanTopic(i), At: tie.At})
		}
	}
}

// offer hands a taint to the runs that take a topic after it was given.
func (s *solver) offer(from *Node, out *taint, given usage.Tie) {
	t := s.topics[given.Topic]
	if t == nil || len(t.arrivals) == 1 && t.arrivals[0].node == from {
		return
	}
	next := *out
	next.from, next.link, next.before, next.depth, next.first = from, given.Link, out, out.depth+1, cmp.Or(out.first, given.Link)
	followWrites := s.rules.Recall != nil && s.rules.Recall.FollowWrites
	if given.Link == usage.SameTrace || given.Link == usage.Written && !followWrites {
		next.state, next.guessed = materiality.Unknown, out.guessed || out.state.Affected()
	}
	if t.passed == nil {
		t.passed = map[int]int{}
	}
	strict := s.rules.Strict()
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
	node  *Node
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
	return cmp.Or(b.rank-a.rank, a.taint.depth-b.taint.depth, a.node.Started.Compare(b.node.Started), cmp.Compare(a.node.ID, b.node.ID)) < 0
}

func (h *handovers) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
