package mcptrace_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/sdk"
	"github.com/counterfoil-dev/counterfoil/sdk/mcptrace"
)

const (
	canary = "CANARY-7f3a9c"
	prices = "urn:li:dataset:(urn:li:dataPlatform:postgres,prices,PROD)"
)

type arguments struct {
	Query string `json:"query"`
}

func newServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "run_sql"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ arguments) (*mcp.CallToolResult, any, error) {
		sdk.Current(ctx).Evidence(sdk.Evidence{URN: prices})
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: canary + " from " + prices}}}, nil, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "refund"}, func(context.Context, *mcp.CallToolRequest, arguments) (*mcp.CallToolResult, any, error) {
		return nil, nil, errors.New("no order " + canary)
	})
	server.AddResource(&mcp.Resource{Name: "contract", URI: "file:///" + canary}, func(_ context.Context, r *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: r.Params.URI, Text: canary}}}, nil
	})
	return server
}

// converse makes a good call, a failed one and one to no tool, and reads a resource.
func converse(ctx context.Context, t *testing.T, client *mcp.Client, server *mcp.Server, recorder *sdk.Recorder) {
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer web.Close()
	session, err := client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: web.URL}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if _, err := session.ListTools(ctx, nil); err != nil {
		t.Fatal(err)
	}

	ctx, run := recorder.StartAgent(ctx, sdk.Agent{Name: "pricing"})
	defer run.End("answer", nil)
	query := &mcp.CallToolParams{Meta: mcp.Meta{"tenant": canary}, Name: "run_sql", Arguments: arguments{"SELECT id FROM orders WHERE note = '" + canary + "'"}}
	if result, err := session.CallTool(ctx, query); err != nil || result.IsError {
		t.Fatalf("run_sql: %v, %v", result, err)
	}
	if _, changed := query.Meta["traceparent"]; changed {
		t.Error("the caller's parameters were changed")
	}
	if result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "refund", Arguments: arguments{canary}}); err != nil || !result.IsError {
		t.Fatalf("refund: %v, %v", result, err)
	}
	if _, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "missing"}); err == nil {
		t.Fatal("a missing tool was called")
	}
	if _, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "file:///" + canary}); err != nil {
		t.Fatal(err)
	}
}

func TestEachCallCountsOnce(t *testing.T) {
	calls := []string{"retrieval resources/read ok", "tool missing unknown error", "tool refund irreversible error with schema", "tool run_sql unknown ok with schema"}
	for name, test := range map[string]struct {
		client, server bool
		receipts       int
		want           []string
	}{
		"both sides":  {true, true, 1, slices.Concat(calls, []string{"dependency orders observed ok", "dependency " + prices + " inferred ok", "dependency " + prices + " observed ok"})},
		"client only": {true, false, 1, slices.Concat(calls, []string{"dependency orders observed ok", "dependency " + prices + " inferred ok"})},
		// No context reaches the server, so each call is a trace of its own.
		"server only": {false, true, 5, []string{
			"retrieval resources/read ok", "tool missing unknown error", "tool refund irreversible error", "tool run_sql unknown ok",
			"dependency orders observed ok", "dependency " + prices + " inferred ok", "dependency " + prices + " observed ok",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			key, _ := dbom.NewCommitmentKey(make([]byte, 32))
			var receipts []*receipt.Receipt
			exporter, err := sdk.NewExporter(sdk.Keys{Issuer: ed25519.NewKeyFromSeed(make([]byte, 32)), Commitment: key},
				func(_ context.Context, r *receipt.Receipt) error {
					receipts = append(receipts, r)
					return nil
				}, sdk.ExporterOptions{})
			if err != nil {
				t.Fatal(err)
			}
			spans := tracetest.NewSpanRecorder()
			provider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter), sdktrace.WithSpanProcessor(spans))
			recorder := &sdk.Recorder{TracerProvider: provider, CommitmentKey: key}

			refund := sdk.Tool{Name: "refund", Effect: sdk.EffectIrreversible}
			client, server := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil), newServer()
			if test.client {
				client.AddSendingMiddleware(mcptrace.Client(recorder, refund))
			}
			if test.server {
				server.AddReceivingMiddleware(mcptrace.Server(recorder, refund))
			}
			converse(t.Context(), t, client, server, recorder)
			if err := provider.Shutdown(t.Context()); err != nil {
				t.Fatal(err)
			}

			if got, want := outline(receipts), slices.Sorted(slices.Values(test.want)); len(receipts) != test.receipts || !slices.Equal(got, want) {
				t.Errorf("got %d receipts with\n%s\nwant %d with\n%s", len(receipts), strings.Join(got, "\n"), test.receipts, strings.Join(want, "\n"))
			}
			checkSpans(t, spans.Ended(), test.client)
		})
	}
}

func outline(receipts []*receipt.Receipt) []string {
	var lines []string
	for _, r := range receipts {
		for _, it := range r.Items() {
			line := strings.Join(strings.Fields(fmt.Sprintln(it.Type, it.Name+it.Table+it.URN, it.Effect+it.State, it.Status)), " ")
			if it.Schema != "" {
				line += " with schema"
			}
			// Both sides report what a result only showed.
			if it.Type != dbom.TypeAgent && it.Type != dbom.TypeOutput && (it.State != "inferred" || !slices.Contains(lines, line)) {
				lines = append(lines, line)
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func checkSpans(t *testing.T, spans []sdktrace.ReadOnlySpan, propagated bool) {
	text, err := json.Marshal(tracetest.SpanStubsFromReadOnlySpans(spans))
	if err != nil || bytes.Contains(text, []byte(canary)) {
		t.Errorf("the spans hold content (%v): %s", err, text)
	}
	for _, want := range []string{`"tools/call run_sql"`, `"mcp.method.name"`, `"tool_error"`, `"-32602"`} {
		if !bytes.Contains(text, []byte(want)) {
			t.Errorf("no span has %s", want)
		}
	}
	for _, span := range spans {
		if span.SpanKind() == trace.SpanKindServer && span.Parent().IsRemote() != propagated {
			t.Errorf("%s has the parent %v", span.Name(), span.Parent())
		}
	}
}
