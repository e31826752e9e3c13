//go:build integration && nightly && linux

package server_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
)

// COUNTERFOIL_TEST_KILLS sets another number of kills.
func TestAThousandKillsBehindPgBouncer(t *testing.T) {
	kills := must(strconv.Atoi(cmp.Or(os.Getenv("COUNTERFOIL_TEST_KILLS"), "1000")))
	direct := clitest.New(t, dbtest.Postgres(t))
	pooled := *direct
	pooled.Database = dbtest.PgBouncer(t, direct.Database)
	tr := startTrial(t, &pooled, 2)
	tr.home, tr.db = direct, direct.SQL(t)

	// A server that reads a policy whose window has just opened cannot sign the runs
	// that are waiting.
	path := filepath.Join(direct.Dir, "trust.json")
	policy := must(os.ReadFile(path))
	usePolicy := func(content []byte) {
		check(t, os.WriteFile(path+".new", content, 0o600))
		check(t, os.Rename(path+".new", path))
	}
	mostWaiting := 0
	for range kills {
		next := policy
		if rand.N(5) == 0 {
			window := fmt.Sprintf(`"not_before": %q, "roles"`, time.Now().UTC().Format(time.RFC3339))
			next = bytes.ReplaceAll(policy, []byte(`"roles"`), []byte(window))
		}
		usePolicy(next)
		time.Sleep(rand.N(150 * time.Millisecond))
		tr.witness()
		victim := &tr.replicas[rand.N(2)]
		victim.Store(victim.Load().Restart(t))
		var waiting int
		check(t, tr.db.QueryRow(`SELECT count(*) FROM trace_states WHERE status = 'waiting'`).Scan(&waiting))
		mostWaiting = max(mostWaiting, waiting)
	}
	usePolicy(policy)
	t.Logf("%d kills, and up to %d traces waiting for the signer", kills, mostWaiting)
	if mostWaiting == 0 {
		t.Error("signing never failed")
	}
	// The test's own queries do not go through the pooler.
	tr.replicas[0].Load().Home = direct
	tr.judge()
}

// manyQueries returns a request with database spans under the span 1 of a trace.
func manyQueries(trace byte, from, n int) []byte {
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for i := from; i < from+n; i++ {
		s := addSpan(spans, trace, uint64(10+i), 1)
		s.Attributes().PutStr("db.system.name", "postgresql")
		s.Attributes().PutStr("db.query.text", fmt.Sprintf("SELECT id, total FROM shop.orders_%d WHERE id = $1", i))
	}
	return tracetest.Proto(traces)
}

func addSpan(spans ptrace.SpanSlice, trace byte, id, parent uint64) ptrace.Span {
	s := spans.AppendEmpty()
	s.SetTraceID(pcommon.TraceID{trace})
	s.SetSpanID(pcommon.SpanID(binary.BigEndian.AppendUint64(nil, id)))
	s.SetParentSpanID(pcommon.SpanID(binary.BigEndian.AppendUint64(nil, parent)))
	s.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Now()))
	s.SetEndTimestamp(s.StartTimestamp() + 1000)
	return s
}

func agentOf(trace byte) []byte {
	traces := ptrace.NewTraces()
	s := addSpan(traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans(), trace, 1, 0)
	s.Attributes().PutStr("gen_ai.operation.name", "invoke_agent")
	return tracetest.Proto(traces)
}

func TestALargeTraceStaysUnder512MB(t *testing.T) {
	for name, c := range map[string]struct {
		spans, batch int
		agent        bool
	}{
		"no agent":        {800_000, 8000, false},
		"an agent":        {800_000, 8000, true},
		"huge requests":   {800_000, 200_000, true},
		"the largest run": {24_999, 24_999, true},
	} {
		t.Run(name, func(t *testing.T) {
			dbtest.Each(t, func(t *testing.T, database string) {
				s := servetest.StartIn(t, clitest.New(t, database))
				others := 0
				for from := 0; from < c.spans; from += c.batch {
					body := manyQueries(1, from, c.batch)
					servetest.Eventually(t, "it is accepted", func() bool { return s.Post(t, body).Status == http.StatusOK })
					s.Send(t, newBody())
					others++
				}
				if c.agent {
					s.Send(t, agentOf(1))
				}
				s.Settle(t)
				receipts := s.Receipts(t, 0)
				if c.agent {
					others++
				}
				if len(receipts) != others {
					t.Errorf("got %d receipts, want %d", len(receipts), others)
				}
				for _, r := range receipts {
					h := r.Header()
					if want := c.spans > 25_000 && h.TraceID == (pcommon.TraceID{1}).String(); slices.Contains(h.Gaps, "late-spans") != want {
						t.Errorf("trace %s has the gaps %v", h.TraceID, h.Gaps)
					}
				}
				status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID())))
				peak := must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))) * 1024 / 1e6
				t.Logf("the peak is %d MB", peak)
				if peak >= 512 {
					t.Error("that is too much")
				}
			})
		})
	}
}
