package sdk_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"slices"
	"strings"
	"sync"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/sdk"
)

const (
	canary    = "CANARY-7f3a9c"
	ordersURN = "urn:li:dataset:(urn:li:dataPlatform:postgres,commerce.orders,PROD)"
	eventsURN = "urn:li:dataset:(urn:li:dataPlatform:kafka,checkout.order_events,PROD)"
)

var (
	postgres = sdk.Database{Platform: "postgresql", Name: "shop"}
	keys     = func() sdk.Keys {
		key, _ := dbom.NewCommitmentKey(bytes.Repeat([]byte{7}, 32))
		return sdk.Keys{Issuer: ed25519.NewKeyFromSeed(make([]byte, 32)), Commitment: key}
	}()
)

// A rig is a recorder whose spans are kept, and sealed as they end.
type rig struct {
	*sdk.Recorder
	provider *sdktrace.TracerProvider
	exporter *sdk.Exporter
	spans    *tracetest.SpanRecorder

	mu       sync.Mutex
	receipts []*receipt.Receipt
	failure  error
}

func newRig(t testing.TB, options sdk.ExporterOptions, more ...sdktrace.TracerProviderOption) *rig {
	r := &rig{spans: tracetest.NewSpanRecorder()}
	var err error
	if r.exporter, err = sdk.NewExporter(keys, r.store, options); err != nil {
		t.Fatal(err)
	}
	r.provider = sdktrace.NewTracerProvider(append(more, sdktrace.WithSyncer(r.exporter), sdktrace.WithSpanProcessor(r.spans))...)
	r.Recorder = &sdk.Recorder{TracerProvider: r.provider, CommitmentKey: keys.Commitment}
	t.Cleanup(func() { _ = r.provider.Shutdown(context.Background()) })
	return r
}

func (r *rig) store(_ context.Context, sealed *receipt.Receipt) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		r.receipts = append(r.receipts, sealed)
	}
	return r.failure
}

func (r *rig) failWith(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failure = err
}

// sealed returns the receipts so far, of which there must be n.
func (r *rig) sealed(t testing.TB, n int) []*receipt.Receipt {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.receipts) != n {
		t.Fatalf("got %d receipts, want %d", len(r.receipts), n)
	}
	return slices.Clone(r.receipts)
}

// callModel records a whole call.
func (r *rig) callModel(ctx context.Context) {
	_, call := r.StartModel(ctx, sdk.Model{Name: "gpt-4o"}, "prompt")
	call.End("reply", nil)
}

// pricingRun uses every part of the recorder, with the canary in all content.
func pricingRun(ctx context.Context, recorder *sdk.Recorder) {
	ctx, run := recorder.StartAgent(ctx, sdk.Agent{Name: "pricing", Version: "1.2.0", Refs: []string{"quote-17"}})

	_, model := recorder.StartModel(ctx, sdk.Model{Name: "gpt-4o", Provider: "openai"}, "prompt "+canary)
	model.Usage(sdk.Usage{ResponseModel: "gpt-4o-2024-08-06", ResponseID: "chatcmpl-1", InputTokens: 120, OutputTokens: 30})
	model.End("reply "+canary, nil)

	_, query := recorder.StartTool(ctx, sdk.Tool{Name: "run_sql", Effect: sdk.EffectRead, Schema: `{ "type": "object" }`, Database: postgres},
		`{"query":"SELECT \"`+canary+`\" FROM commerce.orders WHERE note = '`+canary+`'"}`)
	query.End("rows "+canary+" from "+eventsURN, nil)

	_, email := recorder.StartTool(ctx, sdk.Tool{Name: "send_email", Effect: sdk.EffectIrreversible, ReadsNothing: true}, canary)
	email.End("", refusal("mailbox "+canary+" is full"))

	inner, researcher := recorder.StartAgent(ctx, sdk.Agent{Name: "researcher"})
	_, search := recorder.StartRetrieval(inner, "contracts", "terms of "+canary)
	search.End("documents "+canary, nil)
	sdk.Current(inner).SQL(postgres, "INSERT INTO audit.log (line) VALUES ('"+canary+"') -- "+canary)
	researcher.End("findings "+canary, nil)

	run.Evidence(sdk.Evidence{URN: ordersURN, Columns: []string{"net_total"}, Complete: true, Role: sdk.RoleConstraint})
	run.Evaluation(sdk.Evaluation{Name: "margin", Score: new(0.25), Label: "pass"})
	run.End("answer "+canary, nil)
}

type refusal string

func (r refusal) Error() string { return string(r) }

// outline has one sorted line for each item of the given types, or of all.
func outline(r *receipt.Receipt, types ...string) []string {
	var lines []string
	for _, it := range r.Items() {
		if len(types) == 0 || slices.Contains(types, it.Type) {
			lines = append(lines, strings.Join(slices.DeleteFunc([]string{
				it.Type, it.Name, it.URN, it.Table, it.Version, it.Provider, it.ResponseModel, it.Platform, it.Database, it.Effect,
				it.Role, it.State, strings.Join(it.Columns, ","), it.ColumnCoverage, it.Score, it.Label, it.Status,
			}, func(s string) bool { return s == "" }), " "))
		}
	}
	slices.Sort(lines)
	return lines
}

func expect(t testing.TB, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got\n\t%s\nwant\n\t%s", what, strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}
