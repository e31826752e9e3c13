package ingest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A claim is a sealer's claim on some traces that are due. Nothing changes until
// Commit, so a sealer that dies leaves the traces to the next.
type claim struct {
	Traces []*waitingTrace
	// Full reports whether more traces may be due.
	Full bool

	ledger  *ledger.Ledger
	claimer *claimer
	session db.Session
	// tx holds the row locks that keep other replicas off these traces. They
	// only save work: History is what keeps a run from being sealed twice.
	tx      *db.Tx
	history *ledger.History
}

// A waitingTrace is a trace in a batch.
type waitingTrace struct {
	ID ledger.TraceID
	// Since is when the oldest fact came that has not been looked at, and Latest
	// when the newest of all did.
	Since, Latest time.Time

	// Facts, Tokens and Sealed are set by [claim.Load]. Facts is nil if the
	// trace is TooLarge.
	Facts    [][]byte
	Tokens   []string
	Sealed   []ledger.SealedRun
	TooLarge bool

	// The sealer sets the rest. A trace is forgotten unless it is due Again.
	Entries  []*ledger.Entry
	Refusals []Refusal
	Again    time.Time

	reminders []any
}

// Limits on the facts of a batch and of one trace.
const (
	batchBytes    = 8 << 20
	maxTraceBytes = 128 << 20
)

// A claimer gives the sealers of one process batches that have no trace in common,
// which SQLite has no row locks for.
type claimer struct {
	ledger *ledger.Ledger
	mu     sync.Mutex
	// taken counts the reminders of each trace that is in a batch.
	taken map[ledger.TraceID]int
}

// newClaimer returns a claimer that holds no trace.
func newClaimer(l *ledger.Ledger) *claimer {
	return &claimer{ledger: l, taken: map[ledger.TraceID]int{}}
}

// ClaimDue starts a batch of up to limit traces. The caller must release it.
func (c *claimer) ClaimDue(ctx context.Context, now time.Time, limit int) (*claim, error) {
	l := c.ledger
	b := &claim{ledger: l, claimer: c, session: l.Read(ctx)}
	if due, err := Backlog(ctx, l, now, 1); due == 0 || err != nil {
		return b, err
	}
	if l.SkipLocked() != "" {
		tx, err := l.Begin(ctx)
		if err != nil {
			return b, err
		}
		b.tx, b.session = tx, tx.Session
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	scanned := limit
	if b.tx == nil {
		for _, reminders := range c.taken {
			scanned += reminders
		}
	}
	byID := map[ledger.TraceID]*waitingTrace{}
	var trace []byte
	rows := 0
	err := b.session.Each(`SELECT trace_id FROM queue WHERE due <= ? ORDER BY due LIMIT ?`+l.SkipLocked(), []any{now.UnixMicro(), scanned}, func() error {
		rows++
		if _, taken := c.taken[ledger.TraceID(trace)]; !taken && len(b.Traces) < limit {
			c.taken[ledger.TraceID(trace)] = 0
			b.Traces = append(b.Traces, &waitingTrace{ID: ledger.TraceID(trace)})
			byID[ledger.TraceID(trace)] = b.Traces[len(b.Traces)-1]
		}
		return nil
	}, &trace)
	b.Full = rows == scanned || len(b.Traces) == limit
	if err != nil {
		return b, err
	}
	contested, err := b.readReminders(byID)
	b.Traces = slices.DeleteFunc(b.Traces, func(t *waitingTrace) bool {
		c.taken[t.ID] = len(t.reminders)
		if contested[t.ID] {
			delete(c.taken, t.ID)
		}
		return contested[t.ID]
	})
	return b, err
}

// readReminders comes before the facts are read, so each reminder's facts will be
// seen. It returns the traces of which another replica holds a reminder. Those are
// left for later, or that replica could go on waiting for a run that we seal.
func (b *claim) readReminders(byID map[ledger.TraceID]*waitingTrace) (contested map[ledger.TraceID]bool, err error) {
	var trace []byte
	var id, since, latest int64
	keys, unlocked := traceKeys(b.Traces), map[int64]ledger.TraceID{}
	if b.tx != nil {
		err := b.session.EachIn(`SELECT id, trace_id FROM queue WHERE trace_id IN (*)`, keys,
			func() error { unlocked[id] = ledger.TraceID(trace); return nil }, &id, &trace)
		if err != nil {
			return nil, err
		}
	}
	err = b.session.EachIn(`SELECT id, trace_id, since, latest FROM queue WHERE trace_id IN (*)`+b.ledger.SkipLocked(), keys, func() error {
		t := byID[ledger.TraceID(trace)]
		t.reminders = append(t.reminders, id)
		if len(t.reminders) == 1 || since < t.Since.UnixMicro() {
			t.Since = time.UnixMicro(since)
		}
		t.arrived(latest)
		delete(unlocked, id)
		return nil
	}, &id, &trace, &since, &latest)
	contested = map[ledger.TraceID]bool{}
	for _, trace := range unlocked {
		contested[trace] = true
	}
	return contested, err
}

func (t *waitingTrace) arrived(at int64) {
	if at > t.Latest.UnixMicro() {
		t.Latest = time.UnixMicro(at)
	}
}

func traceKeys(traces []*waitingTrace) []any {
	return db.Keys(traces, func(t *waitingTrace) any { return t.ID[:] })
}

func traceIDs(traces []*waitingTrace) []ledger.TraceID {
	ids := make([]ledger.TraceID, len(traces))
	for i, t := range traces {
		ids[i] = t.ID
	}
	return ids
}

// Load reads the facts and sealed runs of as many of traces as fit in memory, and
// returns those. The others stay due. It can be called once.
func (b *claim) Load(traces []*waitingTrace) (loaded []*waitingTrace, err error) {
	if len(traces) == 0 {
		return nil, nil
	}
	// The history comes first, so that the facts cover all that it has sealed.
	if b.history, err = ledger.ReadHistory(b.session, traceIDs(traces)); err != nil {
		return nil, err
	}
	traces = slices.SortedFunc(slices.Values(traces), func(a, b *waitingTrace) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	var trace, data []byte
	var token string
	var received int64
	next, total, own := 0, 0, 0
	err = b.session.EachIn(`SELECT trace_id, received, token, data FROM facts WHERE trace_id IN (*) ORDER BY trace_id`, traceKeys(traces), func() error {
		for traces[next].ID != ledger.TraceID(trace) {
			next, own = next+1, 0
			if total > batchBytes {
				return errPageFull
			}
		}
		t := traces[next]
		total, own = total+len(data), own+len(data)
		t.Facts = append(t.Facts, data)
		if own > maxTraceBytes {
			t.Facts, t.TooLarge = nil, true
		}
		t.arrived(received)
		if token != "" && !slices.Contains(t.Tokens, token) {
			t.Tokens = append(t.Tokens, token)
		}
		return nil
	}, &trace, &received, &token, &data)
	if errors.Is(err, errPageFull) {
		for _, t := range traces[next:] {
			t.reminders = nil
		}
		traces, b.Full, err = traces[:next], true, nil
	}
	for _, t := range traces {
		t.Sealed = b.history.Runs[t.ID]
	}
	return traces, err
}

// Commit appends the batch's receipts and settles its traces, all at once. It
// clears the outcome of each trace that another process sealed meanwhile; those
// stay due.
func (b *claim) Commit(ctx context.Context, signer ledger.HeadSigner) (err error) {
	if b.tx == nil {
		if b.tx, err = b.ledger.Begin(ctx); err != nil {
			return err
		}
	}
	entries := map[ledger.TraceID][]*ledger.Entry{}
	var order []ledger.TraceID
	for _, t := range b.Traces {
		if len(t.Entries) > 0 {
			entries[t.ID] = t.Entries
			order = append(order, t.ID)
		}
	}
	if len(order) == 0 {
		if err := b.settle(nil); err != nil {
			return err
		}
		return b.tx.Commit()
	}
	return b.ledger.Commit(b.tx, signer, func(s *ledger.Tx) error {
		overtaken, err := s.AppendRuns(b.history, entries, order)
		if err != nil {
			return err
		}
		return b.settle(overtaken)
	})
}

func (b *claim) settle(overtaken map[ledger.TraceID]bool) error {
	var done, again, refusals []any
	for _, t := range b.Traces {
		if overtaken[t.ID] || t.reminders == nil {
			t.Entries, t.Refusals = nil, nil
			continue
		}
		done = append(done, t.reminders...)
		if !t.Again.IsZero() {
			again = append(again, t.ID[:], t.Since.UnixMicro(), t.Latest.UnixMicro(), t.Again.UnixMicro())
		}
		for _, r := range t.Refusals {
			refusals = append(refusals, r.Trace[:], r.Span[:], db.Text(r.Reason), r.At.UnixMicro())
		}
	}
	if err := b.tx.ExecIn(`DELETE FROM queue WHERE id IN (*)`, done); err != nil {
		return err
	}
	if err := b.tx.Insert(insertQueue, again); err != nil {
		return err
	}
	return b.tx.Insert(`INSERT INTO refusals (trace_id, span_id, reason, at) VALUES (*) ON CONFLICT DO NOTHING`, refusals)
}

// Release gives up whatever was not committed.
func (b *claim) Release() {
	if b.tx != nil {
		b.tx.Rollback()
	}
	if c := b.claimer; c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, t := range b.Traces {
			delete(c.taken, t.ID)
		}
		b.claimer = nil
	}
}

var errPageFull = errors.New("page full")
