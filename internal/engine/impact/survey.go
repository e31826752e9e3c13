package impact

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// surveyPage is how many runs a survey holds whole at a time.
const surveyPage = 16_384

// A survey judges any number of runs for a question that stores nothing. It solves them a
// page at a time, and keeps of each only its position, its finding and hashes of its ties.
// At the end it solves again those whose links lead to another page.
type survey struct {
	c      *campaign
	ledger *ledger.Ledger
	// blind has the runs that are unknown with no sign of the cause hand that on. Whole
	// says that every run is a root.
	blind, whole bool
	// keeps chooses the findings that are wanted.
	keeps    func(*node, *Finding) bool
	pageSize int

	// g is the page that is being read, and members are its runs that no earlier page had.
	g       *graph
	members []*node
	pages   int32
	indexed map[side]bool
	turn    turn

	// seen are the members of all pages, and left the runs whose followers have been looked up.
	seen, left ledger.PositionSet
	// earliest is when each topic was first given that leads on, to the runs in next.
	earliest map[usage.Topic]int64
	next     []int64

	runs     []surveyed
	findings FindingList
	webs     webs
}

// A surveyed run has the index of its finding, or -1 if that is not wanted.
type surveyed struct {
	seq     int64
	finding int32
}

func (c *campaign) newSurvey(l *ledger.Ledger, keeps func(*node, *Finding) bool) *survey {
	return &survey{c: c, ledger: l, blind: c.strict(), keeps: keeps, pageSize: surveyPage, indexed: map[side]bool{}, earliest: map[usage.Topic]int64{}}
}

func (s *survey) newGraph() *graph {
	g := s.c.graph(s.ledger)
	g.whole, g.readsStored, g.indexed, g.trimsFrom = s.whole, s.c.Parts > 0, s.indexed, 0
	return g
}

// runAll is run from every receipt.
func (s *survey) runAll(ctx context.Context) error {
	size, err := s.ledger.Size(ctx)
	if err != nil {
		return err
	}
	s.blind, s.whole = true, true
	return s.run(ctx, func(yield func([]int64) bool) {
		for from, step := int64(0), int64(s.step()); from < size; from += step {
			if !yield(positionsIn(from, min(from+step, size))) {
				return
			}
		}
	})
}

func positionsIn(from, before int64) []int64 {
	seqs := make([]int64, before-from)
	for i := range seqs {
		seqs[i] = from + int64(i)
	}
	return seqs
}

// runFrom is run from the runs at some positions.
func (s *survey) runFrom(ctx context.Context, roots []int64) error {
	return s.run(ctx, slices.Chunk(roots, s.step()))
}

// step is how many runs are read at once.
func (s *survey) step() int { return max(s.pageSize/4, 1) }

// run judges some runs, and all that may rest on them. It leaves in runs those whose findings
// are wanted, in the order of the log.
func (s *survey) run(ctx context.Context, roots iter.Seq[[]int64]) error {
	defer s.turn.end()
	s.g = s.newGraph()
	for seqs := range roots {
		if err := s.readRoots(ctx, seqs); err != nil {
			return err
		}
	}
	for len(s.next) > 0 {
		round := slices.DeleteFunc(s.next, s.left.Has)
		s.next = nil
		slices.Sort(round)
		for seqs := range slices.Chunk(slices.Compact(round), s.step()) {
			if err := s.readFollowers(ctx, seqs); err != nil {
				return err
			}
		}
	}
	if err := s.endPage(ctx); err != nil {
		return err
	}
	if err := s.solveWebs(ctx); err != nil {
		return err
	}
	s.webs, s.earliest = webs{}, nil
	s.runs = slices.DeleteFunc(s.runs, func(run surveyed) bool { return run.finding < 0 })
	slices.SortFunc(s.runs, func(a, b surveyed) int { return cmp.Compare(a.seq, b.seq) })
	return nil
}

func (s *survey) readRoots(ctx context.Context, seqs []int64) error {
	roots, err := s.g.load(ctx, seqs)
	if err != nil {
		return err
	}
	if s.whole {
		return s.add(ctx, roots, nil)
	}
	for _, n := range roots {
		for _, id := range n.Amends {
			if earlier := s.g.byID[id]; earlier != nil {
				roots = append(roots, earlier)
			}
		}
	}
	return s.add(ctx, roots, slices.DeleteFunc(slices.Clone(roots), func(n *node) bool { return !s.mayBeSource(n) }))
}

// mayBeSource reports whether a run can hand on something that it did not inherit.
func (s *survey) mayBeSource(n *node) bool {
	if n.Direct.State == materiality.Unaffected {
		return s.blind && n.PointsBack
	}
	return s.blind || !n.Direct.Blind()
}

func (s *survey) readFollowers(ctx context.Context, seqs []int64) error {
	nodes, err := s.g.load(ctx, seqs)
	if err != nil {
		return err
	}
	nodes = slices.DeleteFunc(nodes, func(n *node) bool { return !slices.ContainsFunc(n.Ties.Takes, s.comesLater) })
	return s.add(ctx, nodes, nodes)
}

func (s *survey) comesLater(taken usage.Tie) bool {
	earliest, given := s.earliest[indexTopic(taken.Topic)]
	return given && earliest <= taken.At
}

// add makes members of some nodes, and looks up the followers of others.
func (s *survey) add(ctx context.Context, nodes, leaving []*node) error {
	for _, n := range nodes {
		if s.seen.Add(n.seq) {
			s.members = append(s.members, n)
		}
	}
	if err := s.leave(ctx, leaving); err != nil {
		return err
	}
	if len(s.g.order) < s.pageSize {
		return nil
	}
	if err := s.endPage(ctx); err != nil {
		return err
	}
	return s.turn.await(ctx)
}

// leave adds to next the runs that take what some nodes give.
func (s *survey) leave(ctx context.Context, nodes []*node) error {
	given := map[usage.Topic]int64{}
	for _, n := range nodes {
		if !s.left.Add(n.seq) {
			continue
		}
		for _, tie := range n.Ties.Gives {
			topic := indexTopic(tie.Topic)
			if at, known := given[topic]; !s.comesLater(tie) && (!known || tie.At < at) {
				given[topic] = tie.At
			}
		}
	}
	searches := map[usage.Link]ledger.TieSearch{}
	for topic, at := range given {
		search := searches[topic.Link]
		search.Link, search.Takers, search.Keys = topic.Link, true, append(search.Keys, topic.Key)
		// A table can have any number of readers from before it was written.
		if topic.Link == usage.Written && (search.EndedSince == 0 || at < search.EndedSince) {
			search.EndedSince = max(at, 1)
		}
		searches[topic.Link] = search
	}
	for _, search := range searches {
		found, err := inPages(search.Keys, func(keys []string) ([]map[string][]int64, error) {
			some := search
			some.Keys = keys
			takers, err := s.ledger.Tied(ctx, some)
			return []map[string][]int64{takers}, err
		})
		if err != nil {
			return err
		}
		for _, takers := range found {
			for key, seqs := range takers {
				topic := usage.Topic{Link: search.Link, Key: key}
				s.queue(topic, given[topic], seqs)
			}
		}
	}
	return nil
}

// queue forgets a topic that leads nowhere, unless it would cost much to ask about it again.
func (s *survey) queue(topic usage.Topic, at int64, takers []int64) {
	many := len(takers) > workPage
	takers = slices.DeleteFunc(takers, s.left.Has)
	if many || len(takers) > 0 {
		s.earliest[topic] = at
	}
	s.next = append(s.next, takers...)
}

func (s *survey) endPage(ctx context.Context) error {
	if err := s.solve(ctx, s.g, s.members); err != nil {
		return err
	}
	for _, n := range s.members {
		s.runs = append(s.runs, surveyed{n.seq, s.record(n)})
		s.webs.add(n, s.pages)
	}
	s.g, s.members = s.newGraph(), nil
	s.pages++
	return nil
}

func (s *survey) solve(ctx context.Context, g *graph, members []*node) error {
	if s.blind && !s.whole {
		if err := g.complete(ctx, members); err != nil {
			return err
		}
	}
	g.solve(s.c, s.blind)
	return nil
}

func (s *survey) record(n *node) int32 {
	f := s.c.finding(n)
	if !s.keeps(n, &f) {
		return -1
	}
	s.findings.Add(f)
	return int32(s.findings.Len() - 1)
}

// solveWebs mends the findings that were made without all that their runs rest on.
func (s *survey) solveWebs(ctx context.Context) error {
	if s.pages < 2 {
		return nil
	}
	for runs, writers := range s.webs.batches(s.pageSize, s.c.followsWrites()) {
		var seqs []int64
		for _, i := range slices.Concat(runs, writers) {
			seqs = append(seqs, s.runs[i].seq)
		}
		slices.Sort(seqs)
		seqs = slices.Compact(seqs)
		if err := checkLinked(ctx, len(seqs)); err != nil {
			return err
		}
		g := s.newGraph()
		nodes, err := g.load(ctx, seqs)
		if err != nil {
			return err
		}
		if err := s.solve(ctx, g, nodes); err != nil {
			return err
		}
		for _, i := range runs {
			s.runs[i].finding = s.record(g.bySeq[s.runs[i].seq])
		}
	}
	return nil
}

// pattern returns all of a run's finding that says how it stands.
func (s *survey) pattern(run surveyed) *Finding { return s.findings.Pattern(int(run.finding)) }

func (s *survey) yieldUrgentFirst(yield func(Finding) error) error {
	return s.findings.yieldUrgentFirst(len(s.runs), func(i int) int { return int(s.runs[i].finding) }, yield)
}

// unsealedSurvey returns one that keeps the unknown runs which have no sealed finding.
func (c *campaign) unsealedSurvey(l *ledger.Ledger) *survey {
	s := c.newSurvey(l, func(n *node, f *Finding) bool {
		stored := n.storedIn(c)
		return f.State == materiality.Unknown && !n.Started.Before(c.Since) && (stored == nil || stored.State == materiality.Unaffected)
	})
	s.blind = true
	return s
}
