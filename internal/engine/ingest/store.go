package ingest

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// An arrival is the facts that one request brought for one trace, or some of many.
type arrival struct {
	Trace ledger.TraceID
	Facts []byte
	// Refs are the digests of refs and subjects.
	Refs  []string
	Token string
	Spans int
	// AI is set if any of the spans has AI attributes.
	AI bool
}

// addFacts stores arrivals durably, to be looked at once they have been quiet.
func addFacts(ctx context.Context, l *ledger.Ledger, arrivals []arrival, now time.Time, quiet time.Duration) error {
	at := now.UnixMicro()
	due := now.Add(quiet).UnixMicro()
	facts, queue := make([]any, 0, 6*len(arrivals)), make([]any, 0, 4*len(arrivals))
	type tracedRef struct {
		trace []byte
		ref   string
	}
	var found []tracedRef
	for i := range arrivals {
		a := &arrivals[i]
		facts = append(facts, a.Trace[:], at, a.Token, a.Facts, a.Spans, db.Flag(a.AI))
		queue = append(queue, a.Trace[:], at, at, due)
		for _, ref := range a.Refs {
			found = append(found, tracedRef{a.Trace[:], ref})
		}
	}
	// Replicas that inserted the same keys in different orders would deadlock.
	slices.SortFunc(found, func(a, b tracedRef) int { return cmp.Or(bytes.Compare(a.trace, b.trace), cmp.Compare(a.ref, b.ref)) })
	found = slices.CompactFunc(found, func(a, b tracedRef) bool { return a.ref == b.ref && bytes.Equal(a.trace, b.trace) })
	var refs []any
	for _, f := range found {
		refs = append(refs, f.trace, f.ref)
	}
	return l.Write(ctx, func(tx db.Session) error {
		if err := tx.Insert(`INSERT INTO facts (trace_id, received, token, data, spans, ai) VALUES (*)`, facts); err != nil {
			return err
		}
		if err := tx.Insert(`INSERT INTO fact_refs (trace_id, ref) VALUES (*) ON CONFLICT DO NOTHING`, refs); err != nil {
			return err
		}
		return tx.Insert(insertQueue, queue)
	})
}

const insertQueue = `INSERT INTO queue (trace_id, since, latest, due) VALUES (*)`

// Backlog counts, up to a limit, the reminders that were due by a time.
func Backlog(ctx context.Context, l *ledger.Ledger, dueBy time.Time, limit int) (n int, err error) {
	_, err = l.Read(ctx).Row(`SELECT count(*) FROM (SELECT 1 FROM queue WHERE due <= ? LIMIT ?) AS due`, []any{dueBy.UnixMicro(), limit}, &n)
	return n, err
}

// TracesWithRef returns the traces whose stored facts carry an application's key.
func TracesWithRef(ctx context.Context, l *ledger.Ledger, ref string) (traces []ledger.TraceID, err error) {
	var trace []byte
	err = l.Read(ctx).Each(`SELECT trace_id FROM fact_refs WHERE ref = ? LIMIT 1000`, []any{ref},
		func() error { traces = append(traces, ledger.TraceID(trace)); return nil }, &trace)
	return traces, err
}

// Progress says whether a trace has stored facts, and whether any of them are
// still to be looked at.
func Progress(ctx context.Context, l *ledger.Ledger, trace ledger.TraceID) (seen, queued bool, err error) {
	_, err = l.Read(ctx).Row(`SELECT EXISTS (SELECT 1 FROM facts WHERE trace_id = ?), EXISTS (SELECT 1 FROM queue WHERE trace_id = ?)`,
		[]any{trace[:], trace[:]}, &seen, &queued)
	return seen, queued, err
}

// A Refusal says why a run got no receipt.
type Refusal struct {
	Trace  ledger.TraceID
	Span   [8]byte
	Reason string
	At     time.Time
}

// Refusals returns the latest refusals of a trace, or of any if trace is nil.
func Refusals(ctx context.Context, l *ledger.Ledger, trace *ledger.TraceID, limit int) (found []Refusal, err error) {
	where, args := "", []any{limit}
	if trace != nil {
		where, args = ` WHERE trace_id = ?`, []any{trace[:], limit}
	}
	var id, span []byte
	var reason string
	var at int64
	err = l.Read(ctx).Each(`SELECT trace_id, span_id, reason, at FROM refusals`+where+` ORDER BY at DESC, span_id LIMIT ?`, args, func() error {
		found = append(found, Refusal{ledger.TraceID(id), [8]byte(span), reason, time.UnixMicro(at).UTC()})
		return nil
	}, &id, &span, &reason, &at)
	return found, err
}

// ForgetFacts deletes the facts behind receipts that are being pruned. Spans that
// wait to be sealed were acknowledged, so their trace keeps its facts.
func ForgetFacts(tx db.Session, prunings []ledger.Pruning) error {
	var traces, unfinished []any
	for _, p := range prunings {
		h := p.Whole.Header()
		trace := db.Unhex(h.TraceID)
		if trace == nil {
			continue
		}
		traces = append(traces, trace)
		if slices.Contains(h.Gaps, gapMissingParent) {
			unfinished = append(unfinished, trace)
		}
	}
	if err := noteForgotten(tx, unfinished, time.Now()); err != nil {
		return err
	}
	return deleteSettledFacts(tx, traces)
}

func deleteSettledFacts(tx db.Session, traces []any) error {
	for _, table := range []string{"facts", "fact_refs"} {
		sealed := `NOT EXISTS (SELECT 1 FROM queue WHERE queue.trace_id = ` + table + `.trace_id)`
		if err := tx.ExecIn(`DELETE FROM `+table+` WHERE `+sealed+` AND trace_id IN (*)`, traces); err != nil {
			return err
		}
	}
	return nil
}
