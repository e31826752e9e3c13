package ingest

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

const day = 24 * time.Hour

// span returns a request with one span, which ends now. A parent of 0 is none.
func (r *rig) span(trace byte, id, parent uint64, took time.Duration, attributes map[string]any) ptrace.Traces {
	request := ptrace.NewTraces()
	s := request.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	s.SetTraceID(pcommon.TraceID{trace})
	s.SetSpanID(pcommon.SpanID(binary.BigEndian.AppendUint64(nil, id)))
	s.SetParentSpanID(pcommon.SpanID(binary.BigEndian.AppendUint64(nil, parent)))
	s.SetStartTimestamp(pcommon.NewTimestampFromTime(r.clock.Add(-took)))
	s.SetEndTimestamp(pcommon.NewTimestampFromTime(r.clock))
	r.check(s.Attributes().FromRaw(attributes))
	return request
}

var (
	agent = map[string]any{"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "renewals", "dbom.ref": "order-1"}
	model = map[string]any{"gen_ai.operation.name": "chat", "gen_ai.request.model": "m", "gen_ai.input.messages": "Renew?", "gen_ai.output.messages": "Yes."}
)

func query(table any) map[string]any {
	return map[string]any{"db.system.name": "postgresql", "db.query.text": fmt.Sprint("SELECT total FROM shop.t_", table)}
}

// run sends a whole run, whose spans have the ids first and first+1.
func (r *rig) run(trace byte, first uint64) {
	r.send("", r.span(trace, first+1, first, time.Second, model), r.span(trace, first, 0, 2*time.Second, agent))
}

// pass lets time pass and the workers run.
func (r *rig) pass(d time.Duration) {
	r.Helper()
	r.clock = r.clock.Add(d)
	for more := true; more; {
		more = rt.Must(r.SealDue(r.Context()))
	}
	r.check(r.Expire(r.Context()))
}

// standing returns the gaps and the number of dependencies of a trace's one
// receipt that has not been amended.
func (r *rig) standing(trace byte) (gaps []string, dependencies int) {
	r.Helper()
	l, id := r.sealer.Ledger, ledger.TraceID{trace}
	runs := rt.Must(ledger.ReadHistory(l.Read(r.Context()), []ledger.TraceID{id})).Runs[id]
	if len(runs) != 1 {
		r.Fatalf("%d receipts stand", len(runs))
	}
	sealed := rt.Must(rt.Must(l.Get(r.Context(), runs[0].ID))[runs[0].ID].Parse())
	for _, item := range sealed.Items() {
		if item.Type == "dependency" {
			dependencies++
		}
	}
	return sealed.Header().Gaps, dependencies
}

func (r *rig) wantStanding(trace byte, dependencies int, gaps ...string) {
	r.Helper()
	if got, n := r.standing(trace); !slices.Equal(got, gaps) || n != dependencies {
		r.Errorf("trace %d has the gaps %v and %d dependencies, want %v and %d", trace, got, n, gaps, dependencies)
	}
}

func (r *rig) number(query string) (n int) {
	rt.Must(r.sealer.Ledger.Read(r.Context()).Row(query, nil, &n))
	return n
}

// pauseFor reads a table, waits, and ends the run. In trace 1 the first half has a
// model call too, and in trace 3 the request that began the run has ended.
func (r *rig) pauseFor(pause time.Duration) {
	r.send("", r.span(1, 2, 1, time.Second, model), r.span(3, 9, 0, time.Minute, nil))
	for trace := byte(1); trace <= 3; trace++ {
		r.send("", r.span(trace, 3, 1, time.Second, query("orders")))
	}
	for range 8 {
		r.pass(pause / 8)
	}
	for trace := byte(1); trace <= 3; trace++ {
		r.send("", r.span(trace, 4, 1, time.Second, model), r.span(trace, 1, 0, pause+time.Minute, agent))
	}
	r.pass(timing.Quiet)
}

func TestAPauseOfDaysGivesOneWholeReceipt(t *testing.T) {
	eachRig(t, func(r *rig) {
		r.pauseFor(6 * day)
		for trace := byte(1); trace <= 3; trace++ {
			r.wantStanding(trace, 1)
		}
		r.pass(timing.AmendWindow)
		if n := r.number(`SELECT count(*) FROM facts`); n > 0 {
			r.Errorf("%d rows of facts outlive their runs", n)
		}
	})
}

func TestAPausePastTheLimitGivesAGap(t *testing.T) {
	eachRig(t, func(r *rig) {
		r.pauseFor(40 * day)
		r.wantStanding(2, 0, "late-spans")
		r.wantStanding(3, 0, "late-spans")
		headers, _ := r.after(0, 4)
		for _, h := range headers {
			if len(h.Gaps) == 0 {
				r.Errorf("half a run is signed as whole: %+v", h)
			}
		}
		r.run(4, 1)
		r.pass(timing.Quiet)
		r.wantStanding(4, 0)
	})
}

func TestAQueryAfterTheWindowGivesItsRunAGap(t *testing.T) {
	eachRig(t, func(r *rig) {
		late := []ptrace.Traces{r.span(1, 3, 1, time.Second, query("orders")), r.span(2, 3, 77, time.Second, query("orders"))}
		resent := r.span(3, 3, 1, time.Second, query("orders"))
		for trace := byte(1); trace <= 4; trace++ {
			r.run(trace, 1)
		}
		r.send("", resent)
		r.after(day, 4)
		unrelated := r.span(4, 3, 77, time.Second, query("orders"))
		for range 2 {
			r.send("", append(late, resent, unrelated)...)
			r.after(timing.Quiet, 6)
		}
		r.wantStanding(1, 0, "late-spans")
		r.wantStanding(2, 0, "late-spans")
		r.wantStanding(3, 1)
		r.wantStanding(4, 0)
	})
}

func TestLateSpansTakeLinearSpace(t *testing.T) {
	testenv.Long(t)
	eachRig(t, func(r *rig) {
		space := func(trace byte, spans int) int {
			const total = `SELECT coalesce(sum(length(body)), 0) FROM receipts`
			before := r.number(total)
			r.run(trace, 1)
			for i := range spans {
				r.pass(2 * timing.Quiet)
				if gaps, n := r.standing(trace); n != i && !slices.Contains(gaps, "late-spans") {
					r.Fatalf("after %d queries the receipt has %d, and the gaps %v", i, n, gaps)
				}
				r.send("", r.span(trace, uint64(10+i), 1, time.Second, query(i)))
			}
			r.pass(timing.AmendWindow)
			r.wantStanding(trace, spans)
			return r.number(total) - before
		}
		few, many := space(1, 30), space(2, 120)
		r.Logf("30 late spans take %d bytes, and 120 take %d", few, many)
		if many > 5*few {
			r.Error("four times the spans take over five times the space")
		}
	})
}

func TestARunFromTheFarFutureHasAGap(t *testing.T) {
	eachRig(t, func(r *rig) {
		now := r.clock
		for i, ahead := range []time.Duration{10 * time.Minute, 70 * 365 * day} {
			r.clock = now.Add(ahead)
			spans := []ptrace.Traces{r.span(byte(i+1), 2, 1, time.Second, model), r.span(byte(i+1), 1, 0, time.Minute, agent)}
			r.clock = now
			r.send("", spans...)
		}
		r.pass(timing.Quiet)
		r.wantStanding(1, 0)
		r.wantStanding(2, 0, "invalid-times")
	})
}

func TestPruningHalfARunGivesTheRestAGap(t *testing.T) {
	eachRig(t, func(r *rig) {
		r.send("", r.span(1, 2, 1, time.Second, model), r.span(1, 3, 1, time.Second, query("orders")))
		_, records := r.after(time.Hour, 1)
		half := ledger.Pruning{Whole: rt.Must(records[0].Parse())}
		r.check(r.sealer.Ledger.Write(r.Context(), func(tx db.Session) error { return ForgetFacts(tx, []ledger.Pruning{half, half}) }))
		r.send("", r.span(1, 4, 1, time.Second, model), r.span(1, 1, 0, 2*time.Hour, agent))
		if headers, _ := r.after(timing.Quiet, 2); !slices.Contains(headers[1].Gaps, "late-spans") {
			r.Errorf("the rest has the gaps %v", headers[1].Gaps)
		}
	})
}

func TestALaterTurnLeavesEarlierRunsWhole(t *testing.T) {
	eachRig(t, func(r *rig) {
		turn := func(first uint64) {
			r.clock = r.clock.Add(time.Minute)
			r.send("", r.span(1, first+1, first, time.Second, model), r.span(1, first, 1, 2*time.Second, agent))
		}
		r.send("", r.span(1, 1, 0, time.Second, map[string]any{"dbom.ref": "session-1"}))
		turn(10)
		turn(20)
		r.after(day, 2)
		turn(30)
		r.after(day, 3)
	})
}
