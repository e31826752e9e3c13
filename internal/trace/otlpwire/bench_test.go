package otlpwire_test

import (
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

type spanCounter int

func (*spanCounter) VisitScope(*otlpwire.Scope) {}
func (n *spanCounter) VisitSpan(*otlpwire.Span) { *n++ }

// BenchmarkRead times reading every captured span. Its floor is pdata's decoder.
func BenchmarkRead(b *testing.B) {
	var requests []ptrace.Traces
	for _, folder := range corpus.Captured(b) {
		requests = append(requests, folder.Requests(b)...)
	}
	all := tracetest.Merge(requests...)
	body, want := tracetest.Proto(all), all.SpanCount()
	var reader otlpwire.Reader
	testenv.Beside(b, func() {
		var spans spanCounter
		if !reader.Read(string(body), &spans) || int(spans) != want {
			b.Fatalf("read %d spans of %d", spans, want)
		}
	}, func() {
		if _, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body); err != nil {
			b.Fatal(err)
		}
	})
}

func (*spanCounter) VisitLog(*otlpwire.Log) {}
