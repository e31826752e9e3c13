package loadgen

import (
	"flag"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/app/pipeline"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

var runs = flag.Int("runs", 50_000, "how many runs BenchmarkServe sends to an empty ledger")

// BenchmarkServe loads the real server, on SQLite. Run it with -benchtime 1x. The
// last three cases are shorter, and show what larger batches and ledgers cost.
func BenchmarkServe(b *testing.B) {
	shape := rt.Must(ReadShape(corpus.Named(b, "vercel-ai5-basic").Dir))
	b.Run("storage-alone", func(b *testing.B) { storeReadyReceipts(b, shape, *runs/5) })
	filled := b.TempDir()
	for _, c := range []struct {
		name, home          string
		stored, runs, batch int
	}{
		{"empty", filled, 0, *runs, 20},
		{"usual", b.TempDir(), *runs / 10, *runs / 5, 20},
		{"batch-x10", b.TempDir(), *runs / 10, *runs / 5, 200},
		{"ledger-x10", filled, *runs, *runs / 5, 20},
	} {
		b.Run(c.name, func(b *testing.B) {
			options := Options{
				Binary: servetest.Binary(b), Home: c.home, Shape: shape, Log: io.Discard,
				Stored: int64(c.stored), Runs: c.runs, Clients: 8, Batch: c.batch,
			}
			for b.Loop() {
				r := rt.Must(Run(b.Context(), options))
				b.ReportMetric(float64(r.Runs)/r.Elapsed.Seconds(), "runs/s")
				b.ReportMetric(float64(r.ServerCPU)/float64(r.Runs), "cpu-ns/run")
				b.ReportMetric(float64(r.PeakMemory)/1e6, "peak-MB")
			}
		})
	}
}

// storeReadyReceipts is the floor: durable appends, with no span to take in or seal.
func storeReadyReceipts(b *testing.B, shape *Shape, n int) {
	config := rt.Must(config.Load(b.TempDir(), "--database=", "--datahub=none"))
	rt.Must(config.Create())
	a := &pipeline.Pipeline{Config: config}
	defer a.Close()
	sealer := rt.Must(a.Sealer(b.Context(), true))
	keys := rt.Must(sealer.Keyring.Keys())
	for b.Loop() {
		entries := rt.Must(sealCopies(sealer, shape, n))
		start := time.Now()
		for batch := range slices.Chunk(entries, 512) {
			rt.Must(sealer.Ledger.Append(b.Context(), keys, batch...))
		}
		b.ReportMetric(float64(n)/time.Since(start).Seconds(), "runs/s")
	}
}
