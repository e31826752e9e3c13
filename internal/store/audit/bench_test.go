//go:build integration && nightly

package audit_test

import (
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

var (
	largeLedger = flag.Int("receipts", 30_000, "size of the large ledger in BenchmarkDaysAudit; the small one has a tenth")
	leastShare  = flag.Int64("least-share", audit.DefaultLeastShare, "the fewest old receipts in a day's audit")
)

// BenchmarkDaysAudit does one day's audit under the default settings, without its rests. In
// both ledgers as many receipts are new as the large one has for each day of a month.
func BenchmarkDaysAudit(b *testing.B) {
	defaults, newReceipts := config.Defaults().Serve, int64(*largeLedger/30)
	for _, size := range []struct {
		name     string
		receipts int
	}{{"small", *largeLedger / 10}, {"large", *largeLedger}} {
		b.Run(size.name, func(b *testing.B) {
			h := lt.NewArchive(b, size.receipts)
			r := &audit.Routine{
				Ledger: h.Ledger, Policy: h.Config.ReadPolicy, Derived: rt.Must(h.App(b).Derived(b.Context())),
				Interval: defaults.AuditInterval, Period: defaults.AuditPeriod, LeastShare: *leastShare,
			}
			for b.Loop() {
				require.NoError(b, r.Assume(b.Context(), rt.Must(h.Ledger.Size(b.Context()))-newReceipts))
				report := rt.Must(r.Run(b.Context(), time.Now()))
				require.NoError(b, report.Err())
				b.ReportMetric(float64(report.Read), "receipts")
			}
		})
	}
}
