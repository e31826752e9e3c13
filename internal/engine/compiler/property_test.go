package compiler_test

import (
	"bytes"
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
	"github.com/counterfoil-dev/counterfoil/otlp"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func TestMain(m *testing.M) {
	// Set before parsing, so that the command line can still choose others.
	must(0, flag.Set("rapid.seed", "20261225"))
	must(0, flag.Set("rapid.checks", "300"))
	must(0, flag.Set("rapid.nofailfile", "true"))
	os.Exit(m.Run())
}

func store(facts []compiler.Fact) []byte {
	var stored []byte
	for i := range facts {
		stored = must(facts[i].AppendBinary(stored))
	}
	return stored
}

// outcome is everything that compiling says: receipts, fingerprints and refusals.
func outcome(facts []compiler.Fact) string {
	var all []byte
	for _, run := range compiler.Group(facts) {
		if doc, err := comp.Compile(run, nil); err != nil {
			all = append(all, err.Error()...)
		} else {
			all = append(append(all, must(receipt.Seal(doc, issuer)).Bytes()...), run.Fingerprint()...)
		}
	}
	return string(all)
}

func capturedSpans(t *testing.T) [][]ptrace.Traces {
	var folders [][]ptrace.Traces
	for _, folder := range corpus.Captured(t) {
		folders = append(folders, corpus.Split(folder.Requests(t)...))
	}
	return folders
}

// drawTangle draws spans with any parents, ties, repeats and contradictions.
func drawTangle(t *rapid.T) []ptrace.Traces {
	spans := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) span {
		id, parent := rapid.Uint64Range(1, 40).Draw(t, "id"), rapid.Uint64Range(0, 12).Draw(t, "parent")
		from := rapid.IntRange(0, 6).Draw(t, "from")
		to := from + rapid.IntRange(0, 6).Draw(t, "length")
		name := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "name")
		return rapid.SampledFrom([]span{
			agent(id, parent, from, to, name), remote(agent(id, parent, from, to, name)), step(id, parent, from, to),
			plain(id, parent, from, to), plain(id, parent, from, to).with("dbom.dependency.table", name, "dbom.ref", name),
			model(id, parent, from, to, name), model(id, parent, from, to, name).with("gen_ai.response.id", name),
			tool(id, parent, from, to, name, "SELECT id FROM "+name+" WHERE 1 = 1"), database(id, parent, from, to, "SELECT id FROM "+name+" WHERE 1 = 1"),
		}).Draw(t, "span").in(rapid.SampledFrom([]string{"x", "y"}).Draw(t, "scope"))
	}), 1, 14).Draw(t, "spans")
	return corpus.Split(request(spans...))
}

func TestArrivalDoesNotChangeReceipts(t *testing.T) {
	folders := capturedSpans(t)
	rapid.Check(t, func(t *rapid.T) {
		spans := folders[rapid.IntRange(0, len(folders)-1).Draw(t, "folder")]
		if rapid.Bool().Draw(t, "tangle") {
			spans = drawTangle(t)
		}
		want := outcome(reduce(spans...))

		order := make([]int, len(spans))
		for i := range order {
			order[i] = i
		}
		order = append(order, rapid.SliceOfN(rapid.SampledFrom(order), 0, 5).Draw(t, "repeats")...)
		var facts []compiler.Fact
		for batch := range slices.Chunk(rapid.Permutation(order).Draw(t, "order"), rapid.IntRange(1, len(order)).Draw(t, "batch")) {
			var requests []ptrace.Traces
			for _, i := range batch {
				requests = append(requests, spans[i])
			}
			file := tracetest.Encode(rapid.SampledFrom(tracetest.Forms()).Draw(t, "form"), requests...)
			for traces, err := range otlp.Read(bytes.NewReader(file)) {
				facts = must(compiler.DecodeFacts(facts, store(reduce(must(traces, err)))))
			}
		}
		if got := outcome(facts); got != want {
			t.Fatalf("got  %q\nwant %q", got, want)
		}
	})
}

// copied matches the attributes that docs/reference/dialects.md says are copied.
var copied = regexp.MustCompile(`^(service\.(name|version)|deployment\.environment\.name|db\.(system\.name|namespace)|server\.address|net\.peer\.name|http\.host|` +
	`gen_ai\.(agent\.name|workflow\.name|tool\.name|request\.model|response\.model|provider\.name|system)|genkit:name|` +
	`ai\.(telemetry\.functionId|model\.id|model\.provider|response\.model|toolCall\.name)|` +
	`llm\.output_messages\..*\.function\.name|gen_ai\.completion\..*\.name|llm\.(model_name|provider|system)|tool\.name|graph\.node\.id|traceloop\.(entity|workflow)\.name)$`)

func TestContentNeverLeaves(t *testing.T) {
	const secret = "Qz7secret"
	folders := capturedSpans(t)
	payloads := rapid.SampledFrom([]string{
		secret, "the " + secret + " order", `{"note":"` + secret + `"}`, `{"` + secret + `":1}`, "select a gift from " + secret,
		"SELECT a FROM t WHERE b = '" + secret + "' -- " + secret, `SELECT a FROM t WHERE b = "` + secret + `"`, "urn:li:corpuser:" + secret,
	})
	poison := func(t *rapid.T, attributes pcommon.Map) {
		attributes.PutStr("app."+secret, secret)
		for name, value := range attributes.All() {
			if value.Type() == pcommon.ValueTypeStr && !copied.MatchString(name) && rapid.IntRange(0, 3).Draw(t, name) == 3 {
				// On a database span the text is SQL, whatever it looks like.
				if payload := payloads.Draw(t, "payload"); name != "db.query.text" || !strings.Contains(payload, "gift") {
					value.SetStr(payload)
				}
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		var facts []compiler.Fact
		for _, single := range folders[rapid.IntRange(0, len(folders)-1).Draw(t, "folder")] {
			traces := tracetest.Merge(single)
			s := corpus.Span(traces)
			poison(t, traces.ResourceSpans().At(0).Resource().Attributes())
			traces.ResourceSpans().At(0).ScopeSpans().At(0).Scope().SetName(secret)
			// A span's name, or LangSmith's copy of it, counts as a name if it is one word.
			name, named := s.Attributes().Get("langsmith.trace.name")
			poison(t, s.Attributes())
			if named {
				name.SetStr("for " + secret)
			}
			if rapid.Bool().Draw(t, "rename") {
				s.SetName(s.Name() + " for " + secret)
			}
			s.Status().SetMessage(secret)
			s.TraceState().FromRaw("app=" + secret)
			s.Links().AppendEmpty().Attributes().PutStr("why", secret)
			s.Events().AppendEmpty().SetName(secret)
			for _, event := range s.Events().All() {
				poison(t, event.Attributes())
			}
			facts = append(facts, reduce(traces)...)
		}
		if left := strings.ToLower(string(store(facts)) + outcome(facts)); strings.Contains(left, strings.ToLower(secret)) {
			at := strings.Index(left, strings.ToLower(secret))
			t.Fatalf("content left the compiler: %q", left[max(0, at-60):at+len(secret)])
		}
	})
}

func FuzzCompile(f *testing.F) {
	for _, folder := range corpus.Captured(f) {
		for _, single := range corpus.Split(folder.Requests(f)...)[:3] {
			f.Add(tracetest.Proto(single))
		}
	}
	f.Add(tracetest.Proto(request(answered, model(2, 1, 1, 2, "m"), tool(3, 1, 1, 2, "t", ordersURN), database(4, 3, 1, 2, "TABLE t"))))
	f.Fuzz(func(t *testing.T, body []byte) {
		if traces, err := tracefile.DecodeProto(body); err == nil {
			facts := reduce(traces)
			if outcome(facts) != outcome(must(compiler.DecodeFacts(nil, store(facts)))) {
				t.Error("storing the facts changed the outcome")
			}
		}
	})
}

func FuzzToolContent(f *testing.F) {
	f.Add(`{"args":["{\"q\":\"SELECT a FROM b\"}"]}`)
	f.Add(`{'u': 'urn:li:schemaField:(` + ordersURN + `,\u00e9\ud83d\ude00\x41)'}`)
	f.Add(`[{"role":"assistant","name":"t","parameters":{},"parts":[{"content":"x"}]}]`)
	f.Fuzz(func(t *testing.T, text string) {
		spans := request(answered, model(2, 1, 1, 2, "m").with("gen_ai.output.messages", text, "gen_ai.tool.definitions", text),
			tool(3, 1, 2, 3, "t", text).with("gen_ai.tool.call.result", text))
		if got := outcome(reduce(spans)); !strings.HasPrefix(got, `{"header"`) {
			t.Errorf("content refused a run: %s", got)
		}
	})
}

func FuzzDecodeFacts(f *testing.F) {
	f.Add(store(reduce(corpus.Named(f, "vercel-ai5-basic").Requests(f)...)))
	f.Fuzz(func(t *testing.T, data []byte) {
		facts, err := compiler.DecodeFacts(nil, data)
		if err != nil {
			return
		}
		if again := store(must(compiler.DecodeFacts(nil, store(facts)))); !bytes.Equal(again, store(facts)) {
			t.Error("facts do not survive storage")
		}
		for _, run := range compiler.Group(facts) {
			_, _ = comp.Compile(run, nil) // Damaged facts may be refused, but must not panic.
		}
	})
}
