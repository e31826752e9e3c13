package main

import (
	"bufio"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
)

var megabytes = flag.Int("megabytes", 100, "size of the file that BenchmarkLargeFile compiles")

// BenchmarkLargeFile runs the real commands on a file whose spans are shuffled,
// so that no run is complete before the end.
func BenchmarkLargeFile(b *testing.B) {
	for name, encode := range map[string]func(ptrace.Traces) []byte{
		"protobuf": func(t ptrace.Traces) []byte { return tracetest.Record(tracetest.Proto(t)) },
		"json":     func(t ptrace.Traces) []byte { return append(tracetest.JSON(t), '\n') },
	} {
		b.Run(name, func(b *testing.B) {
			dir := b.TempDir()
			runs := writeShuffled(b, filepath.Join(dir, "traces"), encode)
			for b.Loop() {
				home := b.TempDir()
				measure(b, dir, "compile", runs, fmt.Sprintf("Made %d receipts", runs), "--home", home, "--datahub", "none", "traces", "--out", "out.jsonl")
				measure(b, dir, "verify", runs, fmt.Sprintf("%d valid", runs), "--home", home, "out.jsonl")
			}
		})
	}
}

func writeShuffled(b *testing.B, path string, encode func(ptrace.Traces) []byte) (runs int) {
	request := corpus.Named(b, "vercel-ai5-basic").Requests(b)[0]
	spans := corpus.Split(request)
	runs = *megabytes * 1e6 / len(encode(request))
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	w := bufio.NewWriter(file)
	for batch := range slices.Chunk(rand.New(rand.NewPCG(1, 2)).Perm(runs*len(spans)), 64) {
		traces := ptrace.NewTraces()
		resource := traces.ResourceSpans().AppendEmpty()
		request.ResourceSpans().At(0).Resource().CopyTo(resource.Resource())
		out := resource.ScopeSpans().AppendEmpty().Spans()
		for _, n := range batch {
			var trace pcommon.TraceID
			binary.BigEndian.PutUint64(trace[:], uint64(n/len(spans)+1)*0x9e3779b97f4a7c15)
			span := out.AppendEmpty()
			corpus.Span(spans[n%len(spans)]).CopyTo(span)
			span.SetTraceID(trace)
		}
		_, _ = w.Write(encode(traces)) // Flush reports it.
	}
	if err := w.Flush(); err != nil {
		b.Fatal(err)
	}
	return runs
}

func measure(b *testing.B, dir, command string, runs int, want string, args ...string) {
	cmd := exec.Command(servetest.Binary(b), append([]string{command}, args...)...)
	cmd.Dir = dir
	start := time.Now()
	said, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(said), want) || strings.Contains(string(said), "Gap ") {
		b.Fatalf("%v: %s", err, said[max(0, len(said)-1000):])
	}
	elapsed, state := time.Since(start), cmd.ProcessState
	b.ReportMetric(float64(runs)/elapsed.Seconds(), command+"-runs/s")
	b.ReportMetric(float64(state.UserTime()+state.SystemTime())/float64(elapsed), command+"-cores")
	b.ReportMetric(float64(state.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6, command+"-peak-MB")
}
