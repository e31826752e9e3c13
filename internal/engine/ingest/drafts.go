package ingest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// conversationKey is what fact_refs has for a conversation. No ref's digest has a space.
func conversationKey(digest string) string { return "conversation " + digest }

// addConversations lets a trace be found by its conversations before it is sealed.
func (a *arrival) addConversations(fact *compiler.Fact) {
	for _, digest := range fact.Conversations() {
		if key := conversationKey(digest); !slices.Contains(a.Refs, key) {
			a.Refs = append(a.Refs, key)
		}
	}
}

// These bound what one [Drafts] reads.
const maxDraftTraces, maxDraftBytes = 5000, 64 << 20

// ErrTooManyDrafts means that the runs which wait to be sealed could not all be read.
var ErrTooManyDrafts = errors.New("too many runs wait to be sealed for all to be read; state the conversation on each run")

// Drafts compiles the runs whose spans have arrived and that have no receipt yet. It stores
// nothing, and returns each trace's runs once. Whoever also wants the sealed runs must read
// them afterwards, so that a run which is sealed in between is not missed by both.
type Drafts struct {
	sealer *Sealer
	read   map[ledger.TraceID]bool
	bytes  int
}

// NewDrafts returns the drafts for one question.
func (s *Sealer) NewDrafts() *Drafts { return &Drafts{sealer: s, read: map[ledger.TraceID]bool{}} }

// Giving returns the runs of the waiting traces that may give some topics. It cannot find
// a trace by its calls or by what it wrote.
func (d *Drafts) Giving(ctx context.Context, topics []usage.Topic) ([]*usage.Run, error) {
	var keys, traces []any
	for _, topic := range topics {
		switch topic.Link {
		case usage.Conversation:
			keys = append(keys, conversationKey(topic.Key))
		case usage.FollowsRef:
			keys = append(keys, topic.Key)
		case usage.Follows, usage.SpanLink, usage.SameTrace:
			traces = append(traces, db.Unhex(topic.Key))
		}
	}
	var found []ledger.TraceID
	var trace []byte
	add := func() error { found = append(found, ledger.TraceID(trace)); return nil }
	s := d.sealer.Ledger.Read(ctx)
	err := s.EachIn(`SELECT trace_id FROM fact_refs r WHERE EXISTS (SELECT 1 FROM queue q WHERE q.trace_id = r.trace_id) AND ref IN (*)`, keys, add, &trace)
	if err != nil {
		return nil, err
	}
	if err := s.EachIn(`SELECT DISTINCT trace_id FROM queue WHERE trace_id IN (*)`, traces, add, &trace); err != nil {
		return nil, err
	}
	return d.Of(ctx, found...)
}

// All returns the runs of every waiting trace.
func (d *Drafts) All(ctx context.Context) ([]*usage.Run, error) {
	var found []ledger.TraceID
	var trace []byte
	err := d.sealer.Ledger.Read(ctx).Each(`SELECT DISTINCT trace_id FROM queue q
		WHERE EXISTS (SELECT 1 FROM facts f WHERE f.trace_id = q.trace_id AND f.ai = 1) LIMIT ?`, []any{maxDraftTraces + 1},
		func() error { found = append(found, ledger.TraceID(trace)); return nil }, &trace)
	if err != nil {
		return nil, err
	}
	return d.Of(ctx, found...)
}

// Of returns the runs of some traces.
func (d *Drafts) Of(ctx context.Context, traces ...ledger.TraceID) (runs []*usage.Run, err error) {
	var stored []*waitingTrace
	for _, trace := range traces {
		if !d.read[trace] {
			d.read[trace] = true
			stored = append(stored, &waitingTrace{ID: trace})
		}
	}
	if len(d.read) > maxDraftTraces {
		return nil, ErrTooManyDrafts
	}
	if err := d.load(ctx, stored); err != nil {
		return nil, err
	}
	stored = slices.DeleteFunc(stored, func(t *waitingTrace) bool { return t.Facts == nil })
	if len(stored) == 0 {
		return nil, nil
	}
	history, err := ledger.ReadHistory(d.sealer.Ledger.Read(ctx), traceIDs(stored))
	if err != nil {
		return nil, err
	}
	for _, t := range stored {
		var facts []compiler.Fact
		for _, data := range t.Facts {
			if facts, err = compiler.DecodeFacts(facts, data); err != nil {
				return nil, err
			}
		}
		drafted, err := d.sealer.draft(ctx, facts, history.Runs[t.ID], t.Latest)
		if err != nil {
			return nil, err
		}
		runs = append(runs, drafted...)
	}
	return runs, nil
}

func (d *Drafts) load(ctx context.Context, traces []*waitingTrace) error {
	byID := indexTraces(traces)
	var trace, data []byte
	var received int64
	return d.sealer.Ledger.Read(ctx).EachIn(`SELECT trace_id, received, data FROM facts WHERE trace_id IN (*)`, traceKeys(traces), func() error {
		d.bytes += len(data)
		if d.bytes > maxDraftBytes {
			return ErrTooManyDrafts
		}
		t := byID[ledger.TraceID(trace)]
		t.Facts = append(t.Facts, data)
		t.arrived(received)
		return nil
	}, &trace, &received, &data)
}

// Draft compiles the runs in some facts of one trace, and stores nothing.
func (s *Sealer) Draft(ctx context.Context, facts []compiler.Fact) ([]*usage.Run, error) {
	return s.draft(ctx, facts, nil, time.Now())
}

func (s *Sealer) draft(ctx context.Context, facts []compiler.Fact, sealed []ledger.SealedRun, received time.Time) (drafts []*usage.Run, err error) {
	earlier := newEarlierRuns(sealed)
	for _, run := range compiler.GroupUnfinished(facts) {
		// A run that contradicts its receipt is evidence all the same.
		if known, _, _ := earlier.follow(run); known != "" {
			continue
		}
		doc, err := s.Compiler.Compile(run, s.Catalog.lookUp(ctx, new(bool)))
		if err != nil {
			return nil, err
		}
		h := doc.Header
		h.Size = len(doc.Items)
		draft := &usage.Run{ID: "run:" + h.TraceID + "-" + h.SpanID, Header: h, Items: doc.Items, Indexes: make([]int, h.Size)}
		for i := range draft.Indexes {
			draft.Indexes[i] = i
		}
		draft.StartBy(received)
		drafts = append(drafts, draft)
	}
	return drafts, nil
}
