package ingest

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// The values of Notice.Status.
const (
	// Waiting is a trace with a run that could not be sealed, and is tried again.
	Waiting = "waiting"
	// SetAside is a trace that sealers died on, and that is tried once a day.
	SetAside = "set-aside"
	// Skipped is a trace that has AI attributes and gives no receipt.
	Skipped = "skipped"
)

// A Notice says why a trace lacks a receipt.
type Notice struct {
	Trace          ledger.TraceID
	Status, Reason string
	At             time.Time
}

// A traceState is what sealers remember of a trace between looks.
type traceState struct {
	status, reason string
	// notBefore is the earliest time of the next look, in microseconds.
	notBefore int64
	// failures counts the looks in a row that met an error, crashes those that
	// began and never ended, and amendments those that restated a run.
	failures, crashes, amendments int
	// forgotten is set once facts are deleted that a later run may need.
	forgotten bool
}

func readStates(s db.Session, traces []*waitingTrace) error {
	byID := indexTraces(traces)
	var trace []byte
	var state traceState
	return s.EachIn(`SELECT trace_id, status, reason, not_before, failures, crashes, amendments, forgotten FROM trace_states WHERE trace_id IN (*)`,
		traceKeys(traces), func() error {
			t := byID[ledger.TraceID(trace)]
			t.State, t.stored = state, state
			return nil
		}, &trace, &state.status, &state.reason, &state.notBefore, &state.failures, &state.crashes, &state.amendments, &state.forgotten)
}

const insertState = `INSERT INTO trace_states (trace_id, status, reason, at, not_before, failures, crashes, amendments, forgotten) VALUES (*) ON CONFLICT (trace_id) `

func (s traceState) appendRow(values []any, trace []byte, now time.Time) []any {
	return append(values, trace, s.status, db.Text(s.reason), now.UnixMicro(), s.notBefore, s.failures, s.crashes, s.amendments, db.Flag(s.forgotten))
}

func sortedByID(traces []*waitingTrace) []*waitingTrace {
	return slices.SortedFunc(slices.Values(traces), func(a, b *waitingTrace) int { return bytes.Compare(a.ID[:], b.ID[:]) })
}

// writeStates stores the states that have changed.
func writeStates(tx db.Session, traces []*waitingTrace, now time.Time) error {
	var cleared, changed []any
	for _, t := range sortedByID(traces) {
		switch t.State {
		case t.stored:
		case traceState{}:
			cleared = append(cleared, t.ID[:])
		default:
			changed = t.State.appendRow(changed, t.ID[:], now)
		}
	}
	if err := tx.ExecIn(`DELETE FROM trace_states WHERE forgotten = 0 AND trace_id IN (*)`, cleared); err != nil {
		return err
	}
	return tx.Insert(insertState+`DO UPDATE SET status = excluded.status, reason = excluded.reason, at = excluded.at,
		not_before = excluded.not_before, failures = excluded.failures, crashes = excluded.crashes, amendments = excluded.amendments,
		forgotten = CASE WHEN excluded.forgotten = 1 THEN 1 ELSE trace_states.forgotten END`, changed)
}

// countAttempt records that traces are about to be sealed. A look that ends takes
// the count back, so only the death of the process leaves it.
func countAttempt(ctx context.Context, l *ledger.Ledger, traces []*waitingTrace, now time.Time) error {
	if len(traces) == 0 {
		return nil
	}
	var rows []any
	for _, t := range sortedByID(traces) {
		t.stored.crashes++
		rows = traceState{crashes: 1}.appendRow(rows, t.ID[:], now)
	}
	return l.Write(ctx, func(tx db.Session) error {
		return tx.Insert(insertState+`DO UPDATE SET crashes = trace_states.crashes + 1`, rows)
	})
}

// forgiveAttempt takes back countAttempt after an error that the process outlived.
func forgiveAttempt(ctx context.Context, l *ledger.Ledger, traces []*waitingTrace) error {
	if len(traces) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return l.Write(ctx, func(tx db.Session) error {
		return tx.ExecIn(`UPDATE trace_states SET crashes = 0 WHERE trace_id IN (*)`, traceKeys(traces))
	})
}

// noticed leaves out skipped traces that have got a receipt from a file since.
const noticed = ` FROM trace_states s WHERE (status <> 'skipped' OR NOT EXISTS (SELECT 1 FROM receipts r WHERE r.trace_id = s.trace_id))`

// NoticeOf returns nil for a trace that is not waiting, set aside or skipped.
func NoticeOf(ctx context.Context, l *ledger.Ledger, trace ledger.TraceID) (*Notice, error) {
	n := &Notice{Trace: trace}
	var at int64
	found, err := l.Read(ctx).Row(`SELECT status, reason, at`+noticed+` AND status <> '' AND trace_id = ?`, []any{trace[:]}, &n.Status, &n.Reason, &at)
	if !found {
		return nil, err
	}
	n.At = time.UnixMicro(at).UTC()
	return n, err
}

// A Tally counts the traces that have one reason, and names the latest.
type Tally struct {
	Notice
	Traces int
}

// Tallies returns the commonest reasons for a status.
func Tallies(ctx context.Context, l *ledger.Ledger, status string, limit int) (tallies []Tally, err error) {
	s := l.Read(ctx)
	tally := Tally{Notice: Notice{Status: status}}
	err = s.Each(`SELECT reason, count(*)`+noticed+` AND status = ? GROUP BY reason ORDER BY 2 DESC, 1 LIMIT ?`, []any{status, limit},
		func() error { tallies = append(tallies, tally); return nil }, &tally.Reason, &tally.Traces)
	if err != nil {
		return nil, err
	}
	for i := range tallies {
		var trace []byte
		var at int64
		_, err := s.Row(`SELECT trace_id, at`+noticed+` AND status = ? AND reason = ? ORDER BY at DESC LIMIT 1`, []any{status, tallies[i].Reason}, &trace, &at)
		if err != nil {
			return nil, err
		}
		copy(tallies[i].Trace[:], trace)
		tallies[i].At = time.UnixMicro(at).UTC()
	}
	return tallies, nil
}

// Count returns how many traces in the ledger have a status.
func (l *Live) Count(ctx context.Context, status string) (n int, err error) {
	_, err = l.sealer.Ledger.Read(ctx).Row(`SELECT count(*)`+noticed+` AND status = ?`, []any{status}, &n)
	return n, err
}

// Overdue reports whether spans have been due for over a minute, which means that
// nothing seals, or that sealing fails altogether. A trace that waits after an error
// of its own, or is set aside, is not overdue.
func Overdue(ctx context.Context, l *ledger.Ledger, now time.Time) (bool, error) {
	n, err := Backlog(ctx, l, now.Add(-time.Minute), 1)
	return n > 0, err
}

// Overdue is [Overdue] for the receiver's ledger.
func (l *Live) Overdue(ctx context.Context) (bool, error) {
	return Overdue(ctx, l.sealer.Ledger, l.now())
}
