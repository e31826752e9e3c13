package ingest

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// oneTrace returns a request with so many runs, one after the other. In each step
// of a run a model is called, and then a tool that queries a table of its own.
func oneTrace(runs, steps int) []byte {
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	add := func(parent pcommon.SpanID, covers int, operation string, attributes map[string]any) (id pcommon.SpanID) {
		s := spans.AppendEmpty()
		binary.BigEndian.PutUint64(id[:], uint64(spans.Len()))
		s.SetTraceID(pcommon.TraceID{1})
		s.SetSpanID(id)
		s.SetParentSpanID(parent)
		s.SetStartTimestamp(pcommon.Timestamp(1e18 + spans.Len()*1e9))
		s.SetEndTimestamp(s.StartTimestamp() + pcommon.Timestamp(covers*1e9+1e8))
		attributes["gen_ai.operation.name"] = operation
		rt.Must(0, s.Attributes().FromRaw(attributes))
		return id
	}
	for range runs {
		agent := add(pcommon.SpanID{}, 2*steps, "invoke_agent", map[string]any{"gen_ai.agent.name": "renewals"})
		for step := range steps {
			add(agent, 0, "chat", map[string]any{"gen_ai.request.model": "m", "gen_ai.input.messages": "Renew?", "gen_ai.output.messages": "Yes."})
			add(agent, 0, "execute_tool", map[string]any{"gen_ai.tool.name": "sql", "gen_ai.tool.call.result": "7",
				"gen_ai.tool.call.arguments": fmt.Sprintf(`{"query":"SELECT total FROM shop.orders_%d WHERE id = 1"}`, step)})
		}
	}
	return rt.Must(new(ptrace.ProtoMarshaler).MarshalTraces(traces))
}

// sealRequest takes a request as far as entries that are ready for the ledger.
func sealRequest(t testing.TB, s *Sealer, request []byte, earlier []ledger.SealedRun) []Outcome {
	facts, _, err := s.Compiler.ReduceProto(request)
	rt.Must(0, err)
	arrivals, _ := arrivalsOf(facts)
	work := &task{trace: arrivals[0].Trace, ai: true, received: time.Now(), sealed: earlier}
	for _, arrival := range arrivals {
		work.facts = append(work.facts, arrival.Facts)
	}
	s.sealTrace(t.Context(), rt.Must(s.Keyring.Keys()), work)
	return work.outcomes
}

func asSealed(outcomes []Outcome) (sealed []ledger.SealedRun) {
	for _, o := range outcomes {
		sealed = append(sealed, ledger.SealedRun{ID: o.Receipt.ID(), SpanID: o.Span, Fingerprint: o.entry.Fingerprint})
	}
	return sealed
}

func TestEachRunOfATraceFindsItsOwnReceipt(t *testing.T) {
	s := newSealer(t, "")
	earlier := asSealed(sealRequest(t, s, oneTrace(3, 2), nil))
	outcomes := sealRequest(t, s, oneTrace(4, 2), earlier[1:])
	for i, want := range []string{"", earlier[1].ID, earlier[2].ID, ""} {
		if o := outcomes[i]; o.Known != want || (o.Receipt == nil) == (want == "") {
			t.Errorf("run %d is %+v", i, o)
		}
	}
	earlier = asSealed(sealRequest(t, s, oneTrace(1, 2), nil))
	earlier[0].Fingerprint = earlier[0].Fingerprint[:3]
	if o := sealRequest(t, s, oneTrace(1, 2), earlier)[0]; o.Refusal == "" {
		t.Errorf("beside a damaged fingerprint the run is %+v", o)
	}
}

// BenchmarkGrowth shows that time and memory for each span stay level as a run gets
// longer, and as a trace that is sent again has more runs.
func BenchmarkGrowth(b *testing.B) {
	s := newSealer(b, "")
	measure := func(name string, runs, steps int) {
		b.Run(name, func(b *testing.B) {
			request := oneTrace(runs, steps)
			var earlier []ledger.SealedRun
			if runs > 1 {
				earlier = asSealed(sealRequest(b, s, request, nil))
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for b.Loop() {
				if got := sealRequest(b, s, request, earlier); len(got) != runs || got[0].Refusal != "" {
					b.Fatalf("got %d runs, and the first is %+v", len(got), got[0])
				}
			}
			runtime.ReadMemStats(&after)
			spans := float64(b.N * runs * (1 + 2*steps))
			b.ReportMetric(float64(b.Elapsed())/spans, "ns/span")
			b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/spans, "B/span")
		})
	}
	for _, steps := range []int{7, 70, 700} {
		measure(fmt.Sprint("steps=", steps), 1, steps)
	}
	for _, runs := range []int{200, 2000} {
		measure(fmt.Sprint("resent-runs=", runs), runs, 2)
	}
}
