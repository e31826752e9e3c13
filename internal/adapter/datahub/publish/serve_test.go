//go:build integration

package publish_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	standin "github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

// request returns the nth run, whose one tool sends query to PostgreSQL unless it
// is empty.
func request(n int, query string) []byte {
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for i, attributes := range []map[string]any{
		{"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "pricing"},
		{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "run_sql"},
		{"db.system.name": "postgresql", "db.query.text": query},
	} {
		if i == 2 && query == "" {
			break
		}
		span := spans.AppendEmpty()
		span.SetTraceID(pcommon.TraceID{1, byte(n >> 8), byte(n)})
		span.SetSpanID(pcommon.SpanID{byte(i + 1)})
		span.SetParentSpanID(pcommon.SpanID{byte(i)})
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Date(2026, 3, 1, 9, 0, i, 0, time.UTC)))
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(time.Date(2026, 3, 1, 9, 0, 9-i, 0, time.UTC)))
		_ = span.Attributes().FromRaw(attributes) // They are all strings.
	}
	return receipttest.Must(new(ptrace.ProtoMarshaler).MarshalTraces(traces))
}

func TestKilledBetweenWriteAndReadBack(t *testing.T) {
	t.Parallel()
	together(t, map[string]bool{"publish": false, "serve": true}, func(t *testing.T, serve bool) {
		eachSite(t, func(t *testing.T, s *site) {
			ids := s.add(20, "pricing", standin.Orders)
			// The write is answered, and the read after it never is.
			// Serve also polls for changes, so only requests about Documents count.
			written, reading := false, make(chan struct{}, 1)
			s.server.Fail(standin.Fault{Match: func(r standin.Request) bool {
				if !strings.Contains(r.Path+string(r.Body), "document") {
					return false
				}
				written = written || r.Write
				if written && !r.Write && len(reading) == 0 {
					reading <- struct{}{}
				}
				return written && !r.Write
			}})
			awaitRead := func() {
				servetest.Eventually(t, "the read-back has begun", func() bool { return len(reading) > 0 })
			}
			if serve {
				killed := servetest.StartIn(t, s.Home)
				awaitRead()
				killed.Kill()
			} else {
				var output strings.Builder
				cmd := exec.CommandContext(t.Context(), servetest.Binary(t), append(s.Flags(), "publish", "--json")...)
				cmd.Stdout = &output
				must(t, cmd.Start())
				awaitRead()
				must(t, cmd.Process.Kill())
				if err := cmd.Wait(); err == nil || output.Len() > 0 {
					t.Errorf("before the read-back it said %q, and ended with %v", &output, err)
				}
			}
			s.server.Heal()
			s.Fails(t, 0, "pending: 20 receipts", "doctor")
			// Only the table's rolling Document is left to write.
			documents := s.server.Receipts()
			s.server.Fail(standin.Fault{Match: func(r standin.Request) bool {
				for _, document := range documents {
					if r.Write && strings.Contains(string(r.Body), `"urn":"`+document) {
						t.Errorf("%s was written again", document)
					}
				}
				return false
			}})
			s.Fails(t, 0, "already had 20 receipts", "publish")
			s.holdsOnce(ids)
		})
	})
}

func TestServeIngestsWhileDataHubIsDown(t *testing.T) {
	t.Parallel()
	eachSite(t, func(t *testing.T, s *site) {
		s.write("config.yaml", "{publish: {receipts: all}, datahub: {token_file: token}}")
		s.write("token", "first\n")
		s.server.Set(standin.Switches{Token: "second"})
		serve := servetest.StartIn(t, s.Home)
		serve.Send(t, request(0, "SELECT id FROM commerce.orders"))
		for n := range 5 {
			serve.Send(t, request(1+n, ""))
		}
		serve.Receipts(t, 5)
		servetest.Eventually(t, "the failure is logged", func() bool { return strings.Contains(serve.Logs(), `"job":"publish"`) })
		if metrics := serve.Get(t, "/metrics").Body; !strings.Contains(metrics, "counterfoil_publish_owed 5") {
			t.Errorf("the metrics:\n%s", metrics)
		}

		// A rotated token ends the outage, and the run that waited gets its dataset.
		s.write("token", "second\n")
		if used := columns(serve.Receipts(t, 6)[5]); used[standin.Orders] != "[id] complete" {
			t.Errorf("the columns are %q", used)
		}
		s.await(6)
		s.holdsOnce(s.IDs(t, "list"))
	})
}

func TestACatalogOutageBecomesAGapAndHoldsUpNoOtherRun(t *testing.T) {
	t.Parallel()
	eachSite(t, func(t *testing.T, s *site) {
		const wait = 8 * time.Second
		s.write("config.yaml", "{catalog: {wait: "+wait.String()+"}, datahub: {timeout: 1h}}")
		s.server.Fail(standin.Fault{})
		serve := servetest.StartIn(t, s.Home)
		sent := time.Now()
		serve.Send(t, request(0, "SELECT id FROM commerce.orders"))
		for n := 1; n <= 3; n++ {
			serve.Send(t, request(n, ""))
			if sealed := serve.Receipts(t, n); len(columns(sealed[n-1])) > 0 {
				t.Fatal("a run with no table waited as long as one with a table")
			}
		}
		held := serve.Receipts(t, 4)[3]
		if waited := time.Since(sent); waited < wait || !slices.Contains(held.Header().Gaps, "catalog-unavailable") {
			t.Errorf("sealed after %v with the gaps %q", waited, held.Header().Gaps)
		}
		// Each pause begins with a lookup that the whole batch waits for.
		if pauses := strings.Count(serve.Logs(), "cannot read the catalog"); pauses != 1 {
			t.Errorf("sealing waited for the catalog %d times", pauses)
		}
	})
}
