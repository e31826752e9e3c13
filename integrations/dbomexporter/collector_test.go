//go:build integration && nightly

package dbomexporter_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

// overlay goes on top of the sample. Its second pipeline shares the exporter, and
// so sends it every span twice.
const overlay = `
receivers: {otlp: {protocols: {grpc: {endpoint: "%s"}, http: {endpoint: "127.0.0.1:0"}}}}
exporters: {dbom: {quiet_period: %s, database: "%s"}}
service:
  telemetry: {metrics: {level: none}, logs: {level: debug}}
  pipelines: {traces/again: {receivers: [otlp], exporters: [dbom]}}
`

type collector struct {
	cmd           *exec.Cmd
	address, file string
}

func startCollector(t *testing.T, h *clitest.Home, quiet time.Duration) *collector {
	t.Helper()
	binary := os.Getenv("COUNTERFOIL_TEST_COLLECTOR")
	if binary == "" {
		t.Fatal("COUNTERFOIL_TEST_COLLECTOR is not set; run the tests through scripts/nightly")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	dir := t.TempDir()
	c := &collector{address: free.Addr().String(), file: filepath.Join(dir, "log")}
	must(t, os.WriteFile(filepath.Join(dir, "overlay.yaml"), fmt.Appendf(nil, overlay, c.address, quiet, h.Database), 0o600))
	log, err := os.Create(c.file)
	must(t, err)
	defer log.Close()
	c.cmd = exec.Command(binary, "--config", "collector.yaml", "--config", filepath.Join(dir, "overlay.yaml"))
	c.cmd.Env, c.cmd.Stdout, c.cmd.Stderr = []string{"HOME=" + dir, "COUNTERFOIL_HOME=" + h.Dir}, log, log
	must(t, free.Close())
	must(t, c.cmd.Start())
	t.Cleanup(func() {
		c.kill()
		if t.Failed() {
			t.Log(c.logs())
		}
	})
	servetest.Eventually(t, "the Collector is ready", func() bool {
		if strings.Contains(c.logs(), "Error: ") {
			t.Fatal("the Collector did not start")
		}
		return strings.Contains(c.logs(), "Everything is ready")
	})
	return c
}

func (c *collector) kill() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
}

func (c *collector) logs() string {
	data, _ := os.ReadFile(c.file)
	return string(data)
}

// send records runs with the OpenTelemetry SDK, and returns their trace ids once
// the Collector has acknowledged them.
func (c *collector) send(t *testing.T, runs int) (traces []string) {
	t.Helper()
	recorder := tracetest.NewSpanRecorder()
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder), sdktrace.WithSampler(sdktrace.AlwaysSample())).Tracer("test")
	operation := func(name, key, value string) trace.SpanStartOption {
		return trace.WithAttributes(attribute.String("gen_ai.operation.name", name), attribute.String(key, value))
	}
	for range runs {
		ctx, agent := tracer.Start(t.Context(), "invoke_agent", operation("invoke_agent", "gen_ai.agent.name", "pricing_agent"))
		_, tool := tracer.Start(ctx, "execute_tool", operation("execute_tool", "gen_ai.tool.name", "run_sql"))
		tool.SetAttributes(attribute.String("gen_ai.tool.call.arguments", `{"sql":"SELECT id FROM commerce.orders WHERE note = '`+corpus.Canary+`'"}`))
		tool.End()
		agent.End()
		traces = append(traces, agent.SpanContext().TraceID().String())
	}
	client, err := otlptracegrpc.New(t.Context(), otlptracegrpc.WithEndpoint(c.address), otlptracegrpc.WithInsecure())
	must(t, err)
	t.Cleanup(func() { _ = client.Shutdown(context.Background()) })
	must(t, client.ExportSpans(t.Context(), recorder.Ended()))
	return traces
}

func TestRealCollector(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		h := clitest.New(t, database)
		// The quiet period leaves the first process no time to seal.
		killed := startCollector(t, h, 3*time.Second)
		traces := killed.send(t, 50)
		killed.kill()

		c := startCollector(t, h, 50*time.Millisecond)
		traces = append(traces, c.send(t, 50)...)
		ledger := &servetest.Server{Home: h}
		ledger.Settle(t)
		must(t, c.cmd.Process.Signal(syscall.SIGTERM))
		must(t, c.cmd.Wait())

		sealed, dir := map[string]int{}, t.TempDir()
		for i, r := range ledger.Receipts(t, len(traces)) {
			sealed[r.Header().TraceID]++
			must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".json")), r.Bytes(), 0o600))
		}
		for _, id := range traces {
			if sealed[id] != 1 {
				t.Errorf("trace %s has %d receipts", id, sealed[id])
			}
		}
		if verified := strings.Count(h.OK(t, "verify", "--json", dir), `"verdict":"valid"`); verified != len(traces) {
			t.Errorf("%d of %d receipts are valid", verified, len(traces))
		}
		if found := h.IDs(t, "list", "--agent", "pricing_agent", "--table", "commerce.orders", "--limit", "1000"); len(found) != len(traces) {
			t.Errorf("%d of %d receipts name the agent and its table", len(found), len(traces))
		}
		if n := strings.Count(c.logs(), `"workers": true`); n != 1 {
			t.Errorf("the pipelines started the exporter's workers %d times", n)
		}
		if strings.Contains(killed.logs()+c.logs(), corpus.Canary) {
			t.Error("the Collector's log holds content")
		}
	})
}
