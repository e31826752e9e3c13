package ingest

import (
	"context"
	"encoding/hex"
	"fmt"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
)

const (
	batchTraces = 512
	// With two sealers, one computes while the other commits or has a slow trace.
	sealers = 2
	// catalogRetry is how soon a run that waits for the catalog is tried again.
	catalogRetry = 2 * time.Second
	// refusalsKept is how long status and doctor can tell why a run was refused.
	refusalsKept = 30 * 24 * time.Hour
)

// Run seals runs as they fall due, until ctx ends. It outlasts any failure,
// since the facts stay in the ledger.
func (l *Live) Run(ctx context.Context) {
	var running sync.WaitGroup
	for range sealers {
		running.Go(func() { l.keepSealing(ctx) })
	}
	running.Wait()
}

func (l *Live) keepSealing(ctx context.Context) {
	tick := min(max(l.timing.Quiet/10, 20*time.Millisecond), 250*time.Millisecond)
	retry.Backoff{First: 100 * time.Millisecond, Longest: 5 * time.Second}.Loop(ctx, tick, l.SealDue, func(err error) {
		l.Counts.SealFailures.Add(1)
		l.log.Error("cannot seal; the runs wait in the ledger", "error", err)
	})
}

// SealDue handles one batch of traces, and reports whether more are due.
func (l *Live) SealDue(ctx context.Context) (more bool, err error) {
	backlog := 0
	defer func() { l.Counts.Backlog.Store(int64(backlog)) }()
	now := l.now()
	batch, err := l.claimer.ClaimDue(ctx, now, batchTraces)
	defer batch.Release()
	if err != nil || len(batch.Traces) == 0 {
		return false, err
	}
	keys, err := l.sealer.Keyring.Keys()
	if err != nil {
		return false, err
	}
	var ready []*waitingTrace
	for _, t := range batch.Traces {
		if !l.postpone(t, now) {
			ready = append(ready, t)
		}
	}
	if ready, err = batch.Load(ready); err != nil {
		return false, err
	}
	tasks, waiting := l.tasks(ready, now)
	l.sealer.sealAll(ctx, keys, tasks)
	for i, t := range tasks {
		l.settle(waiting[i], t, now)
	}
	if err := batch.Commit(ctx, keys); err != nil {
		return false, err
	}
	l.report(batch.Traces)
	if batch.Full {
		backlog, err = Backlog(ctx, l.sealer.Ledger, l.now(), maxBacklog)
	}
	return batch.Full, err
}

// postpone puts off a trace that is still getting spans. One that never goes
// quiet is looked at once in each time-out, so that its finished runs are sealed.
func (l *Live) postpone(t *waitingTrace, now time.Time) bool {
	quietAt := t.Latest.Add(l.timing.Quiet)
	if !quietAt.After(now) || now.Sub(t.Since) >= max(l.timing.Timeout, l.timing.Quiet) && t.Since.Before(t.Latest) {
		return false
	}
	t.Again = quietAt
	return true
}

func (l *Live) tasks(loaded []*waitingTrace, now time.Time) (tasks []*task, waiting []*waitingTrace) {
	for _, t := range loaded {
		switch {
		case l.postpone(t, now): // Another replica had the reminder of a later span.
		case t.TooLarge:
			t.Refusals = []Refusal{{Trace: t.ID, At: now,
				Reason: fmt.Sprintf("the trace has over %d MiB of facts; give each run a trace of its own", maxTraceBytes>>20)}}
		default:
			idle := now.Sub(t.Latest)
			holdUnfinished := idle < l.timing.Timeout
			overdue := idle - l.timing.Quiet
			if !holdUnfinished {
				overdue = idle - max(l.timing.Quiet, l.timing.Timeout)
			}
			tasks = append(tasks, &task{
				trace: t.ID, facts: t.Facts, sealed: t.Sealed,
				holdUnfinished: holdUnfinished, holdForCatalog: overdue < l.timing.CatalogWait,
			})
			waiting = append(waiting, t)
		}
	}
	return tasks, waiting
}

// settle says what the ledger is to do with a trace that has been looked at.
func (l *Live) settle(w *waitingTrace, t *task, now time.Time) {
	w.Entries = t.entries(w.Tokens)
	w.Since = now
	for _, outcome := range t.outcomes {
		if outcome.Refusal != "" {
			w.Refusals = append(w.Refusals, Refusal{Trace: w.ID, Span: outcome.Span, Reason: outcome.Refusal, At: now})
		}
	}
	if t.unresolved {
		w.Again = now.Add(catalogRetry)
	} else if t.unfinished {
		w.Again = w.Latest.Add(l.timing.Timeout)
	}
}

func (l *Live) report(traces []*waitingTrace) {
	for _, t := range traces {
		for _, entry := range t.Entries {
			header := entry.Receipt().Header()
			l.Counts.Sealed.Add(1)
			if len(header.Amends) > 0 {
				l.Counts.Amendments.Add(1)
			}
			l.log.Debug("sealed", "receipt", entry.Receipt().ID(), "agent", header.Agent, "trace_id", header.TraceID, "gaps", header.Gaps)
		}
		for _, refusal := range t.Refusals {
			l.Counts.Refused.Add(1)
			l.log.Warn("run refused", "trace_id", hex.EncodeToString(t.ID[:]), "span_id", hex.EncodeToString(refusal.Span[:]), "reason", refusal.Reason)
		}
	}
}

// Expire forgets the facts of traces whose amendment window has ended.
func (l *Live) Expire(ctx context.Context) error {
	// Spans that make no run yet may belong to one that has not timed out.
	before := l.now().Add(-max(l.timing.AmendWindow, l.timing.Timeout))
	for more := true; more; {
		var err error
		if more, err = expireFacts(ctx, l.sealer.Ledger, before); err != nil {
			return err
		}
	}
	return expireRefusals(ctx, l.sealer.Ledger, l.now().Add(-refusalsKept))
}
