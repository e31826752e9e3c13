package sdk_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/sdk"
)

func TestRunBecomesAReceipt(t *testing.T) {
	r := newRig(t, sdk.ExporterOptions{})
	pricingRun(t.Context(), r.Recorder)
	sealed := r.sealed(t, 1)[0]
	expect(t, "items", outline(sealed),
		"agent pricing 1.2.0 ok",
		"agent researcher ok",
		"dependency audit.log postgresql shop output-target observed none ok",
		"dependency commerce.orders postgresql shop input observed none ok",
		"dependency contracts input observed none ok",
		"dependency "+eventsURN+" reference inferred none ok",
		"dependency "+ordersURN+" constraint observed net_total complete ok",
		"evaluation margin 0.25 pass",
		"model gpt-4o openai gpt-4o-2024-08-06 ok",
		"output",
		"retrieval contracts ok",
		"tool run_sql read ok",
		"tool send_email irreversible error",
	)
	expect(t, "gaps", sealed.Header().Gaps)
	expect(t, "refs", sealed.Header().Refs, keys.Commitment.Ref("quote-17"))
	for _, item := range sealed.Items() {
		if item.Type == dbom.TypeModel && (item.InputTokens != 120 || item.OutputTokens != 30) {
			t.Errorf("got %d and %d tokens", item.InputTokens, item.OutputTokens)
		}
		if want := fmt.Sprintf("%x", sha256.Sum256([]byte(`{"type":"object"}`))); item.Name == "run_sql" && item.Schema != want {
			t.Errorf("got the schema %q, want %q", item.Schema, want)
		}
	}
}

func TestNoContentIsOnASpan(t *testing.T) {
	r := newRig(t, sdk.ExporterOptions{})
	pricingRun(t.Context(), r.Recorder)
	func() {
		defer func() { _ = recover() }()
		_, step := r.StartTool(t.Context(), sdk.Tool{Name: "fragile"}, canary)
		defer step.End("", errors.New("aborted"))
		panic(canary)
	}()
	spans, err := json.Marshal(tracetest.SpanStubsFromReadOnlySpans(r.spans.Ended()))
	if err != nil || !bytes.Contains(spans, []byte("sdk_test.refusal")) || !bytes.Contains(spans, []byte("fragile")) {
		t.Fatalf("the spans lack an error's type or the call that panicked (%v): %s", err, spans)
	}
	bareDigest := fmt.Sprintf("%x", sha256.Sum256([]byte(canary)))
	for _, secret := range []string{strings.ToLower(canary), bareDigest} {
		if bytes.Contains(bytes.ToLower(spans), []byte(secret)) {
			t.Errorf("the spans hold %s", secret)
		}
	}
}

// sameIDs gives every trace the same ids, in the same order.
type sameIDs struct{ last byte }

func (g *sameIDs) NewIDs(context.Context) (trace.TraceID, trace.SpanID) {
	g.last = 1
	return trace.TraceID{1}, trace.SpanID{1}
}

func (g *sameIDs) NewSpanID(context.Context, trace.TraceID) trace.SpanID {
	g.last++
	return trace.SpanID{g.last}
}

func TestCommitmentsAreThoseOfTheServer(t *testing.T) {
	committed := newRig(t, sdk.ExporterOptions{}, sdktrace.WithIDGenerator(new(sameIDs)))
	ctx, run := committed.StartAgent(t.Context(), sdk.Agent{Name: "a"})
	_, tool := committed.StartTool(ctx, sdk.Tool{Name: "t"}, "arguments")
	tool.End("result", nil)
	run.End("answer", nil)

	raw := newRig(t, sdk.ExporterOptions{}, sdktrace.WithIDGenerator(new(sameIDs)))
	ctx, agent := raw.provider.Tracer("other").Start(t.Context(), "a", trace.WithAttributes(
		attribute.String("gen_ai.operation.name", "invoke_agent"), attribute.String("gen_ai.output.messages", "answer")))
	_, span := raw.provider.Tracer("other").Start(ctx, "t", trace.WithAttributes(attribute.String("gen_ai.tool.name", "t"),
		attribute.String("gen_ai.tool.call.arguments", "arguments"), attribute.String("gen_ai.tool.call.result", "result")))
	span.End()
	agent.End()

	commitments := func(r *rig) (found []string) {
		for _, item := range r.sealed(t, 1)[0].Items() {
			for _, c := range []dbom.Commitment{item.Input, item.Output, item.Value, item.Text} {
				if !c.IsZero() {
					found = append(found, fmt.Sprintf("%x %s", c.Sum, c.Encoding))
				}
			}
		}
		return found
	}
	if want := commitments(raw); len(want) != 4 {
		t.Fatalf("the spans in the clear gave %d commitments", len(want))
	}
	expect(t, "commitments", commitments(committed), commitments(raw)...)
}

func TestSecretsOpenCommitmentsWithoutAKey(t *testing.T) {
	nonces := map[[32]byte]bool{}
	for range 2 {
		r := newRig(t, sdk.ExporterOptions{}, sdktrace.WithIDGenerator(new(sameIDs)))
		var secrets []sdk.Secret
		r.CommitmentKey, r.Keep = nil, func(s sdk.Secret) { secrets = append(secrets, s) }
		ctx, run := r.StartAgent(t.Context(), sdk.Agent{Name: "a"})
		r.callModel(ctx)
		run.End("answer", nil)

		sealed := r.sealed(t, 1)[0]
		var opened []string
		for _, secret := range secrets {
			opening, err := secret.Open(sealed)
			if err != nil {
				t.Fatal(err)
			}
			opened, nonces[secret.Nonce] = append(opened, opening.Member+"="+string(opening.Value)), true
			secret.Value += "!"
			if _, err := secret.Open(sealed); err == nil {
				t.Error("another value opens the commitment")
			}
		}
		expect(t, "openings", opened, "input=prompt", "output=reply", "value=answer", "text=answer")
	}
	if len(nonces) != 8 {
		t.Errorf("8 commitments have %d different nonces", len(nonces))
	}
}

func TestEvidenceOfOneCall(t *testing.T) {
	const orders = "dependency orders postgresql shop input observed none ok"
	sql := func(query string) func(*sdk.Step) { return func(s *sdk.Step) { s.SQL(postgres, query) } }
	for name, test := range map[string]struct {
		schema, arguments string
		record            func(*sdk.Step)
		want, gaps        []string
	}{
		"nothing shown":      {arguments: `{"note":"select a gift from Alice"}`, gaps: []string{"opaque-tool", "unnamed-dependency"}},
		"URN in an argument": {arguments: `{"urn":"` + ordersURN + `"}`, want: []string{"dependency " + ordersURN + " input observed none ok"}},
		"URN of a person":    {arguments: `{"owner":"urn:li:corpuser:alice"}`, gaps: []string{"opaque-tool"}},
		"cut argument":       {arguments: `{"q":"SELECT id FROM orders WHERE id IN (SELECT id FROM ref`, want: []string{orders}, gaps: []string{"unnamed-dependency"}},
		"cut query":          {record: sql("SELECT id FROM orders WHERE note = 'abc"), want: []string{orders}, gaps: []string{"unnamed-dependency"}},
		"procedure":          {record: sql("CALL refresh_prices(7)"), gaps: []string{"opaque-tool", "unnamed-dependency"}},
		"not SQL":            {record: sql("%%% " + canary), gaps: []string{"opaque-tool", "unnamed-dependency"}},
		"overlong table":     {record: sql(`SELECT 1 FROM orders, "` + strings.Repeat(canary, 30) + `"`), want: []string{orders}, gaps: []string{"unnamed-dependency"}},
		"bad schema":         {schema: "{", record: sql("SELECT 1 FROM orders"), want: []string{orders}, gaps: []string{"invalid-attribute"}},
		"two databases": {
			record: func(s *sdk.Step) {
				s.SQL(postgres, "SELECT 1 FROM orders")
				s.SQL(sdk.Database{Platform: "mysql"}, "SELECT 1 FROM orders")
			},
			want: []string{"dependency orders mysql input observed none ok", orders},
		},
		"stated columns stand": {
			arguments: `{"q":"SELECT id FROM orders WHERE id = 7"}`,
			record: func(s *sdk.Step) {
				s.SQL(postgres, "SELECT id FROM orders WHERE id = 7")
				s.Evidence(sdk.Evidence{Table: "orders", Database: postgres, Columns: []string{"id"}, Complete: true})
			},
			want: []string{"dependency orders postgresql shop input observed id complete ok"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, sdk.ExporterOptions{})
			ctx, run := r.StartAgent(t.Context(), sdk.Agent{Name: "a"})
			_, step := r.StartTool(ctx, sdk.Tool{Name: "t", Schema: test.schema, Database: postgres}, test.arguments)
			if test.record != nil {
				test.record(step)
			}
			step.End("", nil)
			run.End("", nil)
			sealed := r.sealed(t, 1)[0]
			expect(t, "dependencies", outline(sealed, dbom.TypeDependency), test.want...)
			expect(t, "gaps", sealed.Header().Gaps, test.gaps...)
		})
	}
}

func TestEvidenceIsNotLostToSpanLimits(t *testing.T) {
	const n = 500
	r := newRig(t, sdk.ExporterOptions{})
	ctx, run := r.StartAgent(t.Context(), sdk.Agent{Name: "a"})
	_, step := r.StartTool(ctx, sdk.Tool{Name: "t"}, "")
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			step.SQL(postgres, fmt.Sprintf("SELECT 1 FROM t%d", i))
			step.SQL(postgres, fmt.Sprintf("SELECT 2 FROM t%d", i))
			step.Evaluation(sdk.Evaluation{Name: fmt.Sprint("check", i)})
		})
	}
	wg.Wait()
	step.End("", errors.New("failed"))
	run.End("", nil)

	sealed := r.sealed(t, 1)[0]
	dependencies := outline(sealed, dbom.TypeDependency)
	if evaluations := outline(sealed, dbom.TypeEvaluation); len(dependencies) != n || len(evaluations) != n {
		t.Errorf("got %d dependencies and %d evaluations, want %d of each", len(dependencies), len(evaluations), n)
	}
	for _, line := range dependencies {
		if !strings.HasSuffix(line, " postgresql shop input observed none error") {
			t.Fatalf("got %s", line)
		}
	}
	expect(t, "gaps", sealed.Header().Gaps)
}

func TestWarnings(t *testing.T) {
	for want, test := range map[string]struct {
		sampler sdktrace.Sampler
		key     *dbom.CommitmentKey
		late    bool
	}{
		"is not sampled":   {sampler: sdktrace.NeverSample(), key: keys.Commitment},
		"able to open":     {sampler: sdktrace.AlwaysSample()},
		"that has ended":   {sampler: sdktrace.AlwaysSample(), key: keys.Commitment, late: true},
		"nothing is amiss": {sampler: sdktrace.AlwaysSample(), key: keys.Commitment},
	} {
		synctest.Test(t, func(t *testing.T) {
			var log strings.Builder
			r := newRig(t, sdk.ExporterOptions{}, sdktrace.WithSampler(test.sampler))
			r.CommitmentKey, r.Logger = test.key, slog.New(slog.NewTextHandler(&log, nil))
			for range 3 {
				_, run := r.StartAgent(t.Context(), sdk.Agent{Name: "a"})
				run.End("", nil)
				if test.late {
					run.Evidence(sdk.Evidence{Table: "orders"})
				}
				time.Sleep(40 * time.Second)
			}
			times := 2
			if want == "nothing is amiss" {
				times = 0
			}
			if strings.Count(log.String(), want) != times || strings.Count(log.String(), "\n") != times {
				t.Errorf("want %q %d times in:\n%s", want, times, &log)
			}
		})
	}
}

func TestNoProviderAndNoStep(t *testing.T) {
	var log strings.Builder
	pricingRun(t.Context(), &sdk.Recorder{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	if !strings.Contains(log.String(), "is not sampled") {
		t.Errorf("no warning without a tracer provider: %s", &log)
	}
	step := sdk.Current(t.Context())
	step.SQL(postgres, "SELECT 1 FROM orders")
	step.Evidence(sdk.Evidence{})
	step.Evaluation(sdk.Evaluation{})
	step.Usage(sdk.Usage{})
	step.End("", nil)
}

// BenchmarkToolCall has a bare span, with the content in the clear, as its baseline.
func BenchmarkToolCall(b *testing.B) {
	const arguments = `{"query":"SELECT c.name, sum(o.net_total) FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY 1"}`
	result, provider := strings.Repeat("row ", 1024), sdktrace.NewTracerProvider()
	b.Run("bare-span", func(b *testing.B) {
		for b.Loop() {
			_, span := provider.Tracer("bare").Start(b.Context(), "execute_tool run_sql")
			span.SetAttributes(attribute.String("gen_ai.tool.call.arguments", arguments), attribute.String("gen_ai.tool.call.result", result))
			span.End()
		}
	})
	b.Run("recorder", func(b *testing.B) {
		recorder := &sdk.Recorder{TracerProvider: provider, CommitmentKey: keys.Commitment}
		for b.Loop() {
			_, step := recorder.StartTool(b.Context(), sdk.Tool{Name: "run_sql"}, arguments)
			step.End(result, nil)
		}
	})
}
