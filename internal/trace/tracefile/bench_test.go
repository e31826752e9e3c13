package tracefile_test

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

func capturedRequests(b *testing.B) (requests []ptrace.Traces) {
	paths, err := filepath.Glob(testenv.Path("testdata", "traces", "*", "0*"))
	require.NoError(b, err)
	for _, path := range paths {
		requests = append(requests, readAll(b, readFile(b, path)).traces)
	}
	return requests
}

// BenchmarkDecode sets each decoder beside pdata's own, on the captured requests.
func BenchmarkDecode(b *testing.B) {
	requests := capturedRequests(b)
	for _, c := range []struct {
		name, form string
		decode     func([]byte) (ptrace.Traces, error)
	}{
		{"json/pdata", "json", new(ptrace.JSONUnmarshaler).UnmarshalTraces},
		{"json/tracefile", "json", tracefile.DecodeJSON},
		{"proto/pdata", "proto", new(ptrace.ProtoUnmarshaler).UnmarshalTraces},
		{"proto/tracefile", "proto", tracefile.DecodeProto},
	} {
		b.Run(c.name, func(b *testing.B) {
			var bodies [][]byte
			for _, request := range requests {
				bodies = append(bodies, tracetest.Encode(c.form, request))
			}
			b.SetBytes(int64(len(slices.Concat(bodies...))))
			b.ReportAllocs()
			for b.Loop() {
				for _, body := range bodies {
					if _, err := c.decode(body); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}

// BenchmarkFromJSON times OTLP JSON to the protobuf that the compiler reads. Its
// floor is pdata doing the same, with no spelling but the Collector's.
func BenchmarkFromJSON(b *testing.B) {
	body := tracetest.JSON(tracetest.Merge(corpus.Named(b, "vercel-ai7-subagent-split").Requests(b)...))
	testenv.Beside(b, func() {
		_, err := tracefile.FromJSON(body)
		require.NoError(b, err)
	}, func() {
		traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(body)
		require.NoError(b, err)
		tracetest.Proto(traces)
	})
}

// BenchmarkNext measures the step that runs on one core, in bytes framed.
func BenchmarkNext(b *testing.B) {
	requests := slices.Repeat(capturedRequests(b), 8)
	run := func(name string, file []byte) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				size, r := 0, tracefile.NewReader(bytes.NewReader(file))
				for chunk, err := r.Next(); err == nil; chunk, err = r.Next() {
					size += chunk.Size()
				}
				b.SetBytes(int64(size))
			}
		})
	}
	for _, form := range []string{"jsonl", "json", "json-array-pretty", "proto", "records", "exporter-zstd", "jsonl-gzip"} {
		run(form, tracetest.Encode(form, requests...))
	}
	run("small-file", tracetest.JSON(batch(1, 4, 100)))
}
