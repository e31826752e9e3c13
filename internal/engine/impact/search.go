package impact

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

const (
	pageSize = 256
	// maxExamined bounds the runs that are read only to count the unknown ones.
	maxExamined = 2 * statement.MaxCounted
)

func newCampaign(l *ledger.Ledger, settings Settings, changes []materiality.Cause, at time.Time) *campaign {
	c := new(campaign)
	c.Rules = materiality.Version
	c.Asset = changes[0].Asset
	c.Changes = changes
	c.Quarantine = []materiality.State{}
	if !settings.Shadow {
		c.Quarantine = append(c.Quarantine, settings.Quarantine...)
	}
	if settings.LookBack > 0 {
		c.Since = at.Add(-settings.LookBack).UTC()
	}
	useKey(l, c)
	return c
}

func (c *campaign) window(fromSeq, beforeSeq int64) ledger.Window {
	w := ledger.Window{Since: c.Since, Horizon: c.horizon(), FromSeq: fromSeq, BeforeSeq: beforeSeq}
	if c.rules().FollowsLinks() {
		w.EndedSince = c.rules().Start()
	}
	return w
}

// candidates returns the sorted positions of the runs that can get a finding by what they
// used themselves.
func (c *campaign) candidates(ctx context.Context, l *ledger.Ledger, w ledger.Window) (seqs []int64, err error) {
	if c.strict() {
		for record, err := range l.Records(ctx, ledger.Filter{Kind: dbom.KindRun, From: c.Since, FromSeq: w.FromSeq, BeforeSeq: &w.BeforeSeq}) {
			if err != nil {
				return nil, err
			}
			seqs = append(seqs, record.Seq)
		}
		return seqs, nil
	}
	if c.Recall != nil && c.Recall.Run != "" {
		trace, _, _ := strings.Cut(c.Recall.Run, "-")
		found, err := l.Tied(ctx, ledger.TieSearch{Link: usage.SameTrace, Keys: []string{trace}})
		return slices.DeleteFunc(slices.Sorted(slices.Values(found[trace])), func(seq int64) bool { return seq < w.FromSeq || seq >= w.BeforeSeq }), err
	}
	names, err := c.indexNames(ctx, l)
	if err != nil {
		return nil, err
	}
	return l.Candidates(ctx, w, names)
}

// indexNames returns those under which the index has the runs that used the cause.
func (c *campaign) indexNames(ctx context.Context, l *ledger.Ledger) (map[ledger.Facet][]string, error) {
	type names = map[ledger.Facet][]string
	known := func(facet ledger.Facet, matches func(string) bool) (names, error) {
		all, err := l.Names(ctx, facet)
		return names{facet: slices.DeleteFunc(all, func(seen string) bool { return !matches(seen) })}, err
	}
	switch r := c.Recall; {
	case c.Asset != "" || r == nil:
		return names{ledger.Assets: c.rules().Assets(), ledger.Unresolved: c.rules().Names()}, nil
	case r.Model != "":
		model := materiality.NewModelPattern(r.Model)
		return known(ledger.Models, func(seen string) bool { return model.Rule(seen) != "" })
	case r.Prompt != "":
		return known(ledger.Prompts, func(seen string) bool { return materiality.MayBeVersion(r.Prompt, seen) })
	case r.Agent != "":
		name, _ := usage.SplitVersion(r.Agent)
		return known(ledger.Agents, func(seen string) bool { return strings.EqualFold(seen, name) })
	case r.Tool != "":
		return known(ledger.Tools, func(seen string) bool { return materiality.ToolRule(r.Tool, seen) != "" })
	case r.Document != "":
		return names{ledger.Documents: r.DocumentKeys()}, nil
	case r.Ref != "":
		return names{ledger.Refs: {r.Ref}}, nil
	default:
		return names{ledger.Instructions: r.Instructions}, nil
	}
}

// judgeOne returns one run, with its finding solved.
func (c *campaign) judgeOne(ctx context.Context, l *ledger.Ledger, record *ledger.Record) ([]*node, error) {
	g := c.graph(l)
	nodes, err := g.load(ctx, []int64{record.Seq})
	if err != nil {
		return nil, err
	}
	if err := g.addAncestors(ctx, nodes); err != nil {
		return nil, err
	}
	g.solve(c, true)
	return nodes, nil
}

// unsealed returns findings about the runs that are unknown and have none that is stored or
// pending, and reports whether it stopped before the last. With persist, it does not stop
// before the first.
func (c *campaign) unsealed(ctx context.Context, l *ledger.Ledger, size int64, pending map[int64]*Finding, persist bool) (found []Finding, more bool, err error) {
	if c.strict() || !slices.ContainsFunc(c.Changes, func(each materiality.Cause) bool { return materiality.Matters(each.Change) }) {
		return nil, false, nil
	}
	s := &blindSearch{c: c, ledger: l, pending: pending}
	s.reset()
	for page, err := range c.suspects(ctx, l, size) {
		if err != nil {
			return nil, false, err
		}
		if len(s.g.order) > maxExamined && persist && len(s.blind) == 0 {
			s.reset()
		}
		if s.count > statement.MaxCounted || len(s.g.order) > maxExamined {
			more = true
			break
		}
		if err := s.examine(ctx, page); err != nil {
			return nil, false, err
		}
	}
	nodes := s.blind
	if s.count <= statement.MaxCounted {
		if nodes, err = s.g.followers(ctx, s.blind, len(s.g.order)+maxExamined); err != nil {
			return nil, false, err
		}
	}
	s.g.solve(c, true)
	for _, n := range nodes {
		if f := c.finding(n); f.State == materiality.Unknown && s.lacksFinding(n) {
			found = append(found, f)
		}
	}
	more = more || s.g.cutShort || len(found) > statement.MaxCounted || slices.Contains(c.Gaps, GapLineageUnavailable) && c.rules().FollowsLinks()
	return found[:min(len(found), statement.MaxCounted)], more, nil
}

// suspects yields pages of the runs that may be unknown with no sign of the cause.
func (c *campaign) suspects(ctx context.Context, l *ledger.Ledger, size int64) iter.Seq2[[]int64, error] {
	return func(yield func([]int64, error) bool) {
		w := c.window(0, size)
		w.EndedSince = c.rules().Start()
		scan := func(w ledger.Window, spots ...usage.BlindSpot) bool {
			for _, spot := range spots {
				for page, err := range l.BlindRuns(ctx, w, spot) {
					if !yield(page, err) {
						return false
					}
				}
			}
			return true
		}
		list := func(seqs []int64, err error) bool {
			if err != nil {
				return yield(nil, err)
			}
			slices.Reverse(seqs)
			for page := range slices.Chunk(seqs, pageSize) {
				if !yield(page, nil) {
					return false
				}
			}
			return true
		}
		if !scan(w, c.rules().BlindSpots()...) || !w.EndedSince.IsZero() && !list(l.LongRuns(ctx, w)) || !c.rules().FollowsLinks() {
			return
		}
		if c.Reach != nil && !list(c.untracedReaders(ctx, l, w)) {
			return
		}
		w.Horizon = materiality.Forever
		scan(w, usage.HidesPast, usage.MayHideTurns)
	}
}

// untracedReaders returns the sorted positions of the runs that may have read a table of unknown origin.
func (c *campaign) untracedReaders(ctx context.Context, l *ledger.Ledger, w ledger.Window) ([]int64, error) {
	names := c.Reach.Names
	if sources := c.rules().SourceTables(); len(sources) > 0 && len(names) > 0 {
		spellings, err := l.Names(ctx, ledger.Tables)
		if err != nil {
			return nil, err
		}
		doubted := map[string]bool{}
		for _, spelling := range slices.DeleteFunc(spellings, sources.HasSpelling) {
			doubted[usage.Key(urn.Encode(spelling))] = true
		}
		for _, entity := range c.Reach.Untraced {
			dataset, _ := urn.ParseDataset(entity)
			doubted[usage.Key(dataset.Name)] = true
		}
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !doubted[name] })
	}
	return l.Candidates(ctx, w, map[ledger.Facet][]string{ledger.Assets: c.Reach.Untraced, ledger.Unresolved: names})
}

// A blindSearch gathers the runs that are unknown by their own receipts.
type blindSearch struct {
	c       *campaign
	ledger  *ledger.Ledger
	pending map[int64]*Finding

	g        *graph
	examined ledger.PositionSet
	blind    []*node
	// count is how many of blind have no finding.
	count int
}

func (s *blindSearch) reset() {
	s.g = s.c.graph(s.ledger)
	s.g.readsStored = s.c.Parts > 0
}

func (s *blindSearch) lacksFinding(n *node) bool {
	f := s.pending[n.seq]
	if stored := n.storedIn(s.c); f == nil && stored != nil {
		f = &stored.Finding
	}
	return f == nil || f.State == materiality.Unaffected
}

func (s *blindSearch) examine(ctx context.Context, page []int64) (err error) {
	// Whatever follows from a run with evidence against it has a finding already.
	flags := func(f *Finding) bool { return f != nil && f.State != materiality.Unaffected && !f.Blind() }
	page = slices.DeleteFunc(page, func(seq int64) bool { return !s.examined.Add(seq) || flags(s.pending[seq]) })
	var stored map[int64][]storedFinding
	if s.c.Parts > 0 {
		if stored, err = findingsAbout(ctx, s.ledger, &s.c.seq, page); err != nil {
			return err
		}
	}
	page = slices.DeleteFunc(page, func(seq int64) bool {
		return s.pending[seq] == nil && stored[seq] != nil && flags(&stored[seq][0].Finding)
	})
	nodes, err := s.g.load(ctx, page)
	if err != nil {
		return err
	}
	pointing := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !n.PointsBack || n.Direct.State != materiality.Unaffected })
	if err := s.g.complete(ctx, pointing); err != nil {
		return err
	}
	s.c.linkage().MarkMissing(linked(pointing), linked(s.g.order))
	for _, n := range nodes {
		if !n.Direct.Blind() || n.Amended {
			continue
		}
		s.blind = append(s.blind, n)
		if !n.Replaced() && s.lacksFinding(n) {
			s.count++
		}
	}
	return nil
}
