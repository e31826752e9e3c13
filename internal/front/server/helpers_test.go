package server_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	rpc "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding"
	_ "google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/counterfoil-dev/counterfoil/internal/cli"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/tools/loadgen"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var shape = sync.OnceValue(func() *loadgen.Shape {
	return must(loadgen.ReadShape(testenv.Path("testdata", "traces", "vercel-ai5-basic")))
})

// newBody returns a whole run that has never been sent, as protobuf.
func newBody() []byte { return shape().Append(nil) }

func newRun() ptrace.Traces { return must(tracefile.DecodeProto(newBody())) }

// inOrderOfEnding returns one request for each span, as an exporter would get them.
func inOrderOfEnding(requests ...ptrace.Traces) []ptrace.Traces {
	spans := corpus.Split(requests...)
	slices.SortStableFunc(spans, func(a, b ptrace.Traces) int {
		return corpus.Span(a).EndTimestamp().AsTime().Compare(corpus.Span(b).EndTimestamp().AsTime())
	})
	return spans
}

// rootAndRest splits a new run into its root span and the others.
func rootAndRest() (root ptrace.Traces, rest []ptrace.Traces) {
	spans := corpus.Split(newRun())
	at := slices.IndexFunc(spans, func(s ptrace.Traces) bool { return corpus.Span(s).ParentSpanID().IsEmpty() })
	root = spans[at]
	return root, slices.Delete(spans, at, at+1)
}

func idsOf(receipts []*receipt.Receipt) (ids []string) {
	for _, r := range receipts {
		ids = append(ids, r.ID())
	}
	return ids
}

// compiled returns the sorted ids that compile gives for protobuf requests.
func compiled(t *testing.T, home *clitest.Home, bodies ...[]byte) []string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "sent.pb")
	check(t, os.WriteFile(path, bytes.Join(bodies, nil), 0o600))
	return slices.Sorted(slices.Values(home.IDs(t, "compile", "--no-ledger", path)))
}

func sameIDs(t *testing.T, got []*receipt.Receipt, want []string) {
	t.Helper()
	if ids := slices.Sorted(slices.Values(idsOf(got))); len(want) == 0 || !slices.Equal(ids, want) {
		missing := slices.DeleteFunc(slices.Clone(want), func(id string) bool { _, found := slices.BinarySearch(ids, id); return found })
		t.Errorf("serve sealed %d receipts and compile %d, of which serve lacks %d", len(ids), len(want), len(missing))
	}
}

// wantRefusal checks an OTLP/HTTP error, whose body must be a google.rpc.Status.
func wantRefusal(t *testing.T, r servetest.Response, code int, saying string) {
	t.Helper()
	unmarshal, status := proto.Unmarshal, new(rpc.Status)
	if r.Header.Get("Content-Type") == "application/json" {
		unmarshal = protojson.Unmarshal
	}
	if err := unmarshal([]byte(r.Body), status); err != nil || r.Status != code || !strings.Contains(status.Message, saying) {
		t.Errorf("want %d and %q, got %d %q (%v)", code, saying, r.Status, r.Body, err)
	}
	if retry := r.Header.Get("Retry-After"); (retry != "") != (code == http.StatusServiceUnavailable) {
		t.Errorf("a %d has the Retry-After %q", code, retry)
	}
	if strings.Contains(r.Body, corpus.Canary) {
		t.Errorf("the answer quotes the request: %q", r.Body)
	}
}

func wantAnswer(t *testing.T, r servetest.Response, code int, saying string) {
	t.Helper()
	if r.Status != code || !strings.Contains(r.Body, saying) {
		t.Errorf("want %d and %q, got %d %q", code, saying, r.Status, r.Body)
	}
}

func metric(t *testing.T, s *servetest.Server, name string) float64 {
	t.Helper()
	_, rest, _ := strings.Cut(s.Get(t, "/metrics").Body, "\ncounterfoil_"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		t.Fatalf("no metric %s", name)
	}
	return value
}

func newToken(t testing.TB, home *clitest.Home, args ...string) string {
	return strings.TrimSpace(home.OK(t, append([]string{"token", "create"}, args...)...))
}

func dial(t *testing.T, address string, options ...grpc.DialOption) *grpc.ClientConn {
	conn := must(grpc.NewClient(address, append([]grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}, options...)...))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func export(ctx context.Context, conn *grpc.ClientConn, traces ptrace.Traces, options ...grpc.CallOption) error {
	_, err := ptraceotlp.NewGRPCClient(conn).Export(ctx, ptraceotlp.NewExportRequestFromTraces(traces), options...)
	return err
}

func withToken(t *testing.T, token string) context.Context {
	return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
}

const exportMethod = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"

// invoke sends any bytes as a gRPC message.
func invoke(ctx context.Context, conn *grpc.ClientConn, method string, message []byte, options ...grpc.CallOption) error {
	return conn.Invoke(ctx, method, message, nil, append(options, grpc.ForceCodec(rawCodec{}))...)
}

type rawCodec struct{}

func (rawCodec) Name() string                  { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error) { return v.([]byte), nil }
func (rawCodec) Unmarshal([]byte, any) error   { return nil }

type zstdCompressor struct{}

func init() { encoding.RegisterCompressor(zstdCompressor{}) }

func (zstdCompressor) Name() string                                 { return "zstd" }
func (zstdCompressor) Compress(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) }
func (zstdCompressor) Decompress(r io.Reader) (io.Reader, error)    { return zstd.NewReader(r) }

// begin sends the head of a protobuf request and as much of its body as is given.
func begin(t *testing.T, s *servetest.Server, length int, body []byte) net.Conn {
	conn := must(net.Dial("tcp", strings.TrimPrefix(s.OTLPHTTP, "http://")))
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	must(fmt.Fprintf(conn, "POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-protobuf\r\nContent-Length: %d\r\n\r\n%s", length, body))
	return conn
}

func answerOn(t *testing.T, conn net.Conn) servetest.Response {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(t, err)
	defer response.Body.Close()
	return servetest.Response{Status: response.StatusCode, Header: response.Header, Body: string(must(io.ReadAll(response.Body)))}
}

func post(client *http.Client, url string, body io.Reader) (servetest.Response, error) {
	response, err := client.Post(url+"/v1/traces", "application/x-protobuf", body)
	if err != nil {
		return servetest.Response{}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return servetest.Response{Status: response.StatusCode, Header: response.Header, Body: string(answer)}, err
}

// refusesToStart runs serve, which must end by itself.
func refusesToStart(t *testing.T, home *clitest.Home, saying string, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	var output strings.Builder
	args = slices.Concat(home.Flags(), []string{"serve", "--otlp-http", "127.0.0.1:0", "--otlp-grpc", "off", "--listen", "127.0.0.1:0"}, args)
	if status := cli.Run(ctx, args, nil, &output, &output); status != 2 || !strings.Contains(output.String(), saying) {
		t.Errorf("want exit status 2 and %q, got %d\n%s", saying, status, &output)
	}
}
