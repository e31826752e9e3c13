package ingest

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

// Timing says how long runs wait.
type Timing struct {
	Quiet       time.Duration `yaml:"quiet_period" flag:"quiet-period" help:"how long a trace must have had no span before its ended runs are sealed"`
	Timeout     time.Duration `yaml:"run_timeout" flag:"run-timeout" help:"how long after its last span a run that has not ended is sealed, with a gap"`
	AmendWindow time.Duration `yaml:"amend_window" flag:"amend-window" help:"how long after a trace's last span a late one still makes an amendment"`
	// CatalogWait is how long an outage of the catalog may delay a run.
	CatalogWait time.Duration `yaml:"-"`
}

// Live takes spans as they are sent. They wait in the ledger as facts, so any
// process that shares it can take any span and seal any run.
type Live struct {
	// Counts are totals for this process.
	Counts struct {
		Spans, RejectedSpans, Sealed, Amendments, Refused, Skipped, SealFailures atomic.Int64
		// Examined counts a span each time that it is decoded for sealing.
		Examined atomic.Int64
		// Backlog is how many arrivals were overdue at the last look.
		Backlog atomic.Int64
	}

	sealer       *Sealer
	claimer      *claimer
	timing       Timing
	log          *slog.Logger
	now          func() time.Time
	started      time.Time
	maxKeptSpans int
	// skipReasons has those that have been logged.
	skipReasons sync.Map

	mu sync.Mutex
	// next gathers the requests that arrive while writing is held.
	next    *groupCommit
	writing sync.Mutex
}

// NewLive returns a receiver. Nothing is sealed unless some process calls Run.
func (s *Sealer) NewLive(timing Timing, log *slog.Logger) *Live {
	return &Live{sealer: s, claimer: newClaimer(s.Ledger), timing: timing, log: log, now: time.Now, started: time.Now(), maxKeptSpans: maxKeptSpans}
}

// ErrBusy means that sealing has fallen behind, and senders should slow down.
var ErrBusy = errors.New("runs are arriving faster than they can be sealed; send them again shortly")

// maxBacklog is some seconds of sealing.
const maxBacklog = 8192

// Busy reports whether senders should be told [ErrBusy].
func (l *Live) Busy() bool { return l.Counts.Backlog.Load() >= maxBacklog }

// Reduced is the facts of a request, which need none of its memory.
type Reduced struct {
	Spans, Bytes int
	// Rejected counts the spans that were left out, and Cause tells their sender why.
	Rejected int
	Cause    string

	arrivals []arrival
}

// ReduceStep is how much of a request is reduced at once. Facts take several times
// the memory of small spans until they are encoded.
const ReduceStep = 4 << 20

// Reduce turns the body of an OTLP request into facts, so that a receiver can free
// it before [Live.Store] waits for the disk. A bad span is left out, and its run
// gets a gap. The errors are those of package tracefile.
func (l *Live) Reduce(body []byte, isJSON bool, token string) (Reduced, error) {
	request, err := tracefile.ReadRequest(body, isJSON)
	if err != nil {
		return Reduced{}, err
	}
	r := Reduced{Rejected: request.Refused, arrivals: unreadable(request.Damaged)}
	r.Cause = cmp.Or(request.Cause, "spans that lack a trace id or a span id were left out")
	for part := range tracefile.Split(request.Proto, ReduceStep) {
		facts, rejected, err := l.sealer.Compiler.ReduceProto(part)
		if err != nil {
			return Reduced{}, err
		}
		arrivals, spans := arrivalsOf(facts)
		compiler.ReleaseFacts(facts)
		r.arrivals = append(r.arrivals, arrivals...)
		r.Spans, r.Rejected = r.Spans+spans, r.Rejected+rejected
	}
	return r.sentWith(token), nil
}

// sentWith notes the sender of the facts, and their size.
func (r Reduced) sentWith(token string) Reduced {
	for i := range r.arrivals {
		r.arrivals[i].Token = token
		r.Bytes += len(r.arrivals[i].Facts)
	}
	return r
}

// Store returns nil once the facts are durable. After an error, the same request
// can be sent again.
func (l *Live) Store(ctx context.Context, r Reduced) (err error) {
	if len(r.arrivals) > 0 {
		commit := l.join(r.arrivals)
		select {
		case <-commit.done:
			err = commit.err
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return err
	}
	l.Counts.Spans.Add(int64(r.Spans))
	l.Counts.RejectedSpans.Add(int64(r.Rejected))
	return nil
}

// A groupCommit lets many requests share one wait for the disk.
type groupCommit struct {
	arrivals []arrival
	done     chan struct{}
	err      error
}

func (l *Live) join(arrivals []arrival) *groupCommit {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next == nil {
		l.next = &groupCommit{done: make(chan struct{})}
		go l.write()
	}
	l.next.arrivals = append(l.next.arrivals, arrivals...)
	return l.next
}

func (l *Live) write() {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	commit := l.next
	l.next = nil
	l.mu.Unlock()
	// No one request's deadline may end the write for the others.
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	commit.err = addFacts(ctx, l.sealer.Ledger, commit.arrivals, l.now(), l.timing.Quiet)
	close(commit.done)
}

// MarkUnreadable gives the runs of traces the gap that says that spans were lost.
func (l *Live) MarkUnreadable(ctx context.Context, traces []pcommon.TraceID) error {
	return l.Store(ctx, Reduced{arrivals: unreadable(traces)})
}

func unreadable(traces []pcommon.TraceID) (arrivals []arrival) {
	for _, trace := range traces {
		mark := compiler.Unreadable(trace)
		stored, _ := mark.AppendBinary(nil) // It never fails.
		arrivals = append(arrivals, arrival{Trace: trace, Facts: stored, Spans: 1})
	}
	return arrivals
}
