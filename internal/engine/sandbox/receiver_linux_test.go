package sandbox

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

func receiving(t *testing.T, spans func([]byte) error) (context.Context, string) {
	ctx, end := context.WithCancelCause(t.Context())
	r, listener := newReceiver(newBudget(4096, end), end, spans), must(net.Listen("tcp", "127.0.0.1:0"))
	r.serve(listener)
	t.Cleanup(r.close)
	return ctx, "http://" + listener.Addr().String()
}

func TestReceiver(t *testing.T) {
	for name, connect := range map[string]func(url string) otlptrace.Client{
		"http": func(url string) otlptrace.Client {
			return otlptracehttp.NewClient(otlptracehttp.WithEndpointURL(url+httpRoute), otlptracehttp.WithCompression(otlptracehttp.GzipCompression))
		},
		"grpc": func(url string) otlptrace.Client { return otlptracegrpc.NewClient(otlptracegrpc.WithEndpointURL(url)) },
		"grpc with gzip": func(url string) otlptrace.Client {
			return otlptracegrpc.NewClient(otlptracegrpc.WithEndpointURL(url), otlptracegrpc.WithCompressor("gzip"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			received := make(chan []byte, 2)
			run, url := receiving(t, func(request []byte) error { received <- request; return nil })
			client := connect(url)
			must(0, client.Start(t.Context()))
			defer func() { _ = client.Stop(t.Context()) }()
			send := func(name string) error {
				span := &tracepb.Span{TraceId: []byte("0123456789abcdef"), SpanId: []byte("01234567"), Name: name}
				return client.UploadTraces(t.Context(), []*tracepb.ResourceSpans{{ScopeSpans: []*tracepb.ScopeSpans{{Spans: []*tracepb.Span{span}}}}})
			}
			if err := send("small"); err != nil || must(tracefile.DecodeProto(<-received)).SpanCount() != 1 {
				t.Fatalf("got %v", err)
			}
			if err := send(strings.Repeat("n", 5000)); err == nil || !errors.Is(context.Cause(run), limitMet(OutputLimit)) || len(received) > 0 {
				t.Errorf("got %v, and the run ended with %v", err, context.Cause(run))
			}
		})
	}
}

func TestUnreadableSpansEndTheRun(t *testing.T) {
	run, url := receiving(t, discardSpans)
	response, err := http.Post(url+httpRoute, "application/json", strings.NewReader(`{"resourceSpans":[canary`))
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	if err := context.Cause(run); err == nil || strings.Contains(err.Error(), "canary") {
		t.Errorf("got %v", err)
	}
}
