package impact

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A node is what a graph keeps of a run.
type node struct {
	linkage.Node
	seq   int64
	agent string
	// clockFast says that the run claims to have started after it was recorded.
	clockFast, hasColumnDigests bool
	// run is kept only by a graph that serves no one campaign.
	run    *usage.Run
	stored []storedFinding
}

// storedIn returns the run's finding in a campaign, or nil.
func (n *node) storedIn(c *campaign) *storedFinding {
	for i := range n.stored {
		if n.stored[i].campaign == c.seq {
			return &n.stored[i]
		}
	}
	return nil
}

func inLogOrder(nodes []*node) []*node {
	slices.SortFunc(nodes, func(a, b *node) int { return cmp.Compare(a.seq, b.seq) })
	return slices.Compact(nodes)
}

// A graph holds the runs that a question has come across.
type graph struct {
	ledger *ledger.Ledger
	// c, if set, judges each run as it is read.
	c *campaign
	// linked says that links count, and so that a run is read with the others of its trace.
	linked bool
	// whole says that every run is being read.
	whole bool
	// readsStored gives each run its stored findings. Unless restating, they stand.
	readsStored, restating bool

	order  []*node
	bySeq  map[int64]*node
	byID   map[string]*node
	traces map[string]bool
	// indexed says on which sides of which links the ledger has any run.
	indexed map[side]bool
	// cutShort says that a walk met its bound.
	cutShort bool
	// trimsFrom is the size from which a graph that serves one campaign trims its nodes.
	trimsFrom int
}

// loadPage is how many runs are read before they are trimmed. A graph that is smaller is
// not worth the questions to the index that trimming takes.
const loadPage = 4096

func (c *campaign) graph(l *ledger.Ledger) *graph {
	return &graph{ledger: l, c: c, linked: c.rules().FollowsLinks(), trimsFrom: loadPage}
}

// load returns the runs at some positions, and reads those that the graph lacks.
func (g *graph) load(ctx context.Context, seqs []int64) ([]*node, error) {
	g.prepare()
	for page := range slices.Chunk(seqs, loadPage) {
		known := len(g.order)
		if err := g.read(ctx, page); err != nil {
			return nil, err
		}
		if err := g.addTraces(ctx, known); err != nil {
			return nil, err
		}
		if err := g.trim(ctx, g.order[known:]); err != nil {
			return nil, err
		}
	}
	nodes := make([]*node, 0, len(seqs))
	for _, seq := range seqs {
		if n := g.bySeq[seq]; n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes, nil
}

// trim drops the ties that have no run at their other end, which are most of a node's size.
// The nodes must be whole traces. A run that comes later is judged in a graph of its own.
func (g *graph) trim(ctx context.Context, nodes []*node) error {
	if g.c == nil || !g.linked || len(g.order) < g.trimsFrom {
		return nil
	}
	inTrace := make(map[string]int, len(nodes))
	for _, n := range nodes {
		inTrace[n.Trace]++
	}
	var failure error
	// What no run gives is kept but for tables, since it shows that a run is missing.
	leadsOn := func(n *node, link usage.Link, given bool) bool {
		if link == usage.SameTrace {
			return inTrace[n.Trace] > 1
		}
		if !given && link != usage.Written {
			return true
		}
		some, err := g.isIndexed(ctx, side{indexTopic(usage.Topic{Link: link}).Link, given})
		failure = cmp.Or(failure, err)
		return some
	}
	keep := func(n *node, ties []usage.Tie, given bool) []usage.Tie {
		return append([]usage.Tie(nil), slices.DeleteFunc(ties, func(tie usage.Tie) bool { return !leadsOn(n, tie.Link, given) })...)
	}
	for _, n := range nodes {
		n.Ties.Gives, n.Ties.Takes = keep(n, n.Ties.Gives, true), keep(n, n.Ties.Takes, false)
		if !leadsOn(n, usage.SpanLink, true) {
			n.Ties.Spans = nil
		}
	}
	return failure
}

func (g *graph) read(ctx context.Context, seqs []int64) error {
	lacking := slices.DeleteFunc(slices.Clone(seqs), func(seq int64) bool { return g.bySeq[seq] != nil })
	g.prepare()
	nodes, err := inPages(slices.Compact(slices.Sorted(slices.Values(lacking))), func(page []int64) ([]*node, error) {
		records, err := g.ledger.RunsAt(ctx, page)
		if err != nil {
			return nil, err
		}
		return g.newNodes(ctx, records)
	})
	g.keep(nodes)
	return err
}

// tied returns the positions that a search of the index finds.
func (g *graph) tied(ctx context.Context, search ledger.TieSearch) ([]int64, error) {
	ask := func(keys []string) ([]int64, error) {
		some := search
		some.Keys = keys
		found, err := g.ledger.Tied(ctx, some)
		return slices.Concat(slices.Collect(maps.Values(found))...), err
	}
	if search.Limit > 0 {
		return ask(search.Keys)
	}
	return inPages(search.Keys, ask)
}

// addRuns reads the runs that match a filter.
func (g *graph) addRuns(ctx context.Context, f ledger.Filter) error {
	known := len(g.order)
	f.Kind = dbom.KindRun
	var page []*ledger.Record
	for record, err := range g.ledger.Records(ctx, f) {
		if err != nil {
			return err
		}
		page = append(page, record)
		if len(page) == workPage*maxWorkers {
			if err := g.add(ctx, page); err != nil {
				return err
			}
			page = page[:0]
		}
	}
	if err := g.add(ctx, page); err != nil {
		return err
	}
	return g.addTraces(ctx, known)
}

// addTraces reads the other runs in the traces of the nodes from an index on. Span links
// and amendments can be resolved only within a whole trace.
func (g *graph) addTraces(ctx context.Context, from int) error {
	if !g.linked {
		return nil
	}
	var traces []string
	for _, n := range g.order[from:] {
		if !g.traces[n.Trace] {
			g.traces[n.Trace] = true
			traces = append(traces, n.Trace)
		}
	}
	found, err := g.tied(ctx, ledger.TieSearch{Link: usage.SameTrace, Keys: traces})
	if err != nil {
		return err
	}
	if err := g.read(ctx, found); err != nil {
		return err
	}
	for _, n := range g.order[from:] {
		n.InheritIDs(g.amendsOf)
	}
	return nil
}

func (g *graph) amendsOf(id string) []string {
	if n := g.byID[id]; n != nil {
		return n.Amends
	}
	return nil
}

// add makes nodes of the runs among records that the graph lacks.
func (g *graph) add(ctx context.Context, records []*ledger.Record) error {
	g.prepare()
	nodes, err := inPages(records, func(page []*ledger.Record) ([]*node, error) { return g.newNodes(ctx, page) })
	g.keep(nodes)
	return err
}

// prepare makes what workers share, which they only read.
func (g *graph) prepare() {
	if g.bySeq == nil {
		g.bySeq, g.byID, g.traces = map[int64]*node{}, map[string]*node{}, map[string]bool{}
	}
	if g.c != nil {
		g.c.rules()
	}
}

func (g *graph) keep(nodes []*node) {
	for _, n := range nodes {
		if g.bySeq[n.seq] == nil {
			g.order = append(g.order, n)
			g.bySeq[n.seq], g.byID[n.ID] = n, n
		}
	}
}

// newNodes runs concurrently.
func (g *graph) newNodes(ctx context.Context, records []*ledger.Record) (nodes []*node, err error) {
	var stored map[int64][]storedFinding
	if g.readsStored {
		var only *int64
		if g.c != nil {
			only = &g.c.seq
		}
		if stored, err = findingsAbout(ctx, g.ledger, only, positions(records)); err != nil {
			return nil, err
		}
	}
	for _, record := range records {
		n, err := g.newNode(record, stored[record.Seq])
		if err != nil {
			return nil, err
		}
		if n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes, g.markReplaced(ctx, nodes)
}

// newNode returns nil for a receipt that is no run.
func (g *graph) newNode(record *ledger.Record, stored []storedFinding) (*node, error) {
	parsed, err := record.Parse()
	if err != nil || parsed.Header().Kind != dbom.KindRun {
		return nil, err
	}
	run := usage.Read(parsed)
	run.StartBy(record.Recorded)
	// A finding may date from a ledger that recorded the run earlier than this one.
	for _, f := range stored {
		run.StartBy(f.Started)
	}
	n := &node{
		Node: linkage.NewNode(run, g.linked), seq: record.Seq, agent: run.Agent, stored: stored, clockFast: run.Started.Before(parsed.Header().Started),
		hasColumnDigests: slices.ContainsFunc(run.Items, func(item dbom.Item) bool { return item.Type == dbom.TypeDependency && item.KeyCoverage != "" }),
	}
	n.Complete = g.whole
	if g.c == nil {
		n.run = run
	} else {
		n.Verdict = g.c.judge(run, n.storedIn(g.c), g.restating)
	}
	return n, nil
}

func (g *graph) markReplaced(ctx context.Context, nodes []*node) error {
	ids := make([]string, len(nodes))
	for i, n := range nodes {
		ids[i] = n.ID
	}
	replaced, err := g.ledger.ReplacedBy(ctx, ids...)
	if len(replaced) == 0 {
		return err
	}
	records, err := g.ledger.Get(ctx, slices.Concat(slices.Collect(maps.Values(replaced))...)...)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		for _, id := range replaced[n.ID] {
			later, err := records[id].Parse()
			if err != nil {
				return err
			}
			if later.Header().Kind != dbom.KindOutcome {
				n.Amended = true
			} else if n.Superseded == nil {
				n.Superseded = &linkage.Supersession{Outcome: id, Answer: statement.ReadOutcome(later.Header()).Answer}
			}
		}
	}
	return nil
}

// keepPrunedChains lets the findings stand whose links pruning has erased.
func (g *graph) keepPrunedChains(ctx context.Context, c *campaign) error {
	var linked []*node
	var lacking []string
	for _, n := range g.order {
		if f := n.storedIn(c); f != nil && len(f.Chain) > 0 {
			linked = append(linked, n)
			if nearest := f.Chain[len(f.Chain)-1]; g.byID[nearest] == nil {
				lacking = append(lacking, nearest)
			}
		}
	}
	found, err := g.ledger.PositionsOf(ctx, math.MaxInt64, lacking...)
	if err != nil {
		return err
	}
	if _, err := g.load(ctx, slices.Collect(maps.Values(found))); err != nil {
		return err
	}
	for _, n := range linked {
		f := n.storedIn(c)
		if nearest := g.byID[f.Chain[len(f.Chain)-1]]; n.Withheld || nearest == nil || nearest.Withheld {
			n.Direct, n.Accepted = f.Finding.Finding, f.release()
		}
	}
	return nil
}

func positions(records []*ledger.Record) []int64 {
	seqs := make([]int64, len(records))
	for i, record := range records {
		seqs[i] = record.Seq
	}
	return seqs
}
