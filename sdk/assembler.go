package sdk

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A root is the topmost span of a trace that has ended.
type root uint8

const (
	noRoot root = iota
	// A localRoot has a remote parent. That can still be a span of this process,
	// as when an agent calls its own MCP server, so it does not end the trace.
	localRoot
	traceRoot
)

// A heldTrace is a trace whose facts are in memory.
type heldTrace struct {
	id    pcommon.TraceID
	facts []compiler.Fact
	root  root
	// changed is when the last span came, or when the trace was settled.
	changed time.Time
	// tried is when its runs were last looked at, or zero if spans have come since.
	tried time.Time
	// failed is set if that look ended in a failure that may pass.
	failed bool
	// unfinished is set if it was settled while more spans were to come.
	unfinished bool
	sealed     standing
}

// An assembler holds facts until their runs can be sealed. It is not safe for
// concurrent use.
type assembler struct {
	ExporterOptions
	compiler *compiler.Compiler
	keys     Keys
	sink     Sink

	// pending traces have spans that no receipt accounts for yet. settled ones are
	// kept for amendments. Both are in order of change.
	pending, settled *simplelru.LRU[pcommon.TraceID, *heldTrace]
	// cut are traces that were forgotten while unfinished. The rest of such a run
	// could look whole, and must not be signed so.
	cut   *simplelru.LRU[pcommon.TraceID, *heldTrace]
	spans int
}

func newAssembler(c *compiler.Compiler, keys Keys, sink Sink, options ExporterOptions) *assembler {
	queue := func(size int) *simplelru.LRU[pcommon.TraceID, *heldTrace] {
		lru, _ := simplelru.NewLRU[pcommon.TraceID, *heldTrace](size, nil) // The size is positive.
		return lru
	}
	return &assembler{
		ExporterOptions: options, compiler: c, keys: keys, sink: sink,
		pending: queue(math.MaxInt), settled: queue(math.MaxInt), cut: queue(max(options.MaxSpans, 100_000)),
	}
}

func (a *assembler) add(ctx context.Context, now time.Time, facts []compiler.Fact, roots map[pcommon.TraceID]root) error {
	var ended []*heldTrace
	for i := range facts {
		t := a.touch(facts[i].TraceID())
		t.facts = append(t.facts, facts[i])
		t.changed = now
		t.tried = time.Time{}
		a.spans++
		if found := roots[t.id]; found > t.root {
			t.root = found
			if found == traceRoot {
				ended = append(ended, t)
			}
		}
	}
	var errs []error
	for _, t := range ended {
		errs = append(errs, a.seal(ctx, now, t, false))
	}
	for a.spans > a.MaxSpans {
		if _, t, ok := a.settled.RemoveOldest(); ok {
			a.forget(t)
		} else if _, t, ok := a.pending.GetOldest(); ok {
			errs = append(errs, a.giveUp(ctx, now, t))
		}
	}
	return errors.Join(errs...)
}

// touch returns a trace, as the newest of those pending.
func (a *assembler) touch(id pcommon.TraceID) *heldTrace {
	t, ok := a.pending.Get(id)
	if ok {
		return t
	}
	if t, ok = a.settled.Peek(id); ok {
		a.settled.Remove(id)
	} else {
		t = &heldTrace{id: id}
		if a.cut.Remove(id) {
			t.facts = []compiler.Fact{compiler.Unreadable(id)}
			a.spans++
		}
	}
	a.pending.Add(id, t)
	return t
}

func (a *assembler) forget(t *heldTrace) {
	a.spans -= len(t.facts)
	if t.unfinished {
		a.cut.Add(t.id, nil)
	}
}

// sweep seals the runs whose time has come, and forgets old traces.
func (a *assembler) sweep(ctx context.Context, now time.Time) error {
	var errs []error
	for _, t := range a.pending.Values() {
		idle := now.Sub(t.changed)
		due := t.tried.IsZero() || t.failed && now.Sub(t.tried) >= a.QuietPeriod
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case idle >= a.RunTimeout && (due || !t.failed):
			errs = append(errs, a.seal(ctx, now, t, true))
		case idle >= a.QuietPeriod && t.root != noRoot && due:
			errs = append(errs, a.seal(ctx, now, t, false))
		}
	}
	for {
		_, t, ok := a.settled.GetOldest()
		if !ok || now.Sub(t.changed) < a.RunTimeout {
			return errors.Join(errs...)
		}
		a.settled.RemoveOldest()
		a.forget(t)
	}
}

func (a *assembler) drain(ctx context.Context) error {
	var errs []error
	for _, t := range a.pending.Values() {
		if ctx.Err() != nil {
			errs = append(errs, fmt.Errorf("counterfoil: %d traces are left unsealed: %w", a.pending.Len(), ctx.Err()))
			break
		}
		errs = append(errs, a.giveUp(ctx, time.Now(), t))
	}
	return errors.Join(errs...)
}

// giveUp makes the last attempt to seal a trace's runs.
func (a *assembler) giveUp(ctx context.Context, now time.Time, t *heldTrace) error {
	err := a.seal(ctx, now, t, true)
	if t.failed {
		t.unfinished = true
		a.settle(now, t)
		return fmt.Errorf("%w (it will not be tried again)", err)
	}
	return err
}

// seal seals the runs of a trace that are finished, or all of them if forced.
func (a *assembler) seal(ctx context.Context, now time.Time, t *heldTrace, force bool) error {
	var errs []error
	t.tried, t.failed, t.unfinished = now, false, t.root == noRoot
	for _, run := range compiler.Group(t.facts) {
		t.unfinished = t.unfinished || run.Waiting()
		if run.Waiting() && !force {
			continue
		}
		if err := a.sealRun(ctx, t, run); err != nil {
			_, final := errors.AsType[*compiler.ContradictionError](err)
			t.failed = t.failed || !final
			errs = append(errs, fmt.Errorf("counterfoil: a run of trace %s has no receipt: %w", t.id, err))
		}
	}
	if !t.failed && (force || !t.unfinished) {
		a.settle(now, t)
	}
	return errors.Join(errs...)
}

func (a *assembler) settle(now time.Time, t *heldTrace) {
	t.changed = now
	a.pending.Remove(t.id)
	a.settled.Add(t.id, t)
}

func (a *assembler) sealRun(ctx context.Context, t *heldTrace, run *compiler.Run) error {
	known, amends, err := t.sealed.follow(run)
	if err != nil || known {
		return err
	}
	doc, err := a.compiler.Compile(run, a.Catalog)
	if err != nil {
		return err
	}
	for _, i := range amends {
		doc.Header.Amends = append(doc.Header.Amends, t.sealed.receipts[i].id)
	}
	sealed, err := receipt.Seal(doc, a.keys.Issuer, a.keys.Cosigners...)
	if err != nil {
		return err
	}
	if err := a.sink(ctx, sealed); err != nil {
		return err
	}
	t.sealed.add(sealed.ID(), run, amends)
	return nil
}
