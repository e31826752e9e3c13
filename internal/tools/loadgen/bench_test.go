//go:build integration && nightly

package loadgen

import (
	"flag"
	"io"
	"os"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/app/pipeline"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

var runs = flag.Int("runs", 50_000, "how many runs BenchmarkServe sends to an empty ledger")

// BenchmarkServe loads the real server, on SQLite but for one case. Run it with
// -benchtime 1x. The last three cases are shorter, and show what larger batches and ledgers cost.
func BenchmarkServe(b *testing.B) {
	shape := rt.Must(ReadShape(corpus.Named(b, "vercel-ai5-basic").Dir))
	b.Run("storage-alone", func(b *testing.B) { storeReadyReceipts(b, shape, *runs/5) })
	filled := b.TempDir()
	for _, c := range []struct {
		name, home          string
		stored, runs, batch int
	}{
		{"empty", filled, 0, *runs, 20},
		{"postgres", b.TempDir(), 0, *runs, 20},
		{"usual", b.TempDir(), *runs / 10, *runs / 5, 20},
		{"batch-x10", b.TempDir(), *runs / 10, *runs / 5, 200},
		{"ledger-x10", filled, *runs, *runs / 5, 20},
	} {
		b.Run(c.name, func(b *testing.B) {
			options := Options{
				Binary: servetest.Binary(b), Home: c.home, Shape: shape, Log: io.Discard,
				Stored: int64(c.stored), Runs: c.runs, Clients: 8, Batch: c.batch,
			}
			if c.name == "postgres" {
				options.Database = postgres(b)
			}
			for b.Loop() {
				r := rt.Must(Run(b.Context(), options))
				b.ReportMetric(float64(r.Runs)/r.Elapsed.Seconds(), "runs/s")
				b.ReportMetric(float64(r.ServerCPU)/float64(r.Runs), "cpu-ns/run")
				b.ReportMetric(float64(r.LockHeld)/float64(r.Runs), "lock-ns/run")
				b.ReportMetric(float64(r.PeakMemory)/1e6, "peak-MB")
			}
		})
	}
}

// storeReadyReceipts is the floor: durable appends, with no span to take in or seal.
func storeReadyReceipts(b *testing.B, shape *Shape, n int) {
	sealer := openSealer(b, b.TempDir(), "")
	for b.Loop() {
		elapsed := appendTogether(b, []*ingest.Sealer{sealer}, rt.Must(sealCopies(sealer, shape, n)), 512)
		b.ReportMetric(float64(n)/elapsed.Seconds(), "runs/s")
	}
}

func openSealer(b *testing.B, home, database string) *ingest.Sealer {
	config := rt.Must(config.Load(home, "--database="+database, "--datahub=none"))
	rt.Must(config.Create())
	a := &pipeline.Pipeline{Config: config}
	b.Cleanup(func() { a.Close() })
	return rt.Must(a.Sealer(b.Context(), true))
}

// postgres returns the URL of a new database, or skips the benchmark if there is no server.
func postgres(b *testing.B) string {
	if os.Getenv("COUNTERFOIL_TEST_DATABASE_URL") == "" {
		b.Skip("set COUNTERFOIL_TEST_DATABASE_URL to a PostgreSQL server on which databases may be made")
	}
	return dbtest.Postgres(b)
}
