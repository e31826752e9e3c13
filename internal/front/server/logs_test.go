package server_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestLogsAndMetrics(t *testing.T) {
	t.Parallel()
	s := servetest.Start(t)
	capture := func(framework, file string) []byte {
		body, err := os.ReadFile(testenv.Path("testdata", "frameworks", framework, "capture", file))
		require.NoError(t, err)
		return body
	}
	conn := dial(t, s.OTLPGRPC)
	// Logs come first, so that no receipt is sealed without them.
	for _, signal := range [][2]string{{"metrics", "metrics.v1.Metrics"}, {"logs", "logs.v1.Logs"}, {"traces", "trace.v1.Trace"}} {
		file := signal[0] + "-001.pb"
		answer := servetest.Do(t, "POST", s.OTLPHTTP+"/v1/"+signal[0], capture("openai", file), "Content-Type", "application/x-protobuf")
		wantAnswer(t, answer, 200, "")
		require.NoError(t, invoke(t.Context(), conn, "/opentelemetry.proto.collector."+signal[1]+"Service/Export", capture("adk", file)))
	}
	wantAnswer(t, servetest.Do(t, "POST", s.OTLPHTTP+"/v1/logs", capture("gemini-cli", "logs-001.json"), "Content-Type", "application/json"), 200, "{}")
	for _, r := range s.Receipts(t, 2) {
		gaps := r.Header().Gaps
		require.False(t, slices.Contains(gaps, "opaque-tool") || slices.Contains(gaps, "unrecorded-call"), gaps)
		require.Contains(t, string(r.Bytes()), `"tool-sql"`)
	}
	s.Stop(t)
	require.False(t, strings.Contains(s.Logs(), "CANARY-"))
}
