package tracefile_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, so -rapid.seed still overrides this.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// A result is all that reading one file gave.
type result struct {
	traces  ptrace.Traces
	errors  []*tracefile.Error
	seems   string
	largest int // chunk
}

func (r result) spans() []string { return tracetest.Spans(r.traces) }

// read decodes only after the Reader is closed, since chunks own their bytes.
func read(t require.TestingT, in io.Reader) result {
	got := result{traces: ptrace.NewTraces()}
	note := func(err error) {
		if other, ok := errors.AsType[*tracefile.NotTracesError](err); ok {
			got.seems = other.Seems
		} else if err != nil {
			var bad *tracefile.Error
			require.ErrorAs(t, err, &bad)
			got.errors = append(got.errors, bad)
		}
	}
	var chunks []tracefile.Chunk
	r := tracefile.NewReader(in)
	for chunk, err := r.Next(); !errors.Is(err, io.EOF); chunk, err = r.Next() {
		note(err)
		if err == nil {
			chunks = append(chunks, chunk)
		}
	}
	r.Close()
	for _, chunk := range chunks {
		traces, err := chunk.Decode()
		note(err)
		traces.ResourceSpans().MoveAndAppendTo(got.traces.ResourceSpans())
		got.largest = max(got.largest, chunk.Size())
	}
	return got
}

func readAll[T string | []byte](t require.TestingT, file T) result {
	return read(t, bytes.NewReader([]byte(file)))
}

func requireSpans(t require.TestingT, want ptrace.Traces, got result, context ...any) {
	require.Empty(t, got.errors, context...)
	require.Empty(t, got.seems, context...)
	require.Equal(t, tracetest.Spans(want), got.spans(), context...)
}

const canary = "CANARY-4417"

func traceID(n int) pcommon.TraceID { return pcommon.TraceID{0: 0xAB, 14: byte(n >> 8), 15: byte(n)} }

// batch returns spans of trace n, each with about size bytes of content.
func batch(n, spans, size int) ptrace.Traces {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "orders")
	resource.SetSchemaUrl("https://opentelemetry.io/schemas/1.37.0")
	scope := resource.ScopeSpans().AppendEmpty()
	scope.Scope().SetName("agent")
	scope.SetSchemaUrl("https://opentelemetry.io/schemas/1.36.0")
	for i := range spans {
		span := scope.Spans().AppendEmpty()
		span.SetTraceID(traceID(n))
		span.SetSpanID(pcommon.SpanID{0: 1, 6: byte(i >> 8), 7: byte(i)})
		span.SetName("chat")
		span.SetKind(ptrace.SpanKindClient)
		span.SetStartTimestamp(1_760_000_000_000_000_001)
		span.SetEndTimestamp(1_760_000_000_000_000_003)
		span.Attributes().PutStr("input.value", canary+`"\`+strings.Repeat("x", size))
	}
	return traces
}

func TestEveryFormGivesTheSameSpans(t *testing.T) {
	testenv.Long(t)
	rapid.Check(t, func(t *rapid.T) {
		requests := rapid.SliceOfN(rapid.Custom(tracetest.Draw), 1, 3).Draw(t, "requests")
		want := tracetest.Merge(requests...)
		wantSpans := tracetest.Spans(want)
		for _, form := range tracetest.Forms() {
			got := readAll(t, tracetest.Encode(form, requests...))
			require.Empty(t, got.errors, form)
			require.Equal(t, wantSpans, got.spans(), form)
		}
		for _, form := range []string{"proto", "proto-legacy", "json", "json-tempo", "json-odd", "json-windows", "json-utf16be-bom"} {
			decode := tracefile.DecodeJSON
			if strings.HasPrefix(form, "proto") {
				decode = tracefile.DecodeProto
			}
			got, err := decode(tracetest.Encode(form, want))
			require.NoError(t, err, form)
			require.Equal(t, wantSpans, tracetest.Spans(got), form)
		}
	})
}

func TestReadsOfOneByte(t *testing.T) {
	requests := []ptrace.Traces{batch(1, 2, 10), batch(2, 3, 3000), batch(3, 1, 0)}
	for _, form := range tracetest.Forms() {
		file := bytes.NewReader(tracetest.Encode(form, requests...))
		requireSpans(t, tracetest.Merge(requests...), read(t, iotest.DataErrReader(iotest.OneByteReader(file))), form)
	}
}

// A protobuf request starts with a line feed and its length, which can be "{"
// or a space, and a record's length can look like UTF-16 or a byte-order mark.
func TestLengthsThatLookLikeText(t *testing.T) {
	for size := range 200 {
		request := batch(1, 1, size)
		resource := request.ResourceSpans().At(0)
		resource.SetSchemaUrl("")
		resource.ScopeSpans().At(0).SetSchemaUrl("")
		if size%2 == 0 {
			resource.Resource().Attributes().Clear()
			resource.ScopeSpans().At(0).Spans().At(0).Attributes().PutStr("input.value", strings.Repeat("x", size/2))
		}
		for _, form := range []string{"proto", "records"} {
			requireSpans(t, request, readAll(t, tracetest.Encode(form, request)), form, size)
		}
	}
	request := batch(1, 1, 60000)
	request = batch(1, 1, 60000+0xFEFF-len(tracetest.Proto(request)))
	requireSpans(t, request, readAll(t, tracetest.Encode("records", request)))
}

func TestLargeRequestsAreCutIntoSpans(t *testing.T) {
	testenv.Long(t)
	large := tracetest.Merge(batch(1, 30, 40_000), batch(2, 2, 10))
	batch(3, 3, 10).ResourceSpans().At(0).ScopeSpans().MoveAndAppendTo(large.ResourceSpans().At(0).ScopeSpans())
	for _, form := range tracetest.Forms() {
		got := readAll(t, tracetest.Encode(form, large, batch(4, 1, 10)))
		requireSpans(t, tracetest.Merge(large, batch(4, 1, 10)), got, form)
		require.Less(t, got.largest, 256<<10, form)
	}
}

func otherSignals(t *testing.T, size int) (logsJSON, logsProto, metricsJSON, metricsProto []byte) {
	logs := plog.NewLogs()
	record := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
	record.SetTimestamp(5)
	record.SetTraceID(traceID(99))
	record.SetSpanID(pcommon.SpanID{1})
	record.Body().SetStr(strings.Repeat("x", size))
	metrics := pmetric.NewMetrics()
	metric := metrics.ResourceMetrics().AppendEmpty().ScopeMetrics().AppendEmpty().Metrics().AppendEmpty()
	metric.SetName("sixteen.letters.") // as long as a trace id,
	metric.SetDescription("8 bytes.")  // and as a span id
	metric.SetEmptyGauge().DataPoints().AppendEmpty().Attributes().PutStr("k", strings.Repeat("x", size))
	must := func(data []byte, err error) []byte {
		require.NoError(t, err)
		return data
	}
	return must(new(plog.JSONMarshaler).MarshalLogs(logs)), must(new(plog.ProtoMarshaler).MarshalLogs(logs)),
		must(new(pmetric.JSONMarshaler).MarshalMetrics(metrics)), must(new(pmetric.ProtoMarshaler).MarshalMetrics(metrics))
}

func TestLogsAndMetricsArePassedOver(t *testing.T) {
	for _, size := range []int{10, 2 << 20} {
		logsJSON, logsProto, metricsJSON, metricsProto := otherSignals(t, size)
		a, b := batch(1, 2, 10), batch(2, 1, 10)
		jsons := [][]byte{logsJSON, tracetest.JSON(a), metricsJSON, tracetest.JSON(b), logsJSON}
		protos := [][]byte{metricsProto, tracetest.Proto(a), logsProto, nil, tracetest.Proto(b)}
		files := map[string][]byte{"lines": bytes.Join(jsons, []byte("\n")), "proto": slices.Concat(protos...)}
		for i := range jsons {
			files["records"] = append(files["records"], tracetest.Record(protos[i])...)
			files["zstd proto"] = append(files["zstd proto"], tracetest.Record(tracetest.Zstd(protos[i]))...)
			files["zstd JSON"] = append(files["zstd JSON"], tracetest.Record(tracetest.Zstd(jsons[i]))...)
		}
		for name, file := range files {
			requireSpans(t, tracetest.Merge(a, b), readAll(t, file), name)
		}
	}
}

func TestCapturedTraces(t *testing.T) { checkCorpus(t, testenv.Path("testdata", "traces", "*", "0*")) }

func TestOtherPeoplesTraces(t *testing.T) {
	checkCorpus(t, filepath.Join(testenv.Shared(t, "traces"), "[pr][ue]b*", "0*"))
	got := readAll(t, readFile(t, testenv.Shared(t, "vectors", "otlp", "trace.json")))
	require.Len(t, got.spans(), 1)
	require.Contains(t, got.spans()[0], `"traceId":"5b8efff798038103d269b633813fc60c","spanId":"eee19b7ec3c1b174"`)
}

// checkCorpus compares with pdata where it can read the file, and counts spans
// where it cannot.
func checkCorpus(t *testing.T, pattern string) {
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		file := readFile(t, path)
		got := readAll(t, file)
		var oracle ptrace.Unmarshaler = new(ptrace.ProtoUnmarshaler)
		if filepath.Ext(path) == ".json" {
			oracle = new(ptrace.JSONUnmarshaler)
			require.Equal(t, bytes.Count(file, []byte(`"endTimeUnixNano"`)), got.traces.SpanCount(), path)
		}
		require.Empty(t, got.errors, path)
		if want, err := oracle.UnmarshalTraces(file); err == nil && want.SpanCount() > 0 {
			requireSpans(t, want, got, path)
		}
		for _, form := range []string{"proto", "json-odd"} {
			requireSpans(t, got.traces, readAll(t, tracetest.Encode(form, got.traces)), fmt.Sprint(path, " as ", form))
		}
	}
}

func readFile(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}
