package ingest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
)

func (r *rig) wantNotice(trace byte, status, saying string) {
	r.Helper()
	got := rt.Must(NoticeOf(r.Context(), r.sealer.Ledger, ledger.TraceID{trace}))
	if got == nil {
		got = new(Notice)
	}
	if got.Status != status || !strings.Contains(got.Reason, saying) {
		r.Errorf("trace %d is %q (%s), want %q (%s)", trace, got.Status, got.Reason, status, saying)
	}
}

func (r *rig) usePolicy(policy []byte) {
	files := &keyring.Files{Keys: r.home, Trust: filepath.Join(r.home, "trust.json")}
	r.check(os.WriteFile(files.Trust, policy, 0o600))
	r.sealer.Keyring = rt.Must(files.NewKeyring())
}

func TestARunOutsideTheKeysWindowWaits(t *testing.T) {
	eachRig(t, func(r *rig) {
		policy := rt.Must(os.ReadFile(filepath.Join(r.home, "trust.json")))
		since := fmt.Sprintf(`"not_before": %q, "roles"`, r.clock.Add(-time.Hour).UTC().Format(time.RFC3339))
		r.usePolicy(bytes.ReplaceAll(policy, []byte(`"roles"`), []byte(since)))
		r.clock = r.clock.Add(-day)
		old := []ptrace.Traces{r.span(1, 2, 1, time.Second, model), r.span(1, 1, 0, time.Minute, agent)}
		r.clock = r.clock.Add(day)
		r.send("", old...)
		r.run(2, 1)
		r.after(timing.Quiet, 1)
		for range 60 {
			r.pass(time.Second)
		}
		if tries := r.Counts.SealFailures.Load(); tries != 6 || !strings.Contains(r.logs.String(), "the runs wait") {
			r.Errorf("%d attempts in a minute, and the log:\n%s", tries, &r.logs)
		}
		r.after(60*day, 1)
		r.wantNotice(1, Waiting, "")
		if rt.Must(r.Count(r.Context(), Waiting)) != 1 || rt.Must(r.Overdue(r.Context())) {
			r.Error("the trace should count as waiting, and not as overdue")
		}
		r.usePolicy(policy)
		r.clock = r.clock.Add(sealRetry.Longest + 2*time.Minute)
		if !rt.Must(r.Overdue(r.Context())) {
			r.Error("with no sealer at work, it should be overdue")
		}
		r.after(0, 2)
		r.wantStanding(1, 0)
		r.wantNotice(1, "", "")
	})
}

// die does what a process does up to its death in the middle of a batch, and
// returns the traces of that batch.
func (r *rig) die() (traces []byte) {
	batch := rt.Must(r.claimer.ClaimDue(r.Context(), r.clock, batchTraces))
	defer batch.Release()
	ready := rt.Must(r.choose(batch, r.clock))
	r.check(countAttempt(r.Context(), r.sealer.Ledger, ready, r.clock))
	for _, t := range ready {
		traces = append(traces, t.ID[0])
	}
	return traces
}

func TestATraceThatKillsSealersIsSetAside(t *testing.T) {
	eachRig(t, func(r *rig) {
		r.run(1, 1)
		r.clock = r.clock.Add(time.Second)
		r.run(2, 1)
		r.clock = r.clock.Add(timing.Quiet)
		for _, want := range [][]byte{{1, 2}, {1, 2}, {1}, {1}} {
			if got := r.die(); !slices.Equal(got, want) {
				r.Fatalf("died on the traces %v, want %v", got, want)
			}
		}
		r.after(0, 1)
		r.wantNotice(1, SetAside, "died")
		r.wantNotice(2, "", "")
		r.send("", r.span(1, 3, 1, time.Second, query("orders")))
		r.after(time.Hour, 1)
		r.after(setAsideFor, 2)
		r.wantStanding(1, 1)
		r.wantNotice(1, "", "")
		if n := strings.Count(r.logs.String(), "set aside"); n != 1 {
			r.Errorf("it was logged %d times", n)
		}
	})
}

func TestAnErrorIsNotTakenForACrash(t *testing.T) {
	eachRig(t, func(r *rig) {
		r.run(1, 1)
		r.clock = r.clock.Add(timing.Quiet)
		r.started = r.clock
		s := r.sealer.Ledger
		rename := func(from, to string) {
			r.check(s.Write(r.Context(), func(tx db.Session) error { return tx.Exec(`ALTER TABLE ` + from + ` RENAME TO ` + to) }))
		}
		rename("forgotten_period", "hidden_too")
		for range 2 * crashesSetAside {
			if _, err := r.SealDue(r.Context()); err == nil {
				r.Fatal("sealing did not fail")
			}
		}
		rename("hidden_too", "forgotten_period")
		r.after(0, 1)
	})
}

// queries returns one request with so many queries under the span 1.
func (r *rig) queries(trace byte, n int) ptrace.Traces {
	spans := make([]ptrace.Traces, n)
	for i := range spans {
		spans[i] = r.span(trace, uint64(10+i), 1, time.Second, query("orders"))
	}
	return tracetest.Merge(spans...)
}

func TestATraceOverTheLimitIsSealedInParts(t *testing.T) {
	defer func(trace, part, large, arrival size) {
		maxTrace, maxPart, largeTrace, maxArrival = trace, part, large, arrival
	}(maxTrace, maxPart, largeTrace, maxArrival)
	maxTrace.spans, maxPart.spans, largeTrace.spans, maxArrival.spans = 100, 50, 20, 9
	eachRig(t, func(r *rig) {
		r.send("", r.queries(1, 400), r.queries(2, 90))
		r.after(timing.Quiet, 0)
		if decoded, kept := r.Counts.Examined.Load(), r.number(`SELECT sum(spans) FROM facts`); decoded > 0 || kept > 190 {
			r.Errorf("of traces with no AI span, %d spans were decoded and %d are kept", decoded, kept)
		}
		for trace := byte(1); trace <= 3; trace++ {
			r.run(trace, 1)
		}
		r.pass(timing.Quiet)
		if gaps, n := r.standing(1); !slices.Contains(gaps, "late-spans") || n == 0 {
			r.Errorf("the run over the limit has the gaps %v and %d dependencies", gaps, n)
		}
		if gaps, _ := r.standing(2); len(gaps) > 0 {
			r.Errorf("the run under the limit has the gaps %v", gaps)
		}
		r.wantStanding(3, 0)
	})
}

func TestTracesWithNoAISpanDoNotPileUp(t *testing.T) {
	eachRig(t, func(r *rig) {
		r.maxKeptSpans = 2
		r.send("", r.span(9, 2, 1, time.Second, query("orders")), r.span(9, 1, 0, time.Second, nil))
		for trace := byte(1); trace <= 4; trace++ {
			r.send("", r.span(trace, 3, 1, time.Second, query("orders")))
			r.pass(time.Hour)
		}
		if n := r.number(`SELECT count(*) FROM facts`); n != 2 {
			r.Errorf("%d spans are kept", n)
		}
		r.send("", r.span(1, 2, 1, time.Second, model), r.span(1, 1, 0, 4*time.Hour+time.Minute, agent))
		r.send("", r.span(3, 1, 0, 2*time.Hour+time.Minute, agent))
		r.send("", r.span(3, 2, 1, time.Second, model))
		r.pass(timing.Quiet)
		r.wantStanding(1, 0, "late-spans")
		r.wantStanding(3, 1)
	})
}

func TestAnOutageDoesNotUseUpTheWindow(t *testing.T) {
	eachRig(t, func(r *rig) {
		held := r.span(1, 3, 1, time.Second, query("orders"))
		r.run(1, 1)
		r.clock = r.clock.Add(3 * day)
		r.started = r.clock
		r.after(time.Minute, 1)
		r.send("", held)
		r.after(timing.Quiet, 2)
		r.wantStanding(1, 1)
	})
}

func TestALongSessionTakesLinearWork(t *testing.T) {
	testenv.Long(t)
	eachRig(t, func(r *rig) {
		work := func(trace byte, turns int) int64 {
			before := r.Counts.Examined.Load()
			for turn := range uint64(turns) {
				spans := []ptrace.Traces{r.span(trace, 100*turn+1, 0, 2*time.Second, agent), r.span(trace, 100*turn+2, 100*turn+1, time.Second, model)}
				for i := range uint64(48) {
					spans = append(spans, r.span(trace, 100*turn+3+i, 100*turn+1, time.Second, nil))
				}
				r.send("", tracetest.Merge(spans...))
				r.pass(timing.Quiet)
			}
			r.pass(timing.Timeout)
			return r.Counts.Examined.Load() - before
		}
		short, long := work(1, 40), work(2, 160)
		r.Logf("40 turns decode %d spans, and 160 decode %d", short, long)
		if long > 5*short {
			r.Error("four times the turns take over five times the work")
		}
		r.after(0, 200)
	})
}

func TestATraceWithAIAttributesIsNeverSkippedInSilence(t *testing.T) {
	eachRig(t, func(r *rig) {
		unknown := map[string]any{"gen_ai.unheard_of": "x"}
		r.send("", r.span(1, 1, 0, time.Second, agent), r.span(2, 1, 0, time.Second, unknown), r.span(3, 1, 0, time.Second, unknown))
		r.send("", r.span(4, 1, 0, time.Second, query("orders")), r.span(5, 2, 1, time.Second, unknown))
		r.after(timing.Quiet, 0)
		r.wantNotice(1, Skipped, "no model, tool or retriever call")
		r.wantNotice(2, Skipped, "no convention")
		r.wantNotice(4, "", "")
		r.wantNotice(5, "", "") // Its parent may yet come.
		r.send("", r.span(1, 2, 1, time.Second, model))
		r.after(day, 1)
		r.wantNotice(1, "", "")
		tallies := rt.Must(Tallies(r.Context(), r.sealer.Ledger, Skipped, 5))
		if len(tallies) != 1 || tallies[0].Traces != 3 || tallies[0].Trace != (ledger.TraceID{5}) {
			r.Errorf("got %+v", tallies)
		}
		if lines, n := strings.Count(r.logs.String(), "trace skipped"), r.Counts.Skipped.Load(); lines != 2 || n != 4 {
			r.Errorf("%d lines of log for %d traces", lines, n)
		}
		r.after(noticesKept+time.Second, 1)
		r.wantNotice(2, "", "")
		r.wantNotice(5, "", "")
	})
}
