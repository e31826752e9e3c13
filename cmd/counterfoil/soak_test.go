package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

var (
	soakTime = flag.Duration("soak", time.Minute, "how long BenchmarkSoak lasts")
	soakRate = flag.Int("soak-rate", 100, "runs a second in BenchmarkSoak")
)

const soakTables = 200

// soakWarm is the shortest soak in which caches fill early enough for growth to mean a leak.
const soakWarm = 10 * time.Minute

type soak struct {
	*testing.B
	hub     *datahubtest.Server
	serve   *servetest.Server
	runs    atomic.Int64
	samples []memorySample
	// profiles are files in profileDir, which outlasts the soak.
	profiles   []string
	profileDir string
}

// BenchmarkSoak keeps the real server busy with all kinds of work at once. It
// fails if memory grows, a run is lost, or the log does not audit clean.
func BenchmarkSoak(b *testing.B) {
	s := &soak{B: b, hub: datahubtest.New(b), profileDir: rt.Must(os.MkdirTemp("", "counterfoil-soak-"))}
	for table := range soakTables {
		s.hub.Put(soakTable(table), "schemaMetadata", soakSchema("numeric"))
	}
	home := clitest.New(b, "")
	home.DataHub = s.hub.URL
	// The stand-in keeps every Document in memory, so only quarantined runs get one.
	if err := os.WriteFile(filepath.Join(home.Dir, "config.yaml"), []byte("{publish: {receipts: quarantined}, changes: {reconcile_interval: 3m}}"), 0o600); err != nil {
		b.Fatal(err)
	}
	b.Setenv("GODEBUG", "memprofilerate=65536") // Go's own rate is too coarse to show a megabyte.
	s.serve = servetest.StartIn(b, home, "--quiet-period", "1s", "--amend-window", "2m", "--run-timeout", "1m", "--audit-interval", "4m")
	s.serve.Session(b)

	ctx, cancel := context.WithTimeout(b.Context(), *soakTime)
	defer cancel()
	var working sync.WaitGroup
	for _, work := range []struct {
		every time.Duration
		do    func()
	}{
		{time.Second / 5, s.sendRuns}, {time.Second, s.sendOddities}, {time.Second / 2, s.browse},
		{15 * time.Second, s.changeSchema}, {5 * time.Second, s.useCommands},
		{*soakTime / 180, s.sampleMemory}, {*soakTime / 48, s.takeProfile},
	} {
		working.Go(func() {
			for ticks := time.Tick(work.every); ctx.Err() == nil && !b.Failed(); <-ticks {
				work.do()
			}
		})
	}
	working.Wait()

	s.reportMemory()
	s.audit()
}

func soakTable(n int) string {
	return fmt.Sprintf("urn:li:dataset:(urn:li:dataPlatform:postgres,shop.t%d,PROD)", n)
}

func soakSchema(totalType string) string {
	const field = `{"fieldPath":%q,"nativeDataType":%q,"type":{"type":{"com.linkedin.schema.NumberType":{}}}}`
	return fmt.Sprintf(`{"schemaName":"t","platform":"urn:li:dataPlatform:postgres","version":0,"hash":"",
		"platformSchema":{"com.linkedin.schema.OtherSchema":{"rawSchema":""}},"fields":[`+field+`,`+field+`]}`, "id", "bigint", "total", totalType)
}

// addSpans adds those from first to last of the nth run: an agent, a tool, a query and a model call.
func addSpans(traces ptrace.Traces, n int64, first, last int) ptrace.Traces {
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for i, attributes := range []map[string]any{
		{"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": fmt.Sprint("agent-", n%20), "dbom.ref": fmt.Sprint("order-", n)},
		{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "run_sql", "gen_ai.tool.call.result": fmt.Sprintf("%02000d", n)},
		{"db.system.name": "postgresql", "db.query.text": fmt.Sprintf("SELECT total FROM shop.t%d WHERE id = %d", n%soakTables, n)},
		{"gen_ai.operation.name": "chat", "gen_ai.request.model": "small"},
	} {
		if i < first || i > last {
			continue
		}
		span := spans.AppendEmpty()
		span.SetTraceID(pcommon.TraceID{1, byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)})
		span.SetSpanID(pcommon.SpanID{byte(i + 1)})
		span.SetParentSpanID(pcommon.SpanID{byte(i)})
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Now().Add(-time.Second)))
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(time.Now()))
		_ = span.Attributes().FromRaw(attributes) // They are all strings.
	}
	return traces
}

func (s *soak) send(traces ptrace.Traces) {
	body := rt.Must(new(ptrace.ProtoMarshaler).MarshalTraces(traces))
	for s.serve.Post(s, body).Status == http.StatusServiceUnavailable {
		time.Sleep(time.Second)
	}
}

func (s *soak) sendRuns() {
	traces := ptrace.NewTraces()
	for range *soakRate / 5 {
		addSpans(traces, s.runs.Add(1), 0, 2)
	}
	s.send(traces)
}

// sendOddities sends a late span, which amends a receipt, and a malformed request.
func (s *soak) sendOddities() {
	if n := s.runs.Load() - 5*int64(*soakRate); n > 0 {
		s.send(addSpans(ptrace.NewTraces(), n, 3, 3))
	}
	if got := s.serve.Post(s, []byte(`{"resourceSpans":[`)); got.Status != http.StatusBadRequest {
		s.Errorf("a malformed request got %d", got.Status)
	}
}

func (s *soak) browse() {
	asset := url.QueryEscape(soakTable(rand.N(soakTables)))
	paths := []string{
		"/", "/receipts", "/campaigns", "/plans", "/trust", "/connections", "/receipts?q=" + asset, "/v1/overview", "/v1/receipts?asset=" + asset,
		"/v1/what-if?change=field-removed&field=total&asset=" + asset, fmt.Sprint("/v1/status?ref=order-", rand.N(s.runs.Load()+1)),
	}
	path := paths[rand.N(len(paths))]
	if got := s.serve.Get(s, path); got.Status != http.StatusOK && (got.Status != http.StatusNotFound || path != paths[len(paths)-1]) {
		s.Errorf("%s: %d %.200s", path, got.Status, got.Body)
	}
}

func (s *soak) changeSchema() {
	s.hub.Put(soakTable(rand.N(soakTables)), "schemaMetadata", soakSchema(fmt.Sprintf("numeric(%d)", rand.N(1000))))
}

// useCommands shares the ledger with other writers and readers.
func (s *soak) useCommands() {
	s.serve.Home.Fails(s, 1, "REVIEW", "gate", "call", "update_description", "--args", fmt.Sprintf(`{"entity_urn":%q}`, soakTable(rand.N(soakTables))))
	s.serve.Home.OK(s, "list")
}

func (s *soak) audit() {
	s.serve.Settle(s)
	s.serve.Stop(s)
	home := s.serve.Home
	var traces int64
	if err := home.SQL(s).QueryRow(`SELECT count(DISTINCT trace_id) FROM receipts WHERE kind = 'run'`).Scan(&traces); err != nil || traces != s.runs.Load() {
		s.Errorf("%d runs were sent, and %d have a receipt: %v", s.runs.Load(), traces, err)
	}
	bundle := filepath.Join(s.TempDir(), "all.jsonl")
	home.OK(s, "export", "--out", bundle)
	home.OK(s, "verify", "--complete", bundle)
	s.Logf("%d runs, %d campaigns; %s", traces, len(home.IDs(s, "campaigns")),
		regexp.MustCompile(`the ledger agrees.*`).FindString(home.Fails(s, 0, "the ledger agrees with its signed log", "doctor").Stdout))
}
