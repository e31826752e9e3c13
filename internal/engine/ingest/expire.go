package ingest

import (
	"context"
	"errors"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

const (
	// pauseLimit is how long a trace that lacks a parent span is kept after its last span.
	pauseLimit = 14 * 24 * time.Hour
	// maxKeptSpans bounds those of such traces that have no AI span, all together.
	maxKeptSpans = 1_000_000
	// noticesKept is how long status and doctor can tell why a run has no receipt.
	noticesKept = 30 * 24 * time.Hour
	expiryPage  = 1024
)

// The values of facts.kept.
const (
	recent = iota
	keptPlain
	keptAI
)

// window is how long every trace is kept after its last span.
func (t Timing) window() time.Duration { return max(t.AmendWindow, t.Timeout) }

// Expire forgets the facts that no run can need any more, and those past a limit.
func (l *Live) Expire(ctx context.Context) error {
	now := l.now()
	// After an outage, senders get a whole window to deliver what they have held.
	if now.Sub(l.started) < l.timing.window() {
		return nil
	}
	before := now.Add(-l.timing.window()).UnixMicro()
	if err := l.eachIdle(ctx, recent, before, l.forgetFinished); err != nil {
		return err
	}
	before = now.Add(-max(pauseLimit, l.timing.window())).UnixMicro()
	if err := l.eachIdle(ctx, keptAI, before, l.forgetAI); err != nil {
		return err
	}
	crowded, err := l.crowdedBefore(ctx)
	if err != nil {
		return err
	}
	if err := l.eachIdle(ctx, keptPlain, max(before, crowded), l.forgetPlain); err != nil {
		return err
	}
	return expireNotices(ctx, l.sealer.Ledger, now.Add(-noticesKept).UnixMicro())
}

// idle holds for the facts of a trace that is not queued and has had no span since
// a time. Writes check it again, since a span may have come after the search.
const idle = `NOT EXISTS (SELECT 1 FROM queue q WHERE q.trace_id = facts.trace_id)
	AND NOT EXISTS (SELECT 1 FROM facts g WHERE g.trace_id = facts.trace_id AND g.received >= ?)`

// idleTraces have had no span since before, in microseconds.
type idleTraces struct {
	ids    []any
	before int64
}

// exec runs a statement on facts, which lacks only its WHERE.
func (i idleTraces) exec(tx db.Session, statement string, args ...any) error {
	return db.In(statement+` WHERE `+idle+` AND trace_id IN (*)`, i.ids, func(statement string, keys []any) error {
		return tx.Exec(statement, append(append(args, i.before), keys...)...)
	})
}

func (i idleTraces) delete(tx db.Session) error {
	if err := i.exec(tx, `DELETE FROM facts`); err != nil {
		return err
	}
	// A skipped trace can still be found by its ref.
	return tx.ExecIn(`DELETE FROM fact_refs WHERE NOT EXISTS (SELECT 1 FROM facts f WHERE f.trace_id = fact_refs.trace_id)
		AND NOT EXISTS (SELECT 1 FROM trace_states s WHERE s.trace_id = fact_refs.trace_id AND s.status = 'skipped') AND trace_id IN (*)`, i.ids)
}

// eachIdle hands pages of traces to do, which must delete them or change facts.kept.
func (l *Live) eachIdle(ctx context.Context, kept int, before int64, do func(context.Context, idleTraces) error) error {
	for rows := expiryPage; rows == expiryPage; {
		rows = 0
		page, seen := idleTraces{before: before}, map[ledger.TraceID]bool{}
		var trace []byte
		err := l.sealer.Ledger.Read(ctx).Each(`SELECT trace_id FROM facts WHERE kept = ? AND received < ? AND `+idle+` ORDER BY received LIMIT ?`,
			[]any{kept, before, before, expiryPage}, func() error {
				rows++
				if !seen[ledger.TraceID(trace)] {
					seen[ledger.TraceID(trace)] = true
					page.ids = append(page.ids, trace)
				}
				return nil
			}, &trace)
		if err != nil || rows == 0 {
			return err
		}
		if err := do(ctx, page); err != nil {
			return err
		}
	}
	return nil
}

// forgetFinished deletes the traces in which every span has its parent, and keeps
// the others, which may be runs that have paused.
func (l *Live) forgetFinished(ctx context.Context, page idleTraces) error {
	var sorted [keptAI + 1][]any
	var trace, data, current []byte
	var facts []compiler.Fact
	var ai, anyAI, unreadable bool
	spans := outline{}
	classify := func() {
		kept := recent
		if local, remote := spans.missingParents(); local || remote || unreadable {
			kept = keptPlain + db.Flag(anyAI)
		}
		if current != nil {
			sorted[kept] = append(sorted[kept], current)
		}
		current, spans, anyAI, unreadable = trace, outline{}, false, false
	}
	err := l.sealer.Ledger.Read(ctx).EachIn(`SELECT trace_id, ai, data FROM facts WHERE trace_id IN (*) ORDER BY trace_id`, page.ids, func() error {
		if string(trace) != string(current) {
			classify()
		}
		anyAI = anyAI || ai
		// Only an earlier release leaves a trace that is over the limit.
		unreadable = unreadable || len(spans) > maxTrace.spans || len(data) > maxTrace.bytes
		if unreadable {
			return nil
		}
		var damage error
		facts, damage = compiler.DecodeFacts(facts[:0], data)
		unreadable = damage != nil
		spans.add(facts)
		return nil
	}, &trace, &ai, &data)
	if err != nil {
		return err
	}
	classify()
	return l.sealer.Ledger.Write(ctx, func(tx db.Session) error {
		for _, kept := range []int{keptPlain, keptAI} {
			if err := (idleTraces{sorted[kept], page.before}).exec(tx, `UPDATE facts SET kept = ?`, kept); err != nil {
				return err
			}
		}
		return idleTraces{sorted[recent], page.before}.delete(tx)
	})
}

func (l *Live) forgetAI(ctx context.Context, page idleTraces) error {
	return l.sealer.Ledger.Write(ctx, func(tx db.Session) error {
		if err := noteForgotten(tx, page.ids, l.now()); err != nil {
			return err
		}
		return page.delete(tx)
	})
}

// noteForgotten gives a gap to any run that the traces have later.
func noteForgotten(tx db.Session, traces []any, now time.Time) error {
	var notes []any
	seen := map[string]bool{}
	for _, key := range traces {
		// PostgreSQL refuses to update a row twice in one statement.
		if trace := key.([]byte); !seen[string(trace)] {
			seen[string(trace)] = true
			notes = traceState{forgotten: true}.appendRow(notes, trace, now)
		}
	}
	return tx.Insert(insertState+`DO UPDATE SET forgotten = 1`, notes)
}

// forgetPlain extends the forgotten period over the traces that it deletes.
func (l *Live) forgetPlain(ctx context.Context, page idleTraces) error {
	return l.sealer.Ledger.Write(ctx, func(tx db.Session) error {
		err := tx.ExecIn(`INSERT INTO forgotten_period (id, earliest, latest)
			SELECT 1, min(received), max(received) FROM facts WHERE trace_id IN (*) HAVING count(*) > 0 ON CONFLICT (id) DO UPDATE SET
			earliest = CASE WHEN excluded.earliest < forgotten_period.earliest THEN excluded.earliest ELSE forgotten_period.earliest END,
			latest = CASE WHEN excluded.latest > forgotten_period.latest THEN excluded.latest ELSE forgotten_period.latest END`, page.ids)
		if err != nil {
			return err
		}
		return page.delete(tx)
	})
}

func readForgottenPeriod(s db.Session) (period, error) {
	var earliest, latest int64
	found, err := s.Row(`SELECT earliest, latest FROM forgotten_period`, nil, &earliest, &latest)
	if !found {
		return period{}, err
	}
	return period{time.UnixMicro(earliest), time.UnixMicro(latest)}, err
}

// crowdedBefore returns the time before which traces with no AI span must go for
// the rest to be within their bound, or 0.
func (l *Live) crowdedBefore(ctx context.Context) (before int64, err error) {
	s := l.sealer.Ledger.Read(ctx)
	var total, spans int
	if _, err := s.Row(`SELECT coalesce(sum(spans), 0) FROM facts WHERE kept = ?`, []any{keptPlain}, &total); err != nil || total <= l.maxKeptSpans {
		return 0, err
	}
	err = s.Each(`SELECT received, spans FROM facts WHERE kept = ? ORDER BY received`, []any{keptPlain}, func() error {
		total -= spans
		if total <= l.maxKeptSpans {
			return errPageFull
		}
		return nil
	}, &before, &spans)
	if errors.Is(err, errPageFull) {
		return before + 1, nil
	}
	return 0, err
}

func expireNotices(ctx context.Context, l *ledger.Ledger, before int64) error {
	const expired = `forgotten = 0 AND at < ? AND NOT EXISTS (SELECT 1 FROM facts f WHERE f.trace_id = trace_states.trace_id)`
	return l.Write(ctx, func(tx db.Session) error {
		for _, statement := range []string{
			`DELETE FROM refusals WHERE at < ?`,
			`DELETE FROM fact_refs WHERE trace_id IN (SELECT trace_id FROM trace_states WHERE ` + expired + `)`,
			`DELETE FROM trace_states WHERE ` + expired,
			`UPDATE trace_states SET status = '', reason = '' WHERE status = 'skipped' AND at < ?`,
		} {
			if err := tx.Exec(statement, before); err != nil {
				return err
			}
		}
		return nil
	})
}
