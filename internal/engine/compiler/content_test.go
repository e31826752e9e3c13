package compiler_test

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gowebpki/jcs"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/otlp"
)

func TestCommitments(t *testing.T) {
	digest := sha256.Sum256([]byte("stated"))
	commit := func(value, encoding string) dbom.Commitment {
		return commitmentTo(testTrace, spanID(2), dbom.LabelInput, value, encoding)
	}
	const structured = `{"kvlistValue":{"values":[{"key":"a","value":{"arrayValue":{"values":[{"intValue":"1"},{"doubleValue":1e+21},` +
		`{"doubleValue":"NaN"},{"boolValue":true},{"bytesValue":"AQ=="},{}]}}},{"key":"b","value":{"kvlistValue":{}}},{"key":"c","value":{"stringValue":"<é>"}}]}}`
	if canonical := must(jcs.Transform([]byte(structured))); string(canonical) != structured {
		t.Fatalf("the expectation is not canonical: %s", canonical)
	}
	call := func(arguments any) span { return tool(2, 1, 1, 2, "t", arguments) }
	for name, test := range map[string]struct {
		span span
		want dbom.Commitment
	}{
		"text":        {call(" x "), commit(" x ", "text")},
		"bytes":       {call([]byte{1, 2}), commit("\x01\x02", "bytes")},
		"structured":  {call(attrs{"c": "<é>", "b": attrs{}, "a": []any{1, 1e21, math.NaN(), true, []byte{1}, nil}}), commit(structured, "otlp-json")},
		"placeholder": {call("__REDACTED__"), dbom.Commitment{}},
		"digest":      {call("x").with("dbom.input.digest", hex.EncodeToString(digest[:])), commit("stated", "text")},
		"commitment": {call(nil).with("dbom.input.commitment", hex.EncodeToString(digest[:]), "dbom.input.encoding", "bytes"),
			dbom.Commitment{Sum: digest, Encoding: "bytes"}},
	} {
		if got := itemOf(t, only(t, answered, test.span), dbom.TypeTool).Input; got != test.want {
			t.Errorf("%s: got %x, want %x", name, got, test.want)
		}
	}
}

func TestAnswers(t *testing.T) {
	for name, test := range map[string]struct {
		output any
		want   string
	}{
		"plain":          {"[1] is the source", "[1] is the source"},
		"a quotation":    {`"Yes", she said`, `"Yes", she said`},
		"structured":     {[]any{attrs{"role": "assistant", "parts": []any{attrs{"type": "text", "content": "Yes."}}}}, "Yes."},
		"after thinking": {`[{"role":"assistant","parts":[{"type":"reasoning","content":"Hm."},{"type":"text","content":"Yes."}]}]`, "Yes."},
		"a tool call":    {`[{"role":"assistant","parts":[{"type":"tool_call","name":"t","arguments":{"text":"x"}}]}]`, ""},
		"the question":   {`{"messages":[{"role":"user","content":"Why?"}]}`, ""},
		"cut short":      {`[{"role":"assistant","parts":[{"type":"text","content":"Ye`, ""},
	} {
		var want dbom.Commitment
		if test.want != "" {
			want = commitmentTo(testTrace, spanID(1), dbom.LabelText, test.want, dbom.EncodingText)
		}
		doc := only(t, answered.with("gen_ai.output.messages", test.output), model(2, 1, 1, 2, "m"))
		if output := itemOf(t, doc, dbom.TypeOutput); output.Text != want || output.Value.IsZero() {
			t.Errorf("%s: the output does not commit to %q", name, test.want)
		}
	}
}

func TestOpenFindsEveryCommitment(t *testing.T) {
	traces := corpus.Named(t, "vercel-ai5-basic").Requests(t)[0]
	opened := 0
	for _, item := range compileFacts(t, reduce(traces))[0].Items {
		for _, commitment := range []dbom.Commitment{item.Input, item.Output, item.Value, item.Text} {
			nonce, value, ok := comp.Open(traces, commitment)
			if ok == commitment.IsZero() || ok && dbom.Commit(nonce, sha256.Sum256(value), commitment.Encoding) != commitment {
				t.Errorf("a commitment of %s %s does not open", item.Type, item.Name)
			}
			if ok {
				opened++
			}
		}
	}
	if opened != 12 {
		t.Errorf("opened %d commitments", opened)
	}
}

func TestNames(t *testing.T) {
	for name, copied := range map[string]bool{
		"価格_エージェント": true, "می\u200cخواهم": true, "QA+Search (v2)": true,
		"two\nlines": false, "\x1b[31mred": false, "\u202eevil": false, strings.Repeat("n", 257): false,
	} {
		item := itemOf(t, only(t, answered, tool(2, 1, 1, 2, name, "x")), dbom.TypeTool)
		if (item.Name == name) != copied || item.NameCommitment.IsZero() != copied {
			t.Errorf("%q: got name %q", name, item.Name)
		}
	}
}

func TestToolSchemasAreCanonical(t *testing.T) {
	const schema = `{ "type": "object", "properties": {"n": {"maximum": 1.0E2}} }`
	want := fmt.Sprintf("%x", sha256.Sum256(must(jcs.Transform([]byte(schema)))))
	for _, definitions := range []string{
		`[{"type":"function","name":"other","parameters":{}},{"type":"function","name":"t","parameters":` + schema + `}]`,
		`[{"type":"function","function":{"name":"t","parameters":` + schema + `}}]`,
		`[{"name":"t","input_schema":` + schema + `}]`,
	} {
		doc := only(t, answered, model(2, 1, 1, 2, "m").with("gen_ai.tool.definitions", definitions), tool(3, 1, 2, 4, "t", "x"))
		if got := itemOf(t, doc, dbom.TypeTool).Schema; got != want {
			t.Errorf("%s: got %q", definitions, got)
		}
	}
}

func TestSpanGaps(t *testing.T) {
	call := model(2, 1, 1, 2, "m")
	state := func(state string) span { return call.edited(func(s ptrace.Span) { s.TraceState().FromRaw(state) }) }
	runScenarios(t, []scenario{
		{"sampled", []span{answered, state("a=b,ot=rv:1;th:8")}, []string{"a [agent:a model:m output] [sampled]"}},
		{"always sampled", []span{answered, state("ot=th:0")}, []string{"a [agent:a model:m output] []"}},
		{"backwards", []span{answered, model(2, 1, 5, 2, "m")}, []string{"a [agent:a model:m output] [invalid-times]"}},
		{"dropped events", []span{answered, call.edited(func(s ptrace.Span) { s.SetDroppedEventsCount(1) })},
			[]string{"a [agent:a model:m output] [dropped-attributes]"}},
		{"a tool that threw under an OK status",
			[]span{answered, tool(2, 1, 1, 2, "t", ordersURN).on("exception", nil).edited(func(s ptrace.Span) { s.Status().SetCode(ptrace.StatusCodeOk) })},
			[]string{"a [agent:a tool-argument:" + ordersURN + "!error tool:t!error output] []"}},
	})
	for url, known := range map[string]bool{
		"https://opentelemetry.io/schemas/1.37.0": true, "https://opentelemetry.io/schemas/gen-ai/1.42.0": true,
		"https://opentelemetry.io/schemas/2.0.0": false, "https://example.com/1.0.0": false,
	} {
		traces := request(answered, call)
		traces.ResourceSpans().At(0).ScopeSpans().At(1).SetSchemaUrl(url)
		if gaps := compileFacts(t, reduce(traces))[0].Header.Gaps; slices.Contains(gaps, "unknown-schema-url") == known {
			t.Errorf("%s: got %v", url, gaps)
		}
	}
}

func TestEvaluationsAndRefs(t *testing.T) {
	doc := only(t, plain(9, 0, 0, 200).with("dbom.ref", "order-17"), agent(1, 9, 0, 100, "a"),
		model(2, 1, 1, 2, "m").on("gen_ai.evaluation.result", attrs{
			"gen_ai.evaluation.name": "relevance", "gen_ai.evaluation.score.value": 0.25,
			"gen_ai.evaluation.score.label": "poor", "gen_ai.evaluation.explanation": corpus.Canary,
		}))
	if e := itemOf(t, doc, dbom.TypeEvaluation); e.Name != "relevance" || e.Score != "0.25" || e.Label != "poor" {
		t.Errorf("got %+v", e)
	}
	if text := sealed(t, []*dbom.Document{doc}); !slices.Equal(doc.Header.Refs, []string{key.Ref("order-17")}) ||
		strings.Contains(text, "order-17") || strings.Contains(text, corpus.Canary) {
		t.Errorf("got %s", text)
	}
}

func TestGlassBoxTrace(t *testing.T) {
	file := must(os.Open(testenv.Shared(t, "glassbox", "trace-otlp.json")))
	defer file.Close()
	var facts []compiler.Fact
	for traces, err := range otlp.Read(file) {
		facts = append(facts, reduce(must(traces, err))...)
	}
	docs := compileFacts(t, facts)
	doc := docs[0]
	tool, dep := itemOf(t, doc, dbom.TypeTool), itemOf(t, doc, dbom.TypeDependency)
	if len(docs) != 1 || len(doc.Items) != 18 || doc.Header.Agent != "pricing-agent" || doc.Header.Gaps != nil {
		t.Errorf("got %s", outline(doc))
	}
	if tool.Effect != "read" || tool.Input.Encoding != "glassbox.runtime.value.v1" || dep.SpanID != tool.SpanID || !slices.Equal(dep.Columns, []string{"revenue"}) {
		t.Errorf("got %+v and %+v", tool, dep)
	}
	// An unsalted digest could be guessed, so it must not be copied.
	if strings.Contains(sealed(t, docs), "a39ca5f46643cbe7") {
		t.Error("the receipt holds a bare digest")
	}
}
