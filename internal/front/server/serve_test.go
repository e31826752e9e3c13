package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
)

func TestServeGivesTheReceiptsOfCompile(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	var folders []corpus.Folder
	t.Run("read the corpus", func(t *testing.T) {
		corpus.Each(t, func(_ *testing.T, f corpus.Folder) { folders = append(folders, f) })
	})
	asCaptured := func(t *testing.T, s *servetest.Server) {
		for _, f := range folders {
			s.SendFiles(t, f.Bodies...)
		}
	}
	// Each way has the quiet period that it needs: longer than any hitch between
	// two requests, or shorter than its pause.
	for _, way := range []struct {
		name, quiet string
		send        func(*testing.T, *servetest.Server)
	}{
		{"as captured", "2s", asCaptured},
		{"twice, and again once sealed", "1s", func(t *testing.T, s *servetest.Server) {
			for _, f := range folders {
				s.SendFiles(t, slices.Concat(f.Bodies, f.Bodies)...)
			}
			s.Receipts(t, len(folders)/2)
			asCaptured(t, s)
		}},
		{"span by span in reverse, over gRPC", "2s", func(t *testing.T, s *servetest.Server) {
			conn := dial(t, s.OTLPGRPC)
			for _, f := range folders {
				for _, span := range slices.Backward(corpus.Split(f.Requests(t)...)) {
					check(t, export(t.Context(), conn, span))
				}
			}
		}},
		{"with a pause in the middle", "50ms", func(t *testing.T, s *servetest.Server) {
			var before, after []byte
			for _, f := range folders {
				spans := inOrderOfEnding(f.Requests(t)...)
				before = append(before, tracetest.Proto(tracetest.Merge(spans[:len(spans)/2]...))...)
				after = append(after, tracetest.Proto(tracetest.Merge(spans[len(spans)/2:]...))...)
			}
			s.Send(t, before)
			time.Sleep(500 * time.Millisecond)
			s.Send(t, after)
		}},
	} {
		t.Run(way.name, func(t *testing.T) {
			t.Parallel()
			dbtest.Each(t, func(t *testing.T, database string) {
				home := clitest.New(t, database)
				s := servetest.StartIn(t, home, "--quiet-period", way.quiet, "--run-timeout", "2500ms", "--log-level", "debug")
				way.send(t, s)
				var want []string
				for _, f := range folders {
					want = append(want, home.IDs(t, append([]string{"compile", "--no-ledger"}, f.Bodies...)...)...)
				}
				s.Settle(t)
				sameIDs(t, s.Receipts(t, 0), slices.Compact(slices.Sorted(slices.Values(want))))
				// Killed, it leaves its journal behind.
				s.Kill()
				for place, data := range everythingKept(t, s) {
					for _, f := range folders {
						if leak := f.Leak(data); leak != "" {
							t.Errorf("%s holds %q of %s", place, leak, f.Name)
						}
					}
				}
			})
		})
	}
}

func everythingKept(t *testing.T, s *servetest.Server) map[string][]byte {
	kept := map[string][]byte{"the log": []byte(s.Logs())}
	check(t, filepath.WalkDir(s.Home.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			kept[entry.Name()], err = os.ReadFile(path)
		}
		if errors.Is(err, fs.ErrNotExist) { // Locks come and go.
			return nil
		}
		return err
	}))
	if s.Home.Database == "" {
		if len(kept["ledger.db-wal"]) == 0 {
			t.Error("there is no journal to search")
		}
		return kept
	}
	db := s.Home.SQL(t)
	var tables string
	check(t, db.QueryRow(`SELECT string_agg(tablename, ' ') FROM pg_tables WHERE schemaname = current_schema()`).Scan(&tables))
	for table := range strings.FieldsSeq(tables) {
		tx := must(db.Begin())
		must(tx.Exec(`SET LOCAL bytea_output = escape`))
		var rows []byte
		check(t, tx.QueryRow(fmt.Sprintf(`SELECT string_agg(t::text, ' ') FROM %s t`, table)).Scan(&rows))
		check(t, tx.Rollback())
		kept["table "+table] = rows
	}
	return kept
}

func TestStatusFollowsARun(t *testing.T) {
	t.Parallel()
	s := servetest.Start(t)
	const ref = "order 17/é&" + corpus.Canary
	root, rest := rootAndRest()
	corpus.Span(rest[0]).Attributes().PutStr("dbom.ref", ref)
	queries := []string{"trace=" + corpus.Span(root).TraceID().String(), "ref=" + url.QueryEscape(ref)}
	want := func(code int, state, receipt string) {
		t.Helper()
		for _, query := range queries {
			var answer status.Answer
			r := s.Get(t, "/v1/status?"+query)
			if err := json.Unmarshal([]byte(r.Body), &answer); err != nil || r.Status != code || answer.Status != state || answer.Receipt != receipt {
				t.Errorf("%s: want %d %s %s, got %d %s", query, code, state, receipt, r.Status, r.Body)
			}
		}
	}
	want(http.StatusNotFound, status.NotFound, "")
	s.Send(t, tracetest.Proto(tracetest.Merge(rest[:len(rest)-1]...)))
	want(http.StatusOK, status.Pending, "")
	s.Send(t, tracetest.Proto(root))
	first := s.Receipts(t, 1)[0].ID()
	queries = append(queries, "id="+first[:len("dbom:sha256:")+12])
	want(http.StatusOK, status.Sealed, first)
	s.Send(t, tracetest.Proto(rest[len(rest)-1]))
	want(http.StatusOK, status.Sealed, s.Receipts(t, 2)[1].ID())

	for query, saying := range map[string]string{
		"": "exactly one", "ref=": "exactly one", "ref=a&ref=b": "exactly one", "ref=%zz": "percent-encoded",
		"trace=" + corpus.Canary: "32 hex digits", "id=" + corpus.Canary: "id",
	} {
		wantAnswer(t, s.Get(t, "/v1/status?"+query), http.StatusBadRequest, saying)
	}
	servetest.Eventually(t, "the amendment is counted", func() bool { return metric(t, s, "amendments_total") == 1 })
	if sealed, spans := metric(t, s, "receipts_sealed_total"), metric(t, s, "spans_accepted_total"); sealed != 2 || int(spans) != len(rest)+1 {
		t.Errorf("the metrics count %v receipts and %v spans", sealed, spans)
	}
	s.Stop(t)
	if strings.Contains(s.Logs(), corpus.Canary) {
		t.Error("the log quotes a query")
	}
}

func TestABadRunDoesNotBlockTheRest(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		s := servetest.StartIn(t, clitest.New(t, database))
		root, rest := rootAndRest()
		twin := tracetest.Merge(rest[0])
		corpus.Span(twin).SetEndTimestamp(corpus.Span(twin).EndTimestamp() + 1)
		good := [][]byte{newBody(), newBody()}
		s.Send(t, slices.Concat(good[0], tracetest.Proto(tracetest.Merge(append(rest, root, twin)...)), good[1]))
		s.Settle(t)
		sameIDs(t, s.Receipts(t, 0), compiled(t, s.Home, good...))
		wantAnswer(t, s.Get(t, "/v1/status?trace="+corpus.Span(root).TraceID().String()), http.StatusOK, `"status":"refused"`)
	})
}

func TestShutdownFinishesRequestsInFlight(t *testing.T) {
	t.Parallel()
	s, body := servetest.Start(t), newBody()
	wantAnswer(t, s.Get(t, "/readyz"), http.StatusOK, "ok")
	conn := begin(t, s, len(body), body[:100])
	servetest.Eventually(t, "the request is in flight", func() bool { return metric(t, s, "request_memory_bytes") > 0 })
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.Stop(t)
	}()
	servetest.Eventually(t, "it is not ready", func() bool { return s.Get(t, "/readyz").Status == http.StatusServiceUnavailable })
	wantAnswer(t, s.Get(t, "/healthz"), http.StatusOK, "ok")
	must(conn.Write(body[100:]))
	wantAnswer(t, answerOn(t, conn), http.StatusOK, "")
	<-stopped
	sameIDs(t, s.Restart(t).Receipts(t, 1), compiled(t, s.Home, body))
}

func TestAddresses(t *testing.T) {
	t.Parallel()
	s := servetest.Start(t, "--otlp-http", "localhost:0", "--otlp-grpc", "off", "--listen", "")
	if s.OTLPGRPC != "" || s.API != "" {
		t.Errorf("it listens on %q and %q, which are off", s.OTLPGRPC, s.API)
	}
	s.Send(t, newBody())
	if probe, err := net.Listen("tcp6", "[::1]:0"); err == nil {
		probe.Close()
		wantAnswer(t, servetest.Do(t, "GET", strings.Replace(s.OTLPHTTP, "127.0.0.1", "[::1]", 1)+"/healthz", nil), http.StatusOK, "ok")
	}
	taken := strings.Replace(s.OTLPHTTP, "http://127.0.0.1", "localhost", 1)
	refusesToStart(t, s.Home, "cannot listen on "+taken, "--otlp-grpc", taken)
	refusesToStart(t, s.Home, `--listen: "8470" is not an address`, "--listen", "8470")
	refusesToStart(t, s.Home, "use text or json", "--log-format", "xml")
	refusesToStart(t, s.Home, "use debug, info", "--log-level", "loud")
}
