package sdk_test

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/otlp"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/sdk"
)

// These are a little past the defaults.
const (
	quiet   = 7 * time.Second
	timeout = 10*time.Minute + quiet
)

// foreignRun is what another instrumentation sends: content in the clear, in
// attributes of every type.
func foreignRun(ctx context.Context, tracer trace.Tracer) {
	ctx, agent := tracer.Start(ctx, "support", trace.WithAttributes(
		attribute.String("openinference.span.kind", "AGENT"), attribute.String("output.value", "answer \xff"+canary)))
	inner, tool := tracer.Start(ctx, "lookup", trace.WithAttributes(
		attribute.String("gen_ai.tool.name", "lookup"),
		attribute.KeyValue{Key: "gen_ai.tool.call.arguments", Value: attribute.MapValue(
			attribute.Float64("limit", 1.5), attribute.IntSlice("ids", []int{1, 2}), attribute.Bool("all", true))},
		attribute.KeyValue{Key: "gen_ai.tool.call.result", Value: attribute.ByteSliceValue([]byte(canary))}))
	_, query := tracer.Start(inner, "SELECT", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("db.system.name", "postgresql"), attribute.String("db.query.text", "SELECT id FROM tickets WHERE note = '"+canary+"'")))
	query.End()
	tool.End()
	agent.End()
}

func TestSameReceiptsAsOverOTLP(t *testing.T) {
	options := sdk.ExporterOptions{
		Settings: otlp.Settings{Tools: map[string]otlp.Tool{"lookup": {Effect: "read"}}},
		Catalog: func(r otlp.Reference) (otlp.Asset, error) {
			return otlp.Asset{URN: ordersURN, Columns: []string{"id"}}, nil
		},
	}
	compiler, _ := otlp.NewCompiler(keys.Commitment, options.Settings)
	var mu sync.Mutex
	var facts []otlp.Fact
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		for traces, err := range otlp.Read(request.Body) {
			if err != nil {
				t.Error(err)
				return
			}
			reduced, _ := compiler.Reduce(traces)
			facts = append(facts, reduced...)
		}
	}))
	defer server.Close()
	overHTTP, err := otlptracehttp.New(t.Context(), otlptracehttp.WithEndpointURL(server.URL+"/v1/traces"))
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t, options, sdktrace.WithBatcher(overHTTP), sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", "shop"))))
	var wg sync.WaitGroup
	for range 10 {
		wg.Go(func() { pricingRun(t.Context(), r.Recorder) })
		wg.Go(func() { foreignRun(t.Context(), r.provider.Tracer("foreign")) })
	}
	wg.Go(func() { foreignRun(fromAnotherProcess(t.Context()), r.provider.Tracer("foreign")) })
	wg.Wait()
	if err := r.provider.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}

	var got, want []string
	for _, sealed := range r.sealed(t, 21) {
		got = append(got, sealed.ID())
		if strings.Contains(string(sealed.Bytes()), canary) {
			t.Errorf("%s holds content", sealed.ID())
		}
	}
	mu.Lock()
	defer mu.Unlock()
	for _, run := range otlp.Group(facts) {
		doc, err := compiler.Compile(run, options.Catalog)
		if err != nil {
			t.Fatal(err)
		}
		sealed, err := receipt.Seal(doc, keys.Issuer)
		if err != nil {
			t.Fatal(err)
		}
		want = append(want, sealed.ID())
	}
	expect(t, "ids", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))...)
}

func fromAnotherProcess(ctx context.Context) context.Context {
	return trace.ContextWithRemoteSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{9}, SpanID: trace.SpanID{9}, TraceFlags: trace.FlagsSampled,
	}))
}

// inFakeTime runs a test in which sleeping takes no time.
func inFakeTime(t *testing.T, name string, options sdk.ExporterOptions, test func(*testing.T, *rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, newRig(t, options)) })
	})
}

func TestWhenRunsAreSealed(t *testing.T) {
	agent, defaults := sdk.Agent{Name: "a"}, sdk.ExporterOptions{}
	inFakeTime(t, "pauses do not split a run", defaults, func(t *testing.T, r *rig) {
		ctx, run := r.StartAgent(t.Context(), agent)
		for range 3 {
			r.callModel(ctx)
			time.Sleep(9 * time.Minute)
		}
		r.sealed(t, 0)
		run.End("", nil)
		expect(t, "gaps", r.sealed(t, 1)[0].Header().Gaps)
		time.Sleep(2 * timeout)
		r.sealed(t, 1)
	})
	inFakeTime(t, "a remote parent waits for quiet", defaults, func(t *testing.T, r *rig) {
		pricingRun(fromAnotherProcess(t.Context()), r.Recorder)
		time.Sleep(4 * time.Second)
		r.sealed(t, 0)
		time.Sleep(quiet)
		expect(t, "gaps", r.sealed(t, 1)[0].Header().Gaps)
	})
	inFakeTime(t, "a step that outlives the root is waited for", defaults, func(t *testing.T, r *rig) {
		ctx, request := r.provider.Tracer("http").Start(t.Context(), "POST")
		ctx, run := r.StartAgent(ctx, agent)
		r.callModel(ctx)
		request.End()
		time.Sleep(time.Minute)
		r.sealed(t, 0)
		run.End("", nil)
		time.Sleep(quiet)
		expect(t, "gaps", r.sealed(t, 1)[0].Header().Gaps)
	})
	inFakeTime(t, "a time-out leaves a gap that the root closes", defaults, func(t *testing.T, r *rig) {
		ctx, run := r.StartAgent(t.Context(), agent)
		r.callModel(ctx)
		time.Sleep(timeout)
		expect(t, "gaps", r.sealed(t, 1)[0].Header().Gaps, "missing-parent", "no-agent-span")
		run.End("", nil)
		sealed := r.sealed(t, 2)
		expect(t, "gaps", sealed[1].Header().Gaps)
		expect(t, "amends", sealed[1].Header().Amends, sealed[0].ID())
	})
	inFakeTime(t, "late spans amend", defaults, func(t *testing.T, r *rig) {
		ctx, run := r.StartAgent(t.Context(), agent)
		run.End("", nil)
		for n := 2; n <= 3; n++ {
			r.callModel(ctx)
			r.callModel(ctx)
			time.Sleep(quiet)
			sealed := r.sealed(t, n)
			expect(t, "amends", sealed[n-1].Header().Amends, sealed[n-2].ID())
			if models := outline(sealed[n-1], dbom.TypeModel); len(models) != 2*(n-1) {
				t.Errorf("amendment %d has %d model calls", n-1, len(models))
			}
		}
		if err := r.exporter.ExportSpans(t.Context(), r.spans.Ended()); err != nil {
			t.Fatal(err)
		}
		time.Sleep(2 * timeout)
		r.sealed(t, 3)

		r.callModel(ctx)
		time.Sleep(timeout)
		expect(t, "gaps once forgotten", r.sealed(t, 4)[3].Header().Gaps, "missing-parent", "no-agent-span")
	})
	inFakeTime(t, "shutdown seals what is unfinished", defaults, func(t *testing.T, r *rig) {
		ctx, _ := r.StartAgent(t.Context(), agent)
		r.callModel(ctx)
		if err := errors.Join(r.exporter.Shutdown(t.Context()), r.exporter.Shutdown(t.Context())); err != nil {
			t.Fatal(err)
		}
		expect(t, "gaps", r.sealed(t, 1)[0].Header().Gaps, "missing-parent", "no-agent-span")
		if r.exporter.ExportSpans(t.Context(), r.spans.Ended()) == nil {
			t.Error("spans are accepted after shutdown")
		}
	})
	inFakeTime(t, "a failed sink is tried again", defaults, func(t *testing.T, r *rig) {
		full := errors.New("the disk is full")
		r.failWith(full)
		pricingRun(t.Context(), r.Recorder)
		time.Sleep(quiet)
		r.failWith(nil)
		time.Sleep(quiet)
		expect(t, "gaps", r.sealed(t, 1)[0].Header().Gaps)

		r.failWith(full)
		pricingRun(t.Context(), r.Recorder)
		if err := r.exporter.Shutdown(t.Context()); !errors.Is(err, full) {
			t.Errorf("Shutdown returned %v", err)
		}
	})
	inFakeTime(t, "finished traces make room first", sdk.ExporterOptions{MaxSpans: 10}, func(t *testing.T, r *rig) {
		ctx, slow := r.StartAgent(t.Context(), agent)
		r.callModel(ctx)
		for range 5 {
			pricingRun(t.Context(), r.Recorder)
		}
		slow.End("", nil)
		last := r.sealed(t, 6)[5]
		expect(t, "gaps", last.Header().Gaps)
		expect(t, "models", outline(last, dbom.TypeModel), "model gpt-4o ok")
	})
	inFakeTime(t, "a run that does not fit is never signed as whole", sdk.ExporterOptions{MaxSpans: 10}, func(t *testing.T, r *rig) {
		ctx, run := r.StartAgent(t.Context(), agent)
		for range 15 {
			r.callModel(ctx)
		}
		run.End("", nil)
		sealed := r.sealed(t, 2)
		expect(t, "gaps of the first part", sealed[0].Header().Gaps, "missing-parent", "no-agent-span")
		expect(t, "gaps of the rest", sealed[1].Header().Gaps, "unreadable-spans")
		if n := len(outline(sealed[0], dbom.TypeModel)) + len(outline(sealed[1], dbom.TypeModel)); n != 15 {
			t.Errorf("the parts have %d calls", n)
		}
	})
}

func TestNewExporterRefuses(t *testing.T) {
	p256, _ := ecdsa.GenerateKey(elliptic.P256(), nil)
	sink := sdk.SaveIn(t.TempDir())
	for want, test := range map[string]struct {
		keys    sdk.Keys
		sink    sdk.Sink
		options sdk.ExporterOptions
	}{
		"sink":           {keys: keys},
		"signing key":    {keys: sdk.Keys{Commitment: keys.Commitment}, sink: sink},
		"commitment key": {keys: sdk.Keys{Issuer: keys.Issuer}, sink: sink},
		"Ed25519":        {keys: sdk.Keys{Issuer: keys.Issuer, Cosigners: []crypto.Signer{p256}, Commitment: keys.Commitment}, sink: sink},
		"negative":       {keys, sink, sdk.ExporterOptions{MaxSpans: -1}},
	} {
		if _, err := sdk.NewExporter(test.keys, test.sink, test.options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a mention of %q", err, want)
		}
	}
}

func TestKeysFromFilesToReceiptsInFiles(t *testing.T) {
	dir, out := t.TempDir(), filepath.Join(t.TempDir(), "new")
	if _, err := sdk.ReadKeys(dir); !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), "counterfoil init") {
		t.Errorf("with no keys, got %v", err)
	}
	if err := errors.Join(keyfile.CreateSigner(filepath.Join(dir, keyfile.Issuer)), keyfile.CreateSigner(filepath.Join(dir, "cosigner-1.pem")),
		keyfile.CreateCommitmentKey(filepath.Join(dir, keyfile.Commitment))); err != nil {
		t.Fatal(err)
	}
	keys, err := sdk.ReadKeys(dir)
	if err != nil {
		t.Fatal(err)
	}
	exporter, err := sdk.NewExporter(keys, sdk.SaveIn(out), sdk.ExporterOptions{})
	if err != nil {
		t.Fatal(err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))
	pricingRun(t.Context(), &sdk.Recorder{TracerProvider: provider, CommitmentKey: keys.Commitment})
	if err := provider.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob(filepath.Join(out, "*.dbom.json"))
	if len(files) != 1 {
		t.Fatalf("got the files %v", files)
	}
	data, _ := os.ReadFile(files[0])
	sealed, err := receipt.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	if err := sealed.CheckSignatures(); err != nil || len(sealed.Signers()) != 2 {
		t.Errorf("got %d signatures: %v", len(sealed.Signers()), err)
	}
}
