// Package ingest turns spans into receipts in the ledger: live, as requests
// arrive ([Live]), or from files ([Files]). Both seal runs the same way, so both
// give the same receipts.
package ingest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/label"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/trace/fingerprint"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A Sealer has what it takes to make receipts.
type Sealer struct {
	Compiler *compiler.Compiler
	Keyring  *keyring.Keyring
	// Catalog and Ledger may be nil, though Live needs a ledger.
	Catalog *Catalog
	Ledger  *ledger.Ledger
	// Restate amends the receipts that earlier rules made, though no span is new.
	Restate bool
}

// maxArrival keeps a row small, and with it the statement that inserts many.
var maxArrival = size{1024, 64 << 10}

// arrivalsOf gathers facts by their traces, and counts the spans.
func arrivalsOf(facts []compiler.Fact) (arrivals []arrival, spans int) {
	index := map[ledger.TraceID]int{}
	// The spans of a trace tend to come together, so its bytes seldom have to grow.
	var stretch []byte
	for i := range facts {
		fact := &facts[i]
		at, ok := index[fact.TraceID()]
		if !ok || arrivals[at].isFull() && len(stretch) == 0 {
			at, index[fact.TraceID()] = len(arrivals), len(arrivals)
			arrivals = append(arrivals, arrival{Trace: fact.TraceID()})
		}
		stretch, _ = fact.AppendBinary(stretch)
		arrivals[at].Spans++
		arrivals[at].addConversations(fact)
		arrivals[at].AI = arrivals[at].AI || fact.HasAIAttributes()
		if i+1 == len(facts) || facts[i+1].TraceID() != fact.TraceID() || (size{arrivals[at].Spans, len(stretch)}).exceeds(maxArrival) {
			arrivals[at].Facts = append(arrivals[at].Facts, stretch...)
			stretch = stretch[:0]
		}
		arrivals[at].Refs = fact.AppendKeys(arrivals[at].Refs)
		if fact.IsSpan() && !fact.IsEvent() {
			spans++
		}
	}
	return arrivals, spans
}

func (a *arrival) isFull() bool { return size{a.Spans, len(a.Facts)}.exceeds(maxArrival) }

// An Outcome is what became of one run.
type Outcome struct {
	Trace ledger.TraceID
	Span  [8]byte
	// Receipt is set unless the run was refused, or was Known and is not loaded.
	Receipt *receipt.Receipt
	// Known is the id of the receipt that the ledger already had for the run.
	Known   string
	Refusal string
	Gaps    []string

	entry *ledger.Entry
	label *label.Sealed
	// contradicts is set if the refusal is final. Any other may pass.
	contradicts bool
}

// A task is one trace to be sealed.
type task struct {
	trace  ledger.TraceID
	facts  [][]byte
	sealed []ledger.SealedRun
	// ai is set unless it is known that no span has AI attributes.
	ai bool
	// received is when the last span came.
	received time.Time
	// live is set if the facts of sealed runs may have been forgotten, and
	// incomplete then says whether a new run may have lost some.
	live       bool
	incomplete func(*dbom.Header) bool
	strict     bool
	// holdUnfinished leaves out the runs that more spans are expected for, and
	// holdForCatalog those whose tables could not be looked up.
	holdUnfinished, holdForCatalog bool
	// gatherAmendments is set while late spans keep coming. An amendment then has a
	// gap, and stands until the run has doubled or the spans have stopped.
	gatherAmendments bool

	outcomes []Outcome
	// These say what was held back, and why.
	unfinished, unresolved, gathering bool
	// skipped says why a trace with AI attributes has no run.
	skipped string
	decoded int
	// outage is the failure of a key service, which is no run's fault.
	outage error
}

// sealAll works through tasks on every core. It gives up at an outage of a key service.
func (s *Sealer) sealAll(ctx context.Context, keys *keyring.Keys, tasks []*task) error {
	var next atomic.Int64
	var workers errgroup.Group
	for range min(keys.Concurrency(), len(tasks)) {
		workers.Go(func() error {
			for i := next.Add(1) - 1; i < int64(len(tasks)); i = next.Add(1) - 1 {
				s.sealTrace(ctx, keys, tasks[i])
				if tasks[i].outage != nil {
					return tasks[i].outage
				}
				// Yield, so that a goroutine which holds the ledger's write lock gets a core.
				runtime.Gosched()
			}
			return nil
		})
	}
	return workers.Wait()
}

func (s *Sealer) sealTrace(ctx context.Context, keys *keyring.Keys, t *task) {
	if !t.ai && len(t.sealed) == 0 {
		return
	}
	refuseAll := func(reason string) { t.outcomes = []Outcome{{Trace: t.trace, Refusal: reason}} }
	defer func() {
		// A trace that trips over a bug would otherwise stop every sealer, for good.
		if cause := recover(); cause != nil {
			refuseAll(fmt.Sprintf("Counterfoil failed on this trace (%v); please report it", cause))
		}
	}()
	facts := make([]compiler.Fact, 0, 16)
	for _, data := range t.facts {
		var err error
		if facts, err = compiler.DecodeFacts(facts, data); err != nil {
			refuseAll(err.Error())
			return
		}
	}
	defer compiler.ReleaseFacts(facts)
	earlier := newEarlierRuns(t.sealed)
	if s.Restate {
		var err error
		if earlier.outdated, err = s.outdated(ctx, t.sealed); err != nil {
			refuseAll(err.Error())
			return
		}
	}
	t.decoded = len(facts)
	runs := compiler.Group(facts)
	if len(runs) == 0 && len(t.sealed) == 0 {
		t.skip(facts)
	}
	for _, run := range runs {
		outcome := Outcome{Trace: t.trace, Span: run.SpanID()}
		err := s.sealRun(ctx, keys, t, run, earlier, &outcome)
		var contradiction *compiler.ContradictionError
		switch {
		case errors.Is(err, errHeld):
			continue
		case errors.Is(err, keyring.ErrUnavailable):
			t.outage = err
			return
		case errors.As(err, &contradiction):
			outcome.Refusal, outcome.contradicts = contradiction.Reason, true
		case err != nil:
			outcome.Refusal = err.Error()
		}
		t.outcomes = append(t.outcomes, outcome)
	}
	if !t.live || len(t.sealed) == 0 {
		return
	}
	if err := s.markIncomplete(ctx, keys, t, outline{}.add(facts), earlier); err != nil {
		t.outcomes = append(t.outcomes, Outcome{Trace: t.trace, Refusal: err.Error()})
	}
}

// skip notes why a trace has no run, unless its calls may be still to come.
func (t *task) skip(facts []compiler.Fact) {
	reason := whySkipped(facts)
	if reason == "" {
		return
	}
	if missing, _ := (outline{}).add(facts).missingParents(); missing && t.holdUnfinished {
		t.unfinished = true
		return
	}
	t.skipped = reason
}

var errHeld = errors.New("held back")

func (s *Sealer) sealRun(ctx context.Context, keys *keyring.Keys, t *task, run *compiler.Run, earlier *earlierRuns, outcome *Outcome) error {
	known, amends, err := earlier.follow(run)
	outcome.Known = known
	if known != "" || err != nil {
		return err
	}
	if t.holdUnfinished && run.Waiting() {
		t.unfinished = true
		return errHeld
	}
	provisional := t.gatherAmendments && len(amends) > 0
	if provisional {
		t.gathering = true
		if earlier.standsFor(run, amends) {
			return errHeld
		}
	}
	unresolved := false
	doc, err := s.Compiler.Compile(run, s.Catalog.lookUp(ctx, &unresolved))
	switch {
	case err != nil:
		return err
	case unresolved && t.holdForCatalog:
		t.unresolved = true
		return errHeld
	}
	defer compiler.ReleaseDocument(doc)
	if provisional || t.live && t.incomplete(&doc.Header) {
		doc.Header.Gaps = withGap(doc.Header.Gaps, gapLateSpans)
	}
	if inFarFuture(doc, t.received) {
		doc.Header.Gaps = withGap(doc.Header.Gaps, gapInvalidTimes)
	}
	if err := outcome.checkGaps(doc.Header.Gaps, t.strict); err != nil {
		return err
	}
	doc.Header.Amends = amends
	if s.Ledger == nil {
		outcome.Receipt, err = keys.Sign(doc)
		return err
	}
	// A batch that has begun is finished, so that no run is refused for an interruption.
	outcome.entry, err = keys.Seal(context.WithoutCancel(ctx), doc)
	if err != nil {
		return err
	}
	outcome.entry.Fingerprint = run.Fingerprint()
	if provisional {
		outcome.entry.Fingerprint = fingerprint.Provisional(run.Fingerprint())
	}
	outcome.Receipt = outcome.entry.Receipt()
	if text := s.Compiler.Label(run); text != "" {
		outcome.label = new(label.Seal(keys.Commitment, &doc.Header, text))
	}
	return nil
}

// checkGaps notes a run's gaps, and refuses it for them in strict mode.
func (o *Outcome) checkGaps(gaps []string, strict bool) error {
	o.Gaps = gaps
	if strict && len(gaps) > 0 {
		return errors.New("--strict allows no gap, and it has " + strings.Join(gaps, ", "))
	}
	return nil
}

func (t *task) entries(tokens []string) []*ledger.Entry {
	var entries []*ledger.Entry
	slices.Sort(tokens)
	for _, outcome := range t.outcomes {
		if outcome.entry != nil {
			outcome.entry.Token = strings.Join(tokens, ",")
			entries = append(entries, outcome.entry)
		}
	}
	return entries
}

// labels returns those of the task's new receipts, to be stored with them.
func (t *task) labels() (labels []label.Sealed) {
	for _, outcome := range t.outcomes {
		if outcome.label != nil {
			labels = append(labels, *outcome.label)
		}
	}
	return labels
}
