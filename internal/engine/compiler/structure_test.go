package compiler_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

func TestNoPartIsSignedAsAWhole(t *testing.T) {
	runScenarios(t, []scenario{
		{"steps with no agent are one run",
			[]span{plain(1, 0, 0, 9), step(2, 1, 1, 3), model(3, 2, 1, 2, "m"), step(4, 1, 5, 8), model(5, 4, 6, 7, "n")},
			[]string{"[model:m model:n output] [no-agent-span]"}},
		{"a step around agents is still their run",
			[]span{step(1, 0, 0, 9), agent(2, 1, 1, 3, "a"), model(3, 2, 1, 2, "m"), agent(4, 1, 5, 8, "b"), model(5, 4, 6, 7, "n")},
			[]string{"a [agent:a model:m agent:b model:n output] []"}},
		{"a guardrail does not displace the calls beside it",
			[]span{plain(1, 0, 0, 9), inferred(2, 1, 1, 2, "GUARDRAIL", "toxicity"), model(3, 1, 4, 5, "m")},
			[]string{"[evaluation:toxicity model:m output] [no-agent-span]"}},
		{"an evaluation alone is no run", []span{inferred(1, 0, 1, 2, "EVALUATOR", "tone")}, nil},
		{"a request whose parent, perhaps a tool, never came",
			[]span{answered, model(2, 1, 1, 2, "m"), plain(3, lost, 4, 5)},
			[]string{"a [agent:a model:m output] [missing-parent]"}},
		{"one long after the run",
			[]span{answered, model(2, 1, 1, 2, "m"), plain(3, lost, 400, 500)},
			[]string{"a [agent:a model:m output] []"}},
		{"a call with no span id",
			[]span{answered, model(2, 1, 1, 2, "m"), tool(0, 1, 3, 4, "t", "x")},
			[]string{"a [agent:a model:m output] [unreadable-spans]"}},
	})
}

func TestDistinctCallsStayApart(t *testing.T) {
	cached := func(id, parent uint64) span { return model(id, parent, 2, 5, "m").with("gen_ai.response.id", "r") }
	leaked := []span{agent(1, 0, 0, 9, "a"), model(2, 1, 1, 2, "m"), model(3, 2, 3, 4, "m"), model(4, 3, 5, 6, "m")}
	runScenarios(t, []scenario{
		{"a context that is never restored", leaked, []string{"a [agent:a model:m model:m model:m output] []"}},
		{"two runs with one cached response",
			[]span{plain(1, 0, 0, 9), agent(2, 1, 1, 8, "a"), cached(3, 2), agent(4, 1, 1, 8, "b"), cached(5, 4)},
			[]string{"a [agent:a model:m output] []", "b [agent:b model:m output] []"}},
		{"a tool's own model call, inside the model span that asked for it",
			[]span{answered, model(2, 1, 1, 30, "m"), tool(3, 2, 10, 20, "t", "x"), model(4, 3, 11, 19, "m").in("client")},
			[]string{"a [agent:a model:m tool:t model:m output] [opaque-tool]"}},
	})
	if got := itemOf(t, only(t, leaked...), dbom.TypeOutput).SpanID; got != spanID(4).String() {
		t.Errorf("the output is that of span %s", got)
	}
}

func TestWideFanOutCountsEachCallOnce(t *testing.T) {
	const calls = 200
	spans := []span{answered}
	for i := range uint64(calls) {
		id := strconv.FormatUint(i, 10)
		spans = append(spans, model(2+i, 1, 1, 90, "m").with("gen_ai.response.id", id),
			model(2+calls+i, 1, 5, 80, "m").with("gen_ai.response.id", id).in("client"))
	}
	if got := len(only(t, spans...).Items) - 2; got != calls {
		t.Errorf("got %d model calls, want %d", got, calls)
	}
}

// BenchmarkShapes shows that the time per span stays level as a trace grows.
func BenchmarkShapes(b *testing.B) {
	shapes := []struct {
		name string
		add  func(i uint64) []span
	}{
		{"concurrent-runs", func(i uint64) []span {
			return []span{agent(3*i, 0, 0, 9, "a"), model(3*i+1, 3*i, 1, 2, "m"), database(3*i+2, 0, 3, 4, "TABLE t")}
		}},
		{"nested-agents", func(i uint64) []span {
			return []span{agent(2*i, 2*i-2, 0, 9, fmt.Sprint("a", i)), model(2*i+1, 2*i, 1, 2, "m")}
		}},
		{"nested-reports", func(i uint64) []span { return []span{model(i, i-1, 0, 9, "m")} }},
		{"one-response", func(i uint64) []span {
			return []span{model(i, 0, 0, 9, "m").with("gen_ai.response.id", "r", "gen_ai.tool.definitions", `[{"name":"t","parameters":{}}]`)}
		}},
	}
	for _, n := range []int{2_000, 16_000} {
		run := func(name string, spans []span) {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				facts := reduce(request(spans...))
				for b.Loop() {
					for _, run := range compiler.Group(facts) {
						must(comp.Compile(run, nil))
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/unit")
			})
		}
		fields := make([]string, n)
		for i := range fields {
			fields[i] = fmt.Sprintf("urn:li:schemaField:(%s,c%d)", ordersURN, i)
		}
		run("many-fields", []span{answered, tool(2, 1, 1, 2, "t", strings.Join(fields, " "))})
		for _, shape := range shapes {
			spans := make([][]span, n)
			for i := range spans {
				spans[i] = shape.add(uint64(i + 1))
			}
			run(shape.name, slices.Concat(spans...))
		}
	}
}
