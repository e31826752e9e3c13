package ingest

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
)

var timing = Timing{Quiet: 5 * time.Second, Timeout: 10 * time.Minute, AmendWindow: 15 * time.Minute}

// A rig is live ingestion under a clock that the test moves.
type rig struct {
	*testing.T
	*Live
	clock time.Time
	home  string
	logs  strings.Builder
}

func newSealer(t testing.TB, database string) *Sealer {
	return sealerIn(t, testenv.HomeDir(t), database)
}

func sealerIn(t testing.TB, dir, database string) *Sealer {
	files := &keyring.Files{Keys: dir, Trust: filepath.Join(dir, "trust.json")}
	rt.Must(files.Create())
	return &Sealer{
		Keyring: rt.Must(files.NewKeyring()), Ledger: dbtest.Ledger(t, dir, database),
		Compiler: rt.Must(compiler.New(rt.Must(files.ReadCommitmentKey()), compiler.Settings{})),
	}
}

func eachRig(t *testing.T, test func(*rig)) {
	dbtest.Each(t, func(t *testing.T, database string) {
		r := &rig{T: t, clock: time.Now(), home: testenv.HomeDir(t)}
		s := sealerIn(t, r.home, database)
		r.Live = s.NewLive(timing, slog.New(slog.NewTextHandler(&r.logs, nil)))
		r.started = r.clock
		r.now = func() time.Time { return r.clock }
		test(r)
	})
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) send(token string, requests ...ptrace.Traces) {
	r.Helper()
	for _, request := range requests {
		r.check(r.Store(context.Background(), rt.Must(r.Reduce(tracetest.Proto(request), false, token))))
	}
}

// after lets time pass and the workers run, and expects so many receipts in all.
func (r *rig) after(d time.Duration, want int) (headers []dbom.Header, records []*ledger.Record) {
	r.Helper()
	r.clock = r.clock.Add(d)
	for more := true; more; {
		var err error
		more, err = r.SealDue(r.Context())
		r.check(err)
	}
	r.check(r.Expire(r.Context()))
	for record, err := range r.sealer.Ledger.Records(r.Context(), ledger.Filter{}) {
		r.check(err)
		parsed, err := record.Parse()
		r.check(err)
		headers, records = append(headers, parsed.Header()), append(records, record)
	}
	if len(headers) != want {
		r.Fatalf("got %d receipts, want %d", len(headers), want)
	}
	return headers, records
}

// splitRun returns a run as one span a request, with its root last.
func splitRun(r *rig) (children []ptrace.Traces, root ptrace.Traces) {
	spans := corpus.Named(r, "adk-js-parallel").Requests(r)
	return spans[:len(spans)-1], spans[len(spans)-1]
}

func TestRunWaitsForItsRootAndForQuiet(t *testing.T) {
	eachRig(t, func(r *rig) {
		children, root := splitRun(r)
		r.send("b", children[:5]...)
		r.after(time.Minute, 0)
		r.send("a", children[5:]...)
		r.after(9*time.Minute+30*time.Second, 0) // The time-out counts from the last span.
		r.send("a", root)
		r.after(4*time.Second, 0)
		headers, records := r.after(time.Second, 1)
		if len(headers[0].Gaps) > 0 || records[0].Token != "a,b" {
			r.Errorf("got gaps %v and tokens %q", headers[0].Gaps, records[0].Token)
		}
		trace := ledger.TraceID(corpus.Span(root).TraceID())
		if seen, queued, err := Progress(r.Context(), r.sealer.Ledger, trace); !seen || queued || err != nil {
			r.Errorf("after sealing: seen %v, queued %v, %v", seen, queued, err)
		}
		r.after(timing.AmendWindow, 1)
		if seen, _, _ := Progress(r.Context(), r.sealer.Ledger, trace); seen {
			r.Error("the facts outlived the amendment window")
		}
		r.send("a", children[:3]...)
		r.after(time.Hour, 1)
	})
}

func TestTimeOutThenAmendment(t *testing.T) {
	eachRig(t, func(r *rig) {
		children, root := splitRun(r)
		r.send("", children...)
		r.after(timing.Timeout-time.Second, 0)
		r.after(time.Second, 1)
		r.send("", root)
		headers, records := r.after(timing.Quiet, 2)
		if !slices.Contains(headers[0].Gaps, "missing-parent") || len(headers[1].Gaps) > 0 || !slices.Equal(headers[1].Amends, []string{records[0].ID}) {
			r.Errorf("got %+v", headers)
		}
		r.send("", append(children, root)...)
		r.after(timing.Quiet, 2)
	})
}

func TestSpansAfterTheWindowAreNotLost(t *testing.T) {
	eachRig(t, func(r *rig) {
		children, root := splitRun(r)
		last := slices.IndexFunc(children, func(s ptrace.Traces) bool { return strings.HasSuffix(corpus.Span(s).Name(), "lookup_dataset") })
		r.send("", root)
		r.send("", slices.Concat(children[:last], children[last+1:])...)
		r.after(timing.AmendWindow+time.Second, 1)
		r.send("", children[last])
		if headers, _ := r.after(timing.Timeout, 3); !slices.Contains(headers[1].Gaps, "missing-parent") || headers[1].Amends != nil {
			r.Errorf("a fragment must not replace the run: %+v", headers[1])
		} else if !slices.Contains(headers[2].Gaps, "late-spans") || headers[2].Size != headers[0].Size {
			r.Errorf("the run must say that it lacks spans: %+v", headers[2])
		}
	})
}

func TestBusyTraceStillSealsItsFinishedRuns(t *testing.T) {
	eachRig(t, func(r *rig) {
		children, root := splitRun(r)
		r.timing.Timeout = time.Minute
		r.send("", append(children, root)...)
		for range 14 {
			r.after(4*time.Second, 0)
			r.send("", root)
		}
		r.after(4*time.Second, 1)
	})
}

func TestBadTracesBlockNoOther(t *testing.T) {
	eachRig(t, func(r *rig) {
		children, root := splitRun(r)
		twin := corpus.Split(children[2])[0]
		corpus.Span(twin).SetName("another")
		r.send("", append(children, root, twin)...)
		r.check(addFacts(r.Context(), r.sealer.Ledger, []arrival{{Trace: ledger.TraceID{1}, Facts: []byte{1, 2, 3}, AI: true}}, r.clock, 0))
		r.send("", corpus.Named(r, "vercel-ai5-basic").Requests(r)...)
		r.after(timing.Quiet, 1)
		refusals, err := Refusals(r.Context(), r.sealer.Ledger, nil, 10)
		r.check(err)
		if len(refusals) != 1 {
			r.Errorf("got %+v", refusals)
		}
		if backlog, _ := Backlog(r.Context(), r.sealer.Ledger, r.clock.Add(time.Hour), 10); backlog != 1 {
			r.Errorf("%d traces are queued, and only the unreadable one should be", backlog)
		}
		r.wantNotice(1, Waiting, "damaged")
	})
}
