package impact

import (
	"context"
	"errors"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// Unsealed gives drafts of the runs that wait to be sealed, each once.
type Unsealed interface {
	// Giving finds runs by their traces, conversations and refs.
	Giving(ctx context.Context, topics []usage.Topic) ([]*usage.Run, error)
	All(ctx context.Context) ([]*usage.Run, error)
}

// ErrPastTooLong means that a forecast could not read all that a run rests on.
var ErrPastTooLong = errors.New("the run rests on more runs than one question follows")

// fewWriters is how many runs are read for having written what a run reads. A table can
// have any number, and they make the run only unknown, unless a recall follows writes.
const fewWriters = 32

var writers = side{link: usage.Written}

// A past is the runs that one under way rests on, whether or not they are sealed.
type past struct {
	*graph
	unsealed Unsealed
	// own are the parts of the run itself, and reached has them with all that they rest on.
	own, reached []*node
	asked        map[usage.Topic]bool
	askedAll     bool
	// lacksWriters says that there were more than a few.
	lacksWriters bool
}

func readPast(ctx context.Context, l *ledger.Ledger, stated, arrived []*usage.Run, unsealed Unsealed) (*past, error) {
	p := &past{unsealed: unsealed, asked: map[usage.Topic]bool{}, graph: &graph{
		ledger: l, linked: true, readsStored: true, indexed: map[side]bool{writers: false},
		bySeq: map[int64]*node{}, byID: map[string]*node{}, traces: map[string]bool{},
	}}
	if err := p.addDrafts(ctx, slices.Concat(stated, arrived)); err != nil {
		return nil, err
	}
	p.own = slices.Clone(p.order)
	for _, n := range p.own[:len(stated)] {
		// The run has not ended, so it can rest on any other, whatever the senders' clocks say.
		n.ties.Gives = nil
		for i := range n.ties.Takes {
			n.ties.Takes[i].At = materiality.Forever.UnixMicro()
		}
		p.asked[usage.Topic{Link: usage.SameTrace, Key: n.trace}] = true
		// With no span, nothing shows what the run has called and read so far.
		if len(p.own) == len(stated) {
			n.run.Gaps = append(n.run.Gaps, "unrecorded-call")
		}
	}
	p.reached = p.own
	if err := p.gather(ctx); err != nil {
		return nil, err
	}
	return p, p.addFewWriters(ctx)
}

// addDrafts gives each a position that no receipt has.
func (p *past) addDrafts(ctx context.Context, drafts []*usage.Run) error {
	known := len(p.order)
	for _, run := range drafts {
		p.order = append(p.order, &node{
			seq: int64(-1 - len(p.order)), id: run.ID, trace: run.TraceID, agent: run.Agent, started: run.Started, ended: run.Ended,
			ties: run.Ties(), pointsBack: run.Has(usage.MayHideTurns), run: run,
		})
	}
	return p.addTraces(ctx, known)
}

// gather reads in turn what waits and what is sealed, and the sealed last, until neither
// leads any further.
func (p *past) gather(ctx context.Context) error {
	for walked := false; ; walked = true {
		asked, err := p.askUnsealed(ctx, walked)
		if err != nil || walked && !asked {
			return err
		}
		if err := p.walkBack(ctx, maxAncestors); err != nil {
			return err
		}
	}
}

// askUnsealed reports whether there was anything new to ask.
func (p *past) askUnsealed(ctx context.Context, walked bool) (bool, error) {
	var topics []usage.Topic
	for _, n := range p.reached {
		for _, tie := range n.ties.Takes {
			topic := usage.Topic{Link: tie.Link, Key: tie.Key}
			if !p.asked[topic] {
				p.asked[topic] = true
				topics = append(topics, topic)
			}
		}
	}
	drafts, err := p.unsealed.Giving(ctx, topics)
	if err != nil {
		return false, err
	}
	if err := p.addDrafts(ctx, drafts); err != nil {
		return false, err
	}
	if walked && !p.askedAll && p.restsOnHistory() {
		return true, p.askAll(ctx)
	}
	return len(topics) > 0, nil
}

func (p *past) askAll(ctx context.Context) error {
	p.askedAll = true
	drafts, err := p.unsealed.All(ctx)
	if err != nil {
		return err
	}
	return p.addDrafts(ctx, drafts)
}

// restsOnHistory reports whether a draft has calls in its history that no conversation explains.
func (p *past) restsOnHistory() bool {
	given := p.firstGivers()
	takes := func(n *node, link usage.Link) bool {
		return slices.ContainsFunc(n.ties.Takes, func(tie usage.Tie) bool { return tie.Link == link })
	}
	converses := slices.ContainsFunc(p.own, func(n *node) bool { return takes(n, usage.Conversation) })
	return slices.ContainsFunc(p.reached, func(n *node) bool {
		return n.seq < 0 && slices.ContainsFunc(n.ties.Takes, func(tie usage.Tie) bool {
			return tie.Link == usage.History && (!converses || given[tie.Topic] == nil)
		})
	})
}

// walkBack fails with [ErrPastTooLong] if it would read more than so many further runs.
func (p *past) walkBack(ctx context.Context, most int) error {
	p.cutShort = false
	w := p.newWalk(false, nil, len(p.order)+most)
	if _, err := w.run(ctx, p.own); err != nil {
		return err
	}
	if p.cutShort {
		return ErrPastTooLong
	}
	p.reached = w.reached
	for _, n := range p.reached {
		n.complete = true
	}
	return nil
}

func (p *past) addFewWriters(ctx context.Context) error {
	delete(p.indexed, writers)
	var tables []string
	for topic := range p.asked {
		if topic.Link == usage.Written {
			tables = append(tables, topic.Key)
		}
	}
	found, err := p.ledger.Tied(ctx, ledger.TieSearch{Link: usage.Written, Keys: tables, Limit: 1})
	if err != nil || len(found) == 0 {
		return err
	}
	err = p.walkBack(ctx, fewWriters)
	if errors.Is(err, ErrPastTooLong) {
		p.lacksWriters, p.own[0].unfollowed = true, true
		return nil
	}
	return err
}

func (p *past) addAllWriters(ctx context.Context) error {
	p.lacksWriters, p.own[0].unfollowed = false, false
	if err := p.askAll(ctx); err != nil {
		return err
	}
	return p.gather(ctx)
}
