package impact

import (
	"context"
	"hash/maphash"
	"math"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// maxAncestors bounds the runs that are read to say how a few others stand.
const maxAncestors = 20_000

// A side is the runs that give the topics of a link, or those that take them.
type side struct {
	link   usage.Link
	takers bool
}

// A walk reads the runs that are linked to some others, to any depth and in one direction.
// It asks the index about each topic once, and so costs what it finds. It may reach more
// runs than [graph.solve] does, and never fewer.
type walk struct {
	*graph
	forwards bool
	// among, if set, limits the runs that it looks for.
	among *ledger.List
	// bound, unless it is zero, is the size of the graph at which it stops.
	bound int

	reached []*node
	seen    map[*node]bool
	// earliest is when each topic was first left from a node that is reached, and waiting
	// holds the other nodes that arrive at it. Backwards, all times are negated. Both go by
	// hashes of topics, since two that are taken for one only make the walk reach more.
	earliest map[uint64]int64
	waiting  map[uint64][]arrival
	// asked holds the time from which the index was asked about each topic.
	asked map[usage.Topic]int64
	// noted counts the graph's nodes that have been reached or put in waiting.
	noted int
}

type arrival struct {
	node *node
	at   int64
}

func (g *graph) newWalk(forwards bool, among *ledger.List, bound int) *walk {
	return &walk{
		graph: g, forwards: forwards, among: among, bound: bound, seen: map[*node]bool{},
		earliest: map[uint64]int64{}, waiting: map[uint64][]arrival{}, asked: map[usage.Topic]int64{},
	}
}

// followers returns some runs and all that may rest on them.
func (g *graph) followers(ctx context.Context, roots []*node, bound int) ([]*node, error) {
	w := g.newWalk(true, nil, bound)
	_, err := w.run(ctx, roots)
	return w.reached, err
}

// addAncestors reads all that some runs rest on.
func (g *graph) addAncestors(ctx context.Context, roots []*node) error {
	w := g.newWalk(false, nil, len(g.order)+maxAncestors)
	followed, err := w.run(ctx, roots)
	for i, n := range w.reached {
		n.Complete, n.Unfollowed = i < followed, i >= followed && g.mayRestOnOthers(n)
	}
	return err
}

// mayRestOnOthers reports whether a run takes a topic of a kind that some run gives.
func (g *graph) mayRestOnOthers(n *node) bool {
	return slices.ContainsFunc(n.Ties.Takes, func(tie usage.Tie) bool {
		given, asked := g.indexed[side{indexTopic(tie.Topic).Link, false}]
		return tie.Link != usage.SameTrace && (given || !asked)
	})
}

// addFlaggedAncestors reads the runs with findings that some runs rest on.
func (g *graph) addFlaggedAncestors(ctx context.Context, c *campaign, roots []*node) error {
	_, err := g.newWalk(false, flaggedIn(c), 0).run(ctx, roots)
	return err
}

// complete reads the runs that some runs point to.
func (g *graph) complete(ctx context.Context, nodes []*node) error {
	for _, n := range nodes {
		n.Complete = true
	}
	pointing := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !n.PointsBack })
	return g.newWalk(false, nil, 0).fetch(ctx, pointing, usage.Written)
}

// groupByCampaign adds to roots the positions of the graph's runs, under each campaign that
// has a finding about a run that they may rest on.
func (g *graph) groupByCampaign(ctx context.Context, roots map[int64][]int64) error {
	nodes := slices.Clone(g.order)
	if err := g.newWalk(false, flaggedIn(nil), 0).fetch(ctx, nodes, ""); err != nil {
		return err
	}
	campaigns := map[usage.Topic][]int64{}
	for _, n := range g.order {
		for _, f := range n.stored {
			for _, tie := range n.Ties.Gives {
				if f.State != materiality.Unaffected && !slices.Contains(campaigns[tie.Topic], f.campaign) {
					campaigns[tie.Topic] = append(campaigns[tie.Topic], f.campaign)
				}
			}
		}
	}
	for _, n := range nodes {
		for _, tie := range n.Ties.Takes {
			for _, seq := range campaigns[linkage.WholeTrace(tie.Topic)] {
				if last := len(roots[seq]) - 1; last < 0 || roots[seq][last] != n.seq {
					roots[seq] = append(roots[seq], n.seq)
				}
			}
		}
	}
	return nil
}

var topicSeed = maphash.MakeSeed()

func hashOf(topic usage.Topic) uint64 {
	return maphash.Comparable(topicSeed, linkage.WholeTrace(topic))
}

// indexTopic leaves what the index knows of a topic.
func indexTopic(topic usage.Topic) usage.Topic {
	if topic.Link == usage.SpanLink {
		topic.Link = usage.Follows
	}
	topic.Detail = ""
	return topic
}

// ends returns the ties by which the walk leaves a node, and those by which it arrives.
func (w *walk) ends(n *node) (leaving, arriving []usage.Tie) {
	if w.forwards {
		return n.Ties.Gives, n.Ties.Takes
	}
	return n.Ties.Takes, n.Ties.Gives
}

func (w *walk) timeOf(tie usage.Tie) int64 {
	if w.forwards {
		return tie.At
	}
	return -tie.At
}

func (w *walk) reach(n *node) {
	if !w.seen[n] {
		w.seen[n] = true
		w.reached = append(w.reached, n)
	}
}

// run returns how many of the nodes that it reached it has also left.
func (w *walk) run(ctx context.Context, roots []*node) (followed int, err error) {
	for _, n := range roots {
		w.reach(n)
	}
	for followed < len(w.reached) {
		frontier := w.reached[followed:]
		if err := w.fetch(ctx, frontier, ""); err != nil || w.cutShort {
			return followed, err
		}
		followed = len(w.reached)
		for _, n := range frontier {
			w.leave(n)
		}
		for ; w.noted < len(w.order); w.noted++ {
			w.arrive(w.order[w.noted])
		}
	}
	return followed, nil
}

func (w *walk) leave(n *node) {
	leaving, _ := w.ends(n)
	for _, tie := range leaving {
		topic, at := hashOf(tie.Topic), w.timeOf(tie)
		if earliest, known := w.earliest[topic]; known && earliest <= at {
			continue
		}
		w.earliest[topic] = at
		if waiting := w.waiting[topic]; waiting != nil {
			w.waiting[topic] = slices.DeleteFunc(waiting, func(a arrival) bool {
				if a.at >= at {
					w.reach(a.node)
				}
				return a.at >= at
			})
		}
	}
}

func (w *walk) arrive(n *node) {
	_, arriving := w.ends(n)
	for _, tie := range arriving {
		if w.seen[n] {
			return
		}
		topic, at := hashOf(tie.Topic), w.timeOf(tie)
		if earliest, known := w.earliest[topic]; known && earliest <= at {
			w.reach(n)
		} else {
			w.waiting[topic] = append(w.waiting[topic], arrival{n, at})
		}
	}
}

// fetch reads the runs at the other end of some nodes' ties, but for those of one link.
func (w *walk) fetch(ctx context.Context, nodes []*node, except usage.Link) error {
	searches := map[usage.Link]*ledger.TieSearch{}
	for _, n := range nodes {
		leaving, _ := w.ends(n)
		for _, tie := range leaving {
			// The graph has each run's trace already.
			if tie.Link == usage.SameTrace || tie.Link == except {
				continue
			}
			if err := w.plan(ctx, searches, tie); err != nil {
				return err
			}
		}
	}
	var seqs []int64
	for _, search := range searches {
		rows, err := w.tied(ctx, *search)
		if err != nil {
			return err
		}
		seqs = append(seqs, rows...)
		w.cutShort = w.cutShort || w.bound > 0 && (len(rows) > w.bound || len(w.order) > w.bound && len(rows) > 0)
	}
	if w.cutShort {
		return nil
	}
	_, err := w.load(ctx, seqs)
	return err
}

// plan adds a tie to the searches, unless the index has been asked about it.
func (w *walk) plan(ctx context.Context, searches map[usage.Link]*ledger.TieSearch, tie usage.Tie) error {
	topic := indexTopic(tie.Topic)
	if some, err := w.isIndexed(ctx, side{topic.Link, w.forwards}); !some {
		return err
	}
	// A table can have any number of readers from before it was written.
	since := int64(math.MinInt64)
	timed := w.forwards && topic.Link == usage.Written
	if timed {
		since = tie.At
	}
	if asked, known := w.asked[topic]; known && asked <= since {
		return nil
	}
	w.asked[topic] = since
	search := searches[topic.Link]
	if search == nil {
		search = &ledger.TieSearch{Link: topic.Link, Takers: w.forwards, Limit: w.bound}
		// A cited receipt may have no finding where its amendment has.
		if topic.Link != usage.Cites {
			search.Among = w.among
		}
		searches[topic.Link] = search
	}
	search.Keys = append(search.Keys, topic.Key)
	if timed && (search.EndedSince == 0 || since < search.EndedSince) {
		search.EndedSince = max(since, 1)
	}
	return nil
}

func (g *graph) isIndexed(ctx context.Context, s side) (bool, error) {
	if some, known := g.indexed[s]; known {
		return some, nil
	}
	some, err := g.ledger.Linked(ctx, s.link, s.takers)
	if g.indexed == nil {
		g.indexed = map[side]bool{}
	}
	g.indexed[s] = some
	return some, err
}
