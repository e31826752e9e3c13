//go:build integration && nightly

package loadgen

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// BenchmarkLogLock appends ready receipts to PostgreSQL, and times the log's lock from
// when it is granted to the end of the commit. Only one writer can hold it, so the inverse
// is the rate beyond which more replicas do not help. The case with four checks that.
func BenchmarkLogLock(b *testing.B) {
	shape := rt.Must(ReadShape(corpus.Named(b, "vercel-ai5-basic").Dir))
	for _, c := range []struct {
		name                      string
		receipts, batch, replicas int
	}{
		{"batch=1", *runs / 100, 1, 1},
		{"batch=512", *runs / 5, 512, 1},
		{"replicas=4", *runs / 5, 512, 4},
	} {
		b.Run(c.name, func(b *testing.B) {
			home, database := b.TempDir(), postgres(b)
			sealers := make([]*ingest.Sealer, c.replicas)
			for i := range sealers {
				sealers[i] = openSealer(b, home, database)
			}
			// The first append makes a partition.
			rt.Must(sealers[0].Ledger.Append(b.Context(), rt.Must(sealers[0].Keyring.Keys()), rt.Must(sealCopies(sealers[0], shape, 1))...))
			for b.Loop() {
				before := lockHeld(sealers)
				elapsed := appendTogether(b, sealers, rt.Must(sealCopies(sealers[0], shape, c.receipts)), c.batch)
				held := lockHeld(sealers) - before
				b.ReportMetric(float64(c.receipts)/elapsed.Seconds(), "runs/s")
				b.ReportMetric(float64(held)/float64(c.receipts), "lock-ns/run")
				b.ReportMetric(float64(c.receipts)/held.Seconds(), "limit-runs/s")
			}
		})
	}
}

func lockHeld(sealers []*ingest.Sealer) (held time.Duration) {
	for _, s := range sealers {
		held += time.Duration(s.Ledger.LogLockHeld.Load())
	}
	return held
}

// appendTogether shares entries out among sealers, and returns how long they take to append them.
func appendTogether(b *testing.B, sealers []*ingest.Sealer, entries []*ledger.Entry, size int) time.Duration {
	batches := slices.Collect(slices.Chunk(entries, size))
	start := time.Now()
	var writers errgroup.Group
	for first, s := range sealers {
		keys := rt.Must(s.Keyring.Keys())
		writers.Go(func() (err error) {
			for i := first; i < len(batches) && err == nil; i += len(sealers) {
				_, err = s.Ledger.Append(b.Context(), keys, batches[i]...)
			}
			return err
		})
	}
	require.NoError(b, writers.Wait())
	return time.Since(start)
}
