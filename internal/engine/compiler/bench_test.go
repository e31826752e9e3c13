package compiler_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"slices"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// twoRounds is the plainest captured run with its calls made twice: 20 items.
func twoRounds(b *testing.B) ptrace.Traces {
	traces := corpus.Named(b, "vercel-ai5-basic").Requests(b)[0]
	singles := corpus.Split(traces)
	root := corpus.Span(singles[slices.IndexFunc(singles, func(s ptrace.Traces) bool { return corpus.Span(s).ParentSpanID().IsEmpty() })])
	renamed := func(id pcommon.SpanID) pcommon.SpanID {
		if id != root.SpanID() {
			id[0]++
		}
		return id
	}
	for _, scope := range traces.ResourceSpans().At(0).ScopeSpans().All() {
		for i := range scope.Spans().Len() {
			if s := scope.Spans().At(i); s.SpanID() != root.SpanID() {
				again := scope.Spans().AppendEmpty()
				s.CopyTo(again)
				again.SetSpanID(renamed(s.SpanID()))
				again.SetParentSpanID(renamed(s.ParentSpanID()))
				again.SetStartTimestamp(s.StartTimestamp() + 1e9)
				again.SetEndTimestamp(s.EndTimestamp() + 1e9)
			}
		}
	}
	return traces
}

// BenchmarkCompile times request bytes to a sealed receipt, and releases memory as
// package ingest does. Its floor is decoding with pdata, hashing the input and signing once.
func BenchmarkCompile(b *testing.B) {
	inputs := map[string]ptrace.Traces{"20-items": twoRounds(b)}
	names := []string{"20-items", "vercel-ai5-basic", "vercel-ai7-subagent-split", "adk-js-error", "langgraph-openinference-error"}
	for _, name := range names {
		b.Run(name, func(b *testing.B) {
			traces, ok := inputs[name]
			if !ok {
				traces = tracetest.Merge(corpus.Named(b, name).Requests(b)...)
			}
			body := tracetest.Proto(traces)
			items := 0
			testenv.Beside(b, func() {
				facts, _, err := comp.ReduceProto(must(tracefile.CheckProto(body)))
				must(0, err)
				doc := must(comp.Compile(compiler.Group(facts)[0], nil))
				items = must(receipt.Seal(doc, issuer)).Header().Size
				compiler.ReleaseFacts(facts)
				compiler.ReleaseDocument(doc)
			}, func() {
				must((&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(body))
				digest := sha256.Sum256(body)
				ed25519.Sign(issuer, digest[:])
			})
			b.ReportMetric(float64(items), "items")
		})
	}
}
