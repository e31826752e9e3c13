package ledger

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"
)

// An Arrival is the facts that one request brought for one trace.
type Arrival struct {
	Trace TraceID
	Facts []byte
	Refs  []string
	Token string
}

// AddFacts stores arrivals durably, to be looked at once they have been quiet.
func (l *Ledger) AddFacts(ctx context.Context, arrivals []Arrival, now time.Time, quiet time.Duration) error {
	at := now.UnixMicro()
	due := now.Add(quiet).UnixMicro()
	facts, queue := make([]any, 0, 4*len(arrivals)), make([]any, 0, 4*len(arrivals))
	type tracedRef struct {
		trace []byte
		ref   string
	}
	var found []tracedRef
	for i := range arrivals {
		a := &arrivals[i]
		facts = append(facts, a.Trace[:], at, a.Token, a.Facts)
		queue = append(queue, a.Trace[:], at, at, due)
		for _, ref := range a.Refs {
			found = append(found, tracedRef{a.Trace[:], ref})
		}
	}
	// Replicas that inserted the same keys in different orders would deadlock.
	slices.SortFunc(found, func(a, b tracedRef) int { return cmp.Or(bytes.Compare(a.trace, b.trace), cmp.Compare(a.ref, b.ref)) })
	var refs []any
	for _, f := range found {
		refs = append(refs, f.trace, f.ref)
	}
	return l.write(ctx, func(tx session) error {
		if err := tx.insert(`INSERT INTO facts (trace_id, received, token, data) VALUES (*)`, facts); err != nil {
			return err
		}
		if err := tx.insert(`INSERT INTO fact_refs (trace_id, ref) VALUES (*) ON CONFLICT DO NOTHING`, refs); err != nil {
			return err
		}
		return tx.insert(insertQueue, queue)
	})
}

const insertQueue = `INSERT INTO queue (trace_id, since, latest, due) VALUES (*)`

// Backlog counts, up to a limit, the reminders that were due by a time.
func (l *Ledger) Backlog(ctx context.Context, dueBy time.Time, limit int) (n int, err error) {
	_, err = l.read(ctx).row(`SELECT count(*) FROM (SELECT 1 FROM queue WHERE due <= ? LIMIT ?) AS due`, []any{dueBy.UnixMicro(), limit}, &n)
	return n, err
}

// ExpireFacts forgets some of the traces that have had no span since a time and
// are not waiting to be sealed. It reports whether there may be more.
func (l *Ledger) ExpireFacts(ctx context.Context, before time.Time) (more bool, err error) {
	const limit = 1024
	cutoff := before.UnixMicro()
	const idle = `NOT EXISTS (SELECT 1 FROM queue q WHERE q.trace_id = facts.trace_id)
		AND NOT EXISTS (SELECT 1 FROM facts g WHERE g.trace_id = facts.trace_id AND g.received >= ?)`
	var traces []any
	var trace []byte
	err = l.read(ctx).each(`SELECT trace_id FROM facts WHERE received < ? AND `+idle+` ORDER BY received LIMIT ?`,
		[]any{cutoff, cutoff, limit}, func() error { traces = append(traces, trace); return nil }, &trace)
	if err != nil || len(traces) == 0 {
		return false, err
	}
	return len(traces) == limit, l.write(ctx, func(tx session) error {
		// A span may have come since the search.
		err := in(`DELETE FROM facts WHERE `+idle+` AND trace_id IN (*)`, traces, func(statement string, keys []any) error {
			return tx.exec(statement, append([]any{cutoff}, keys...)...)
		})
		if err != nil {
			return err
		}
		return tx.execIn(`DELETE FROM fact_refs WHERE NOT EXISTS (SELECT 1 FROM facts f WHERE f.trace_id = fact_refs.trace_id) AND trace_id IN (*)`, traces)
	})
}

// TracesWithRef returns the traces whose stored facts carry an application's key.
func (l *Ledger) TracesWithRef(ctx context.Context, ref string) (traces []TraceID, err error) {
	var trace []byte
	err = l.read(ctx).each(`SELECT trace_id FROM fact_refs WHERE ref = ? LIMIT 1000`, []any{ref},
		func() error { traces = append(traces, TraceID(trace)); return nil }, &trace)
	return traces, err
}

// Progress says whether a trace has stored facts, and whether any of them are
// still to be looked at.
func (l *Ledger) Progress(ctx context.Context, trace TraceID) (seen, queued bool, err error) {
	_, err = l.read(ctx).row(`SELECT EXISTS (SELECT 1 FROM facts WHERE trace_id = ?), EXISTS (SELECT 1 FROM queue WHERE trace_id = ?)`,
		[]any{trace[:], trace[:]}, &seen, &queued)
	return seen, queued, err
}

// A Refusal says why a run got no receipt.
type Refusal struct {
	Trace  TraceID
	Span   [8]byte
	Reason string
	At     time.Time
}

// Refusals returns the latest refusals of a trace, or of any if trace is nil.
func (l *Ledger) Refusals(ctx context.Context, trace *TraceID, limit int) (found []Refusal, err error) {
	where, args := "", []any{limit}
	if trace != nil {
		where, args = ` WHERE trace_id = ?`, []any{trace[:], limit}
	}
	var id, span []byte
	var reason string
	var at int64
	err = l.read(ctx).each(`SELECT trace_id, span_id, reason, at FROM refusals`+where+` ORDER BY at DESC, span_id LIMIT ?`, args, func() error {
		found = append(found, Refusal{TraceID(id), [8]byte(span), reason, time.UnixMicro(at).UTC()})
		return nil
	}, &id, &span, &reason, &at)
	return found, err
}

// ExpireRefusals forgets the refusals from before a time.
func (l *Ledger) ExpireRefusals(ctx context.Context, before time.Time) error {
	return l.write(ctx, func(tx session) error { return tx.exec(`DELETE FROM refusals WHERE at < ?`, before.UnixMicro()) })
}
