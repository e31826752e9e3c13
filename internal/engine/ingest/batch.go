package ingest

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/label"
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
	// isolated is set if the claim holds its claimer's isolation lock.
	isolated bool
}

// A waitingTrace is a trace in a batch.
type waitingTrace struct {
	ID ledger.TraceID
	// Since is when the oldest fact came that has not been looked at, and Latest
	// when the newest of all did.
	Since, Latest time.Time
	// claimedSince is Since before the sealer changed it.
	claimedSince time.Time

	// State is for the sealer to change, and stored is what the ledger has.
	State, stored traceState

	// These are set by [claim.Measure]. Oldest is when the first stored fact came.
	Size   size
	AI     bool
	Oldest time.Time
	Sealed []ledger.SealedRun

	// These are set by [claim.Load]. If Facts are only a part of the trace, Part has
	// their rows, which Commit deletes.
	Facts  [][]byte
	Tokens []string
	Part   []any

	// The sealer sets the rest. A trace is forgotten unless it is due Again.
	Entries  []*ledger.Entry
	Labels   []label.Sealed
	Refusals []Refusal
	Again    time.Time

	looked bool

	// reminders is nil for a trace that is to stay due as it is.
	reminders []any
}

// A claimer gives the sealers of one process batches that have no trace in common,
// which SQLite has no row locks for.
type claimer struct {
	ledger *ledger.Ledger
	mu     sync.Mutex
	// taken counts the reminders of each trace that is in a batch.
	taken map[ledger.TraceID]int
	// isolation is held while a large or suspect trace is sealed.
	isolation sync.Mutex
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
		if err := tx.PreferIndexes(); err != nil {
			return b, err
		}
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
			t.Since, t.claimedSince = time.UnixMicro(since), time.UnixMicro(since)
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

func indexTraces(traces []*waitingTrace) map[ledger.TraceID]*waitingTrace {
	byID := make(map[ledger.TraceID]*waitingTrace, len(traces))
	for _, t := range traces {
		byID[t.ID] = t
	}
	return byID
}

// Commit appends the batch's receipts and settles its traces, all at once. A
// trace that another process sealed meanwhile stays due.
func (b *claim) Commit(ctx context.Context, signer ledger.HeadSigner, now time.Time) (err error) {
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
	// Only what depends on the log is left for when its lock is held.
	if err := b.dropReminders(); err != nil {
		return err
	}
	if len(order) == 0 {
		if err := b.settle(nil, now); err != nil {
			return err
		}
		return b.tx.Commit()
	}
	return b.ledger.Commit(b.tx, signer, func(s *ledger.Tx) error {
		overtaken, err := s.AppendRuns(b.history, entries, order)
		if err != nil {
			return err
		}
		var labels []label.Sealed
		for _, t := range b.Traces {
			if len(t.Entries) > 0 && !overtaken[t.ID] {
				labels = append(labels, t.Labels...)
			}
		}
		if err := label.Store(s.Session, labels); err != nil {
			return err
		}
		return b.settle(overtaken, now)
	})
}

func (b *claim) dropReminders() error {
	var done []any
	for _, t := range b.Traces {
		done = append(done, t.reminders...)
	}
	return b.tx.ExecIn(`DELETE FROM queue WHERE id IN (*)`, done)
}

// settle follows dropReminders, and gives a new one to each trace that is due again.
func (b *claim) settle(overtaken map[ledger.TraceID]bool, now time.Time) error {
	var again, refusals, parts []any
	remind := func(t *waitingTrace, due time.Time) {
		again = append(again, t.ID[:], t.Since.UnixMicro(), t.Latest.UnixMicro(), due.UnixMicro())
	}
	for _, t := range b.Traces {
		if overtaken[t.ID] {
			t.Since = t.claimedSince
			remind(t, now)
		}
		if overtaken[t.ID] || t.reminders == nil {
			crashes := t.State.crashes
			t.State, t.reminders = t.stored, nil
			t.State.crashes = crashes
			continue
		}
		parts = append(parts, t.Part...)
		if !t.Again.IsZero() {
			remind(t, t.Again)
		}
		for _, r := range t.Refusals {
			refusals = append(refusals, r.Trace[:], r.Span[:], db.Text(r.Reason), r.At.UnixMicro())
		}
	}
	if err := b.tx.ExecIn(`DELETE FROM facts WHERE id IN (*)`, parts); err != nil {
		return err
	}
	if err := writeStates(b.tx.Session, b.Traces, now); err != nil {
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
		if b.isolated {
			c.isolation.Unlock()
		}
		b.claimer = nil
	}
}
