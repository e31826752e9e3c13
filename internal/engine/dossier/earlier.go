package dossier

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/format/dossierfile"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

const (
	// maxEarlier is how many earlier runs a reader is shown for a decision.
	maxEarlier = 100
	// maxCandidates bounds each search of the index.
	maxCandidates = 1000
)

// A past is the search for the runs that a decision rests on.
type past struct {
	ledger   *ledger.Ledger
	decision *usage.Run
	// candidates may be rested on, and are not listed yet. The latest come first.
	candidates []candidate
	read       ledger.PositionSet
	asked      map[usage.Topic]bool
	leftOut    bool
}

type candidate struct {
	*usage.Run
	ties usage.Ties
}

// findEarlier returns the same person's runs that a decision rests on, to any depth, and
// reports whether it may rest on others.
func findEarlier(ctx context.Context, l *ledger.Ledger, decision *usage.Run) (earlier []dossierfile.Earlier, leftOut bool, err error) {
	p := &past{ledger: l, decision: decision, asked: map[usage.Topic]bool{}}
	if err := p.readOwnRuns(ctx); err != nil {
		return nil, false, err
	}
	runs := map[string]*usage.Run{}
	for queue := []candidate{{decision, decision.Ties()}}; len(queue) > 0; queue = queue[1:] {
		later := queue[0]
		if err := p.readGivers(ctx, later.ties); err != nil {
			return nil, false, err
		}
		p.candidates = slices.DeleteFunc(p.candidates, func(c candidate) bool {
			link, stated := linkBetween(later.ties, c.ties)
			if link == "" || len(earlier) == maxEarlier || !p.isSamePerson(c.Run, stated) {
				return false
			}
			earlier = append(earlier, dossierfile.Earlier{Receipt: c.ID, Link: string(link), By: later.ID})
			runs[c.ID], queue = c.Run, append(queue, c)
			return true
		})
	}
	runs[decision.ID] = decision
	for _, run := range runs {
		ties := run.Ties()
		p.leftOut = p.leftOut || slices.ContainsFunc(p.candidates, func(c candidate) bool {
			link, _ := linkBetween(ties, c.ties)
			return link != ""
		})
	}
	slices.SortStableFunc(earlier, func(a, b dossierfile.Earlier) int { return runs[a.Receipt].Started.Compare(runs[b.Receipt].Started) })
	return earlier, p.leftOut, nil
}

// isSamePerson errs towards leaving a run out. Unless a link states the connection, the run
// needs just the decision's subjects, or refs that are all the decision's.
func (p *past) isSamePerson(run *usage.Run, stated bool) bool {
	ours, theirs := p.decision.Subjects(), run.Subjects()
	if run.Withheld() || !isSubset(theirs, ours) {
		return false
	}
	return stated || theirs != nil && isSubset(ours, theirs) || len(run.Refs) > 0 && isSubset(run.Refs, p.decision.Refs)
}

func isSubset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(value string) bool { return !slices.Contains(all, value) })
}

// linkBetween says how one run rests on another, if it does. A link is stated unless the
// runs of different people can have it: they share tables, traces and a prompt's examples, and
// some models use one call's id in many conversations.
func linkBetween(later, earlier usage.Ties) (link usage.Link, stated bool) {
	for _, take := range later.Takes {
		topic := take.Topic
		if topic.Link == usage.SpanLink {
			topic.Detail = ""
		}
		if !slices.ContainsFunc(earlier.Gives, func(give usage.Tie) bool { return give.Topic == topic && give.At <= take.At }) {
			continue
		}
		switch {
		case take.Link == usage.Written, take.Link == usage.SameTrace, take.Link == usage.SharedHistory,
			take.Link == usage.SpanLink && !slices.Contains(earlier.Spans, take.Detail),
			take.Link == usage.History && inConversation(later) && inConversation(earlier):
			link = cmp.Or(link, take.Link)
		default:
			return take.Link, true
		}
	}
	return link, false
}

func inConversation(ties usage.Ties) bool {
	return slices.ContainsFunc(ties.Gives, func(tie usage.Tie) bool { return tie.Link == usage.Conversation })
}

// readOwnRuns reads the latest runs with the decision's subjects and refs, which a search
// of a busy table's writers would not reach.
func (p *past) readOwnRuns(ctx context.Context) error {
	var filters []ledger.Filter
	for _, subject := range p.decision.Subjects() {
		filters = append(filters, ledger.Filter{Subject: subject})
	}
	for _, ref := range p.decision.Refs {
		filters = append(filters, ledger.Filter{Ref: ref})
	}
	var seqs []int64
	for _, filter := range filters {
		filter.Until, filter.Newest, filter.Limit = p.decision.Ended, true, maxCandidates
		for record, err := range p.ledger.Records(ctx, filter) {
			if err != nil {
				return err
			}
			seqs = append(seqs, record.Seq)
		}
	}
	return p.addCandidates(ctx, seqs)
}

// readGivers reads the runs that give what a run takes.
func (p *past) readGivers(ctx context.Context, ties usage.Ties) error {
	keys := map[usage.Link][]string{}
	for _, tie := range ties.Takes {
		if topic := (usage.Topic{Link: tie.Link, Key: tie.Key}); !p.asked[topic] {
			p.asked[topic] = true
			keys[tie.Link] = append(keys[tie.Link], tie.Key)
		}
	}
	var seqs []int64
	for link, keys := range keys {
		found, err := p.ledger.Tied(ctx, ledger.TieSearch{Link: link, Keys: keys, Limit: maxCandidates})
		if err != nil {
			return err
		}
		givers := slices.Concat(slices.Collect(maps.Values(found))...)
		p.leftOut = p.leftOut || len(givers) > maxCandidates
		seqs = append(seqs, givers...)
	}
	return p.addCandidates(ctx, seqs)
}

// addCandidates takes an amended run as its amendments state it.
func (p *past) addCandidates(ctx context.Context, seqs []int64) error {
	var unread ledger.PositionSet
	for _, seq := range seqs {
		if p.read.Add(seq) {
			unread.Add(seq)
		}
	}
	if unread.Len() == 0 {
		return nil
	}
	runs := map[string]*usage.Run{}
	err := ledger.EachParsed(p.ledger.RecordsAt(ctx, &unread), func(_ int64, r *receipt.Receipt) error {
		h := r.Header()
		if h.Kind == p.decision.Kind && (h.TraceID != p.decision.TraceID || h.SpanID != p.decision.SpanID) {
			runs[r.ID()] = usage.Read(r)
		}
		return nil
	})
	if err != nil {
		return err
	}
	amendedBy, err := p.ledger.AmendedBy(ctx, slices.Collect(maps.Keys(runs))...)
	if err != nil {
		return err
	}
	for id, run := range runs {
		if amendedBy[id] != nil {
			continue
		}
		ties := run.Ties()
		for _, amended := range run.Amends {
			ties.Gives = append(ties.Gives, usage.Tie{Topic: usage.Topic{Link: usage.Cites, Key: amended}, At: run.Started.UnixMicro()})
		}
		p.candidates = append(p.candidates, candidate{run, ties})
	}
	slices.SortFunc(p.candidates, func(a, b candidate) int { return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(a.ID, b.ID)) })
	amendments, err := p.ledger.PositionsOf(ctx, math.MaxInt64, slices.Concat(slices.Collect(maps.Values(amendedBy))...)...)
	if err != nil {
		return err
	}
	return p.addCandidates(ctx, slices.Collect(maps.Values(amendments)))
}
