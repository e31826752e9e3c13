package server_test

import (
	"bytes"
	"compress/zlib"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

func deflate(data []byte) []byte {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	must(w.Write(data))
	w.Close()
	return packed.Bytes()
}

// padded grows a protobuf request to a size, with a field that OTLP does not have.
func padded(body []byte, size int) []byte {
	const fieldHead = 5
	return append(body, tracetest.Field(15, make([]byte, size-len(body)-fieldHead))...)
}

func TestEveryEncodingGivesTheSameReceipt(t *testing.T) {
	t.Parallel()
	s := servetest.Start(t)
	var sent [][]byte
	next := func() []byte {
		sent = append(sent, newBody())
		return sent[len(sent)-1]
	}
	for name, compress := range map[string]func([]byte) []byte{"": slices.Clone[[]byte], "GZIP": tracetest.Gzip, "zstd": tracetest.Zstd, "deflate": deflate} {
		r := s.Post(t, compress(next()), "Content-Encoding", name)
		if r.Status != http.StatusOK || r.Header.Get("Content-Type") != "application/x-protobuf" || r.Body != "" {
			t.Errorf("protobuf in %q: %v", name, r)
		}
		r = s.Post(t, compress(tracetest.JSON(must(tracefile.DecodeProto(next())))), "Content-Encoding", name, "Content-Type", "application/json; charset=utf-8")
		if r.Status != http.StatusOK || r.Header.Get("Content-Type") != "application/json" || r.Body != "{}" {
			t.Errorf("JSON in %q: %v", name, r)
		}
		s.Send(t, compress(padded(slices.Clone(next()), 5<<20)), "Content-Encoding", name)
	}
	chunked := io.MultiReader(bytes.NewReader(next()))
	wantAnswer(t, must(post(http.DefaultClient, s.OTLPHTTP, chunked)), http.StatusOK, "")
	wantAnswer(t, must(post(http.DefaultClient, "http://"+s.OTLPGRPC+"/", bytes.NewReader(next()))), http.StatusOK, "")
	for _, address := range []string{s.OTLPGRPC, strings.TrimPrefix(s.OTLPHTTP, "http://")} {
		conn := dial(t, address)
		for _, compressor := range []string{"identity", "gzip", "zstd"} {
			check(t, export(t.Context(), conn, must(tracefile.DecodeProto(next())), grpc.UseCompressor(compressor)))
		}
		check(t, invoke(t.Context(), conn, exportMethod, padded(slices.Clone(next()), 5<<20)))
		check(t, invoke(t.Context(), conn, exportMethod, []byte{}))
	}
	s.Send(t, nil)
	s.Send(t, []byte("{}"))
	s.Settle(t)
	sameIDs(t, s.Receipts(t, 0), compiled(t, s.Home, sent...))
	if held := metric(t, s, "request_memory_bytes"); held != 0 {
		t.Errorf("%v bytes are still held", held)
	}
}

func TestSpansWithoutIDsAreAPartialSuccess(t *testing.T) {
	t.Parallel()
	s := servetest.Start(t)
	nameless, _ := rootAndRest()
	corpus.Span(nameless).SetSpanID(pcommon.SpanID{})
	traces := tracetest.Merge(newRun(), nameless, nameless)
	viaProto, viaJSON := ptraceotlp.NewExportResponse(), ptraceotlp.NewExportResponse()
	check(t, viaProto.UnmarshalProto([]byte(s.Post(t, tracetest.Proto(traces)).Body)))
	check(t, viaJSON.UnmarshalJSON([]byte(s.Post(t, tracetest.JSON(traces)).Body)))
	viaGRPC := must(ptraceotlp.NewGRPCClient(dial(t, s.OTLPGRPC)).Export(t.Context(), ptraceotlp.NewExportRequestFromTraces(traces)))
	for i, response := range []ptraceotlp.ExportResponse{viaProto, viaJSON, viaGRPC} {
		if partial := response.PartialSuccess(); partial.RejectedSpans() != 2 || !strings.Contains(partial.ErrorMessage(), "span id") {
			t.Errorf("response %d rejects %d spans: %q", i, partial.RejectedSpans(), partial.ErrorMessage())
		}
	}
	if got := metric(t, s, "spans_accepted_total"); int(got) != 3*(traces.SpanCount()-2) {
		t.Errorf("%v spans count as accepted", got)
	}
	s.Receipts(t, 1)
}

func wantCode(t *testing.T, err error, code codes.Code, saying string) {
	t.Helper()
	got := status.Convert(err)
	if got.Code() != code || !strings.Contains(got.Message(), saying) {
		t.Errorf("want %v and %q, got %v", code, saying, err)
	}
	saysWhen := slices.ContainsFunc(got.Details(), func(detail any) bool {
		retry, ok := detail.(*errdetails.RetryInfo)
		return ok && retry.RetryDelay.AsDuration() == time.Second
	})
	if saysWhen != (code == codes.Unavailable) {
		t.Errorf("%v has the details %v", code, got.Details())
	}
}

func TestBadRequestsAreToldWhy(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s, body := servetest.Start(t, "--log-level", "debug"), newBody()
	gzipped, mebibyte := tracetest.Gzip(body), make([]byte, 1<<20)
	for name, c := range map[string]struct {
		body            []byte
		header, value   string
		code            int
		saying, answers string
	}{
		"cut short":      {body[:len(body)/2], "X", "", 400, "cut short", "application/x-protobuf"},
		"text":           {[]byte(corpus.Canary), "X", "", 400, "ExportTraceServiceRequest", "application/x-protobuf"},
		"bad JSON":       {[]byte(`{"resourceSpans":[` + corpus.Canary), "X", "", 400, "line 1", "application/json"},
		"logs as traces": {[]byte(`{"resourceLogs":[{}]}`), "X", "", 400, "logs", "application/json"},
		"not gzip":       {body, "Content-Encoding", "gzip", 400, "compressed", "application/x-protobuf"},
		"half a gzip":    {gzipped[:len(gzipped)-4], "Content-Encoding", "gzip", 400, "damaged", "application/x-protobuf"},
		"not zstd":       {body, "Content-Encoding", "zstd", 400, "compressed", "application/x-protobuf"},
		"encoding":       {body, "Content-Encoding", corpus.Canary, 415, "gzip, zstd", "application/x-protobuf"},
		"type":           {body, "Content-Type", "text/" + corpus.Canary, 415, "application/x-protobuf", "application/json"},
		"gzip bomb":      {bytes.Repeat(tracetest.Gzip(mebibyte), 4096), "Content-Encoding", "gzip", 413, "64 MiB", "application/x-protobuf"},
		"zstd bomb":      {bytes.Repeat(tracetest.Zstd(mebibyte), 4096), "Content-Encoding", "zstd", 413, "64 MiB", "application/x-protobuf"},
	} {
		t.Run(name, func(t *testing.T) {
			r := s.Post(t, c.body, c.header, c.value)
			wantRefusal(t, r, c.code, c.saying)
			if r.Header.Get("Content-Type") != c.answers {
				t.Errorf("it answers in %s", r.Header.Get("Content-Type"))
			}
		})
	}
	wantRefusal(t, answerOn(t, begin(t, s, tracefile.MaxRequest+1, nil)), 413, "64 MiB")
	wantRefusal(t, servetest.Do(t, "POST", s.OTLPHTTP+"/v1/logs", body, "Content-Type", "application/x-protobuf"), 400, "ExportLogsServiceRequest")
	wantRefusal(t, servetest.Do(t, "POST", s.OTLPHTTP+"/"+corpus.Canary, body), 404, "/v1/traces")
	wantRefusal(t, servetest.Do(t, "GET", s.OTLPHTTP+"/v1/traces", nil), 405, "POST")
	wantAnswer(t, servetest.Do(t, "POST", s.API+"/v1/traces", body), 404, "--otlp-http")

	conn, oversized := dial(t, s.OTLPGRPC), make([]byte, tracefile.MaxRequest+1)
	wantCode(t, invoke(t.Context(), conn, exportMethod, body[:len(body)/2]), codes.InvalidArgument, "cut short")
	wantCode(t, invoke(t.Context(), conn, exportMethod, oversized), codes.ResourceExhausted, "64 MiB")
	wantCode(t, invoke(t.Context(), conn, exportMethod, oversized, grpc.UseCompressor("zstd")), codes.ResourceExhausted, "64 MiB")
	wantCode(t, invoke(t.Context(), conn, "/opentelemetry.proto.collector.logs.v1.LogsService/Export", body), codes.InvalidArgument, "ExportLogsServiceRequest")
	wantCode(t, invoke(t.Context(), conn, "/opentelemetry.proto.collector.profiles.v1.ProfilesService/Export", body), codes.Unimplemented, "only Export")

	check(t, invoke(t.Context(), conn, exportMethod, body))
	s.Settle(t)
	sameIDs(t, s.Receipts(t, 0), compiled(t, s.Home, body))
	if held := metric(t, s, "request_memory_bytes"); held != 0 {
		t.Errorf("%v bytes are still held", held)
	}
	s.Stop(t)
	if strings.Contains(s.Logs(), corpus.Canary) || !strings.Contains(s.Logs(), "too_large") {
		t.Error("the log should give the reasons, and nothing of the requests")
	}
}

func TestTheLimitIsExact(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := servetest.Start(t)
	s.Send(t, tracetest.Zstd(padded(newBody(), tracefile.MaxRequest)), "Content-Encoding", "zstd")
	over := padded(newBody(), tracefile.MaxRequest+1)
	wantRefusal(t, s.Post(t, tracetest.Zstd(over), "Content-Encoding", "zstd"), 413, "64 MiB")
	wantRefusal(t, must(post(http.DefaultClient, s.OTLPHTTP, io.MultiReader(bytes.NewReader(over)))), 413, "64 MiB")
}

func TestALedgerFailureIsRetryable(t *testing.T) {
	t.Parallel()
	s, body := servetest.Start(t), newBody()
	db := s.Home.SQL(t)
	must(db.Exec(`CREATE TRIGGER broken BEFORE INSERT ON queue BEGIN SELECT RAISE(FAIL, 'out of order'); END`))
	wantRefusal(t, s.Post(t, body), 503, "ledger is unavailable")
	wantCode(t, export(t.Context(), dial(t, s.OTLPGRPC), newRun()), codes.Unavailable, "ledger is unavailable")
	must(db.Exec(`DROP TRIGGER broken`))
	s.Send(t, body)
	s.Settle(t)
	sameIDs(t, s.Receipts(t, 0), compiled(t, s.Home, body))
	if !strings.Contains(s.Logs(), "out of order") {
		t.Error("the log does not give the cause")
	}
}

func TestABacklogPushesBack(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := servetest.Start(t)
	db := s.Home.SQL(t)
	// These reminders come back as fast as they are settled.
	must(db.Exec(`CREATE TRIGGER endless AFTER DELETE ON queue BEGIN INSERT INTO queue (trace_id, since, latest, due) VALUES (randomblob(16), 1, 1, 1); END`))
	must(db.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
		INSERT INTO queue (trace_id, since, latest, due) SELECT randomblob(16), 1, 1, 1 FROM n`))
	servetest.Eventually(t, "it is behind", func() bool { return metric(t, s, "seal_backlog") > 0 })
	wantRefusal(t, s.Post(t, newBody()), 503, "faster than they can be sealed")
	wantCode(t, export(t.Context(), dial(t, s.OTLPGRPC), newRun()), codes.Unavailable, "faster than they can be sealed")
	must(db.Exec(`DROP TRIGGER endless`))
	servetest.Eventually(t, "it accepts again", func() bool { return s.Post(t, newBody()).Status == http.StatusOK })
	s.Receipts(t, 1)
}
