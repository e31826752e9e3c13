package server_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
)

func TestABadSpanIsRefusedAlone(t *testing.T) {
	t.Parallel()
	s := servetest.Start(t)
	// Each batch has, under one resource, three good runs, one with a span that is
	// nested too deeply, and a span with a 64-bit trace id.
	batch := func(depth int) (ptrace.Traces, string) {
		traces := newRun()
		spans := traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans()
		deep := spans.AppendEmpty()
		deep.SetTraceID(spans.At(0).TraceID())
		deep.SetSpanID([8]byte{1})
		value := deep.Attributes().PutEmpty("deep")
		for range depth {
			value = value.SetEmptySlice().AppendEmpty()
		}
		value.SetStr(corpus.Canary)
		short := spans.AppendEmpty()
		short.SetTraceID([16]byte([]byte("sixteen letters!")))
		short.SetSpanID([8]byte{2})
		for range 3 {
			for _, span := range corpus.Split(newRun()) {
				span.ResourceSpans().At(0).ScopeSpans().MoveAndAppendTo(traces.ResourceSpans().At(0).ScopeSpans())
			}
		}
		return traces, spans.At(0).TraceID().String()
	}
	var damaged []string
	for _, depth := range []int{33, 200} {
		viaProto, viaJSON := ptraceotlp.NewExportResponse(), ptraceotlp.NewExportResponse()
		traces, first := batch(depth)
		// An unknown field takes up the bytes that the id gives up.
		body := bytes.Replace(tracetest.Proto(traces), []byte("\x0a\x10sixteen letters!"), []byte("\x0a\x08sixteen \xa2\x06\x05ers!!"), 1)
		r := s.Post(t, body)
		wantAnswer(t, r, 200, "")
		check(t, viaProto.UnmarshalProto([]byte(r.Body)))
		traces, second := batch(depth)
		r = s.Post(t, bytes.Replace(tracetest.JSON(traces), []byte("7369787465656e206c65747465727321"), []byte("7369787465656e20"), 1))
		wantAnswer(t, r, 200, "")
		check(t, viaJSON.UnmarshalJSON([]byte(r.Body)))
		for _, response := range []ptraceotlp.ExportResponse{viaProto, viaJSON} {
			partial := response.PartialSuccess()
			if said := partial.ErrorMessage(); partial.RejectedSpans() != 2 || !strings.Contains(said, "nested too deeply") || strings.Contains(said, corpus.Canary) {
				t.Errorf("%d spans are rejected: %q", partial.RejectedSpans(), said)
			}
		}
		damaged = append(damaged, first, second)
	}
	for _, r := range s.Receipts(t, 16) {
		if h := r.Header(); slices.Contains(h.Gaps, "unreadable-spans") != slices.Contains(damaged, h.TraceID) {
			t.Errorf("trace %s has the gaps %v, and the damaged ones are %v", h.TraceID, h.Gaps, damaged)
		}
	}
	if got := metric(t, s, "spans_rejected_total"); got != 8 {
		t.Errorf("%v spans count as rejected", got)
	}
}

// snappyCompressor writes the framed form, as the Collector does over gRPC.
type snappyCompressor struct{}

func init() { encoding.RegisterCompressor(snappyCompressor{}) }

func (snappyCompressor) Name() string { return "snappy" }
func (snappyCompressor) Compress(w io.Writer) (io.WriteCloser, error) {
	return snappy.NewBufferedWriter(w), nil
}
func (snappyCompressor) Decompress(r io.Reader) (io.Reader, error) { return snappy.NewReader(r), nil }

func TestTheCollectorsCompressions(t *testing.T) {
	t.Parallel()
	s := servetest.Start(t)
	block := func(data []byte) []byte { return snappy.Encode(nil, data) }
	framed := func(data []byte) []byte {
		var packed bytes.Buffer
		w := snappy.NewBufferedWriter(&packed)
		must(w.Write(data))
		check(t, w.Close())
		return packed.Bytes()
	}
	var sent [][]byte
	for _, c := range []struct {
		name     string
		compress func([]byte) []byte
	}{{"snappy", block}, {"snappy", framed}, {"x-snappy-framed", framed}, {"zlib", deflate}} {
		small, large := newBody(), newBody()
		s.Send(t, c.compress(small), "Content-Encoding", c.name)
		s.Send(t, c.compress(padded(slices.Clone(large), 5<<20)), "Content-Encoding", c.name)
		wantRefusal(t, s.Post(t, c.compress(small)[:100], "Content-Encoding", c.name), 400, "damaged")
		sent = append(sent, small, large)
	}
	last := newRun()
	check(t, export(t.Context(), dial(t, s.OTLPGRPC), last, grpc.UseCompressor("snappy")))
	wantRefusal(t, s.Post(t, binary.AppendUvarint(nil, 1<<30), "Content-Encoding", "snappy"), 413, "64 MiB")
	wantRefusal(t, s.Post(t, binary.AppendUvarint(nil, 60<<20), "Content-Encoding", "snappy"), 400, "damaged")
	s.Settle(t)
	sameIDs(t, s.Receipts(t, 0), compiled(t, s.Home, append(sent, tracetest.Proto(last))...))
}
