package ingest

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
)

const (
	batchTraces = 512
	// With two sealers, one computes while the other commits or has a slow trace.
	sealers = 2
	// catalogRetry is how soon a run that waits for the catalog is tried again.
	catalogRetry = 2 * time.Second

	// After crashesAlone a trace is sealed on its own, so that no other is blamed for it.
	crashesAlone, crashesSetAside = 2, 4
	setAsideFor                   = 24 * time.Hour
	setAsideReason                = "the process died each time that it sealed this trace; give it more memory, or report the fault"

	// A trace rests for a quiet period for each pacedSpans that it has. A look costs as
	// much as the trace is long, so a long session would otherwise take quadratic time.
	pacedSpans = 500
	// After freeAmendments in a row, further ones are gathered. Each restates the whole
	// run, so a trickle of late spans would otherwise take quadratic space.
	freeAmendments = 3
)

// sealRetry paces a trace whose runs could not be signed or admitted.
var sealRetry = retry.Backoff{First: time.Second, Longest: 5 * time.Minute}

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
	ready, err := l.choose(batch, now)
	if err != nil {
		return false, err
	}
	suspects := slices.DeleteFunc(slices.Clone(ready), func(t *waitingTrace) bool {
		// A trace that killed a process is still there when the next one starts.
		return !t.needsIsolation() && !t.Since.Before(l.started)
	})
	if err := countAttempt(ctx, l.sealer.Ledger, suspects, now); err != nil {
		return false, err
	}
	if err := l.seal(ctx, batch, ready, now); err != nil {
		batch.Release()
		return false, errors.Join(err, forgiveAttempt(ctx, l.sealer.Ledger, suspects))
	}
	l.report(batch.Traces)
	if batch.Full {
		backlog, err = Backlog(ctx, l.sealer.Ledger, l.now(), maxBacklog)
	}
	return batch.Full, err
}

// choose returns the traces of a batch that are to be sealed now. It settles those
// that need no decoding.
func (l *Live) choose(batch *claim, now time.Time) ([]*waitingTrace, error) {
	if err := readStates(batch.session, batch.Traces); err != nil {
		return nil, err
	}
	ready := slices.DeleteFunc(slices.Clone(batch.Traces), func(t *waitingTrace) bool { return l.postpone(t, now) })
	if err := batch.Measure(ready); err != nil {
		return nil, err
	}
	ready = slices.DeleteFunc(ready, func(t *waitingTrace) bool {
		switch {
		case l.postpone(t, now): // Another replica had the reminder of a later span.
		case t.State.crashes >= crashesSetAside:
			t.Again = now.Add(setAsideFor)
			t.State.status, t.State.reason = SetAside, setAsideReason
			t.State.notBefore, t.State.crashes = t.Again.UnixMicro(), crashesSetAside-1
		case !t.AI && len(t.Sealed) == 0 && !t.Size.exceeds(maxTrace):
			t.State.notBefore, t.State.crashes = l.restsUntil(t, now), 0
		default:
			return false
		}
		return true
	})
	return batch.Fit(ready), nil
}

// postpone puts off a trace that is resting or still getting spans. One that never
// goes quiet is looked at once in each time-out, so that its finished runs are sealed.
func (l *Live) postpone(t *waitingTrace, now time.Time) bool {
	if t.State.notBefore > now.UnixMicro() {
		t.Again = time.UnixMicro(t.State.notBefore)
		return true
	}
	quietAt := t.Latest.Add(l.timing.Quiet)
	if !quietAt.After(now) || now.Sub(t.Since) >= max(l.timing.Timeout, l.timing.Quiet) && t.Since.Before(t.Latest) {
		return false
	}
	t.Again = quietAt
	return true
}

func (l *Live) restsUntil(t *waitingTrace, now time.Time) int64 {
	if t.Size.spans < pacedSpans {
		return 0
	}
	return now.Add(l.timing.Quiet * time.Duration(t.Size.spans/pacedSpans)).UnixMicro()
}

func (l *Live) seal(ctx context.Context, batch *claim, ready []*waitingTrace, now time.Time) error {
	keys, err := l.sealer.Keyring.Keys()
	if err != nil {
		return err
	}
	if err := batch.Load(ready); err != nil {
		return err
	}
	lost, err := readForgottenPeriod(batch.session)
	if err != nil {
		return err
	}
	tasks := make([]*task, len(ready))
	for i, t := range ready {
		tasks[i] = l.newTask(t, lost, now)
	}
	if err := l.sealer.sealAll(ctx, keys, tasks); err != nil {
		return err
	}
	for i, t := range tasks {
		l.Counts.Examined.Add(int64(t.decoded))
		l.settle(ready[i], t, now)
	}
	return batch.Commit(ctx, keys, now)
}

// gatherFor is how long a trace must be idle before its gathered amendment is made.
func (l *Live) gatherFor(t *waitingTrace) time.Duration {
	if t.State.amendments < freeAmendments {
		return 0
	}
	return retry.Backoff{First: 4 * l.timing.Quiet, Longest: l.timing.window()}.Delay(t.State.amendments-freeAmendments+1, nil)
}

func (l *Live) newTask(w *waitingTrace, lost period, now time.Time) *task {
	t := &task{trace: w.ID, facts: w.Facts, ai: w.AI, sealed: w.Sealed, received: w.Latest, live: true}
	t.incomplete = func(h *dbom.Header) bool {
		return w.Part != nil || w.State.forgotten || lost.mayHaveLost(h, w.Oldest, l.timing.window())
	}
	if w.Part != nil {
		return t // Its facts are about to be deleted, so nothing can wait.
	}
	idle := now.Sub(w.Latest)
	t.holdUnfinished = idle < l.timing.Timeout
	overdue := idle - l.timing.Quiet
	if !t.holdUnfinished {
		overdue = idle - max(l.timing.Quiet, l.timing.Timeout)
	}
	t.holdForCatalog = overdue < l.timing.CatalogWait
	t.gatherAmendments = idle < l.gatherFor(w)
	return t
}

// settle says what the ledger is to do with a trace that has been looked at.
func (l *Live) settle(w *waitingTrace, t *task, now time.Time) {
	w.Entries = t.entries(w.Tokens)
	w.Labels = t.labels()
	w.Since = now
	state := traceState{amendments: amendmentsAfter(w), forgotten: w.State.forgotten}
	var failure string
	for _, outcome := range t.outcomes {
		if outcome.contradicts {
			w.Refusals = append(w.Refusals, Refusal{Trace: w.ID, Span: outcome.Span, Reason: outcome.Refusal, At: now})
		} else if outcome.Refusal != "" {
			failure = outcome.Refusal
		}
	}
	again := func(needed bool, at time.Time) {
		if needed && (w.Again.IsZero() || at.Before(w.Again)) {
			w.Again = at
		}
	}
	again(t.unresolved, now.Add(catalogRetry))
	again(t.unfinished, w.Latest.Add(l.timing.Timeout))
	again(t.gathering, w.Latest.Add(l.gatherFor(w)))
	switch {
	case failure != "":
		state.status, state.reason, state.failures = Waiting, failure, w.State.failures+1
		again(true, now.Add(sealRetry.Delay(state.failures, nil)))
		w.Part = nil
	case w.Part != nil:
		state.forgotten = true
		again(true, now)
	case t.skipped != "":
		state.status, state.reason = Skipped, t.skipped
	}
	if w.Part == nil {
		state.notBefore = l.restsUntil(w, now)
	}
	w.State, w.looked = state, true
}

// amendmentsAfter counts the looks that have only restated runs, since the last
// that found a new one.
func amendmentsAfter(w *waitingTrace) int {
	for _, entry := range w.Entries {
		if len(entry.Receipt().Header().Amends) == 0 {
			return 0
		}
	}
	return w.State.amendments + min(len(w.Entries), 1)
}

func (l *Live) report(traces []*waitingTrace) {
	var waiting []*waitingTrace
	for _, t := range traces {
		if t.reminders == nil {
			continue
		}
		l.reportRuns(t)
		switch {
		case t.looked && t.State.status == Waiting:
			waiting = append(waiting, t)
		case t.State.status == SetAside && t.State != t.stored:
			l.log.Error("trace set aside for a day", "trace_id", t.hexID(), "reason", t.State.reason)
		case t.State.status == Skipped && t.stored.status != Skipped:
			l.Counts.Skipped.Add(1)
			if _, told := l.skipReasons.LoadOrStore(t.State.reason, true); !told {
				l.log.Warn("trace skipped; others like it are only counted", "trace_id", t.hexID(), "reason", t.State.reason)
			}
		}
		if t.Part != nil && !t.stored.forgotten {
			l.log.Warn("trace is over the size limit; it is sealed in parts, and its runs get a gap", "trace_id", t.hexID(), "spans", t.Size.spans)
		}
	}
	if len(waiting) > 0 {
		l.Counts.SealFailures.Add(int64(len(waiting)))
		l.log.Error("cannot seal; the runs wait in the ledger", "traces", len(waiting), "trace_id", waiting[0].hexID(), "error", waiting[0].State.reason)
	}
}

func (l *Live) reportRuns(t *waitingTrace) {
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
		l.log.Warn("run refused", "trace_id", t.hexID(), "span_id", hex.EncodeToString(refusal.Span[:]), "reason", refusal.Reason)
	}
}

func (t *waitingTrace) hexID() string { return hex.EncodeToString(t.ID[:]) }
