package console_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
)

// BenchmarkPages asks the real server for every page. The sign-in page reads
// nothing, and is the floor.
func BenchmarkPages(b *testing.B) {
	crowd := ledgertest.NewCrowd(b, 3000)
	w := &world{Home: crowd.Home, t: b}
	plan := w.request(crowd.Campaign, "The column was only widened.")
	operator := w.serve("--audit-interval", "0")
	whatIf := func(asset string) string {
		return "/what-if?change=field-removed&field=id&asset=" + url.QueryEscape(asset)
	}
	for _, page := range [][2]string{
		{"floor", "/sign-in"}, {"overview", "/"},
		{"receipts", "/receipts"}, {"receipts-by-agent", "/receipts?q=agent-7"}, {"receipts-by-table", "/receipts?q=commerce.orders"},
		{"receipts-stale", "/receipts?state=stale"}, {"receipts-none-superseded", "/receipts?state=superseded"}, {"receipts-by-day", "/receipts?from=2026-03-01&to=2026-03-01"},
		{"receipt", pageOf(crowd.Stale)}, {"receipt-of-campaign", pageOf(crowd.Part)}, {"download", pageOf(crowd.Stale) + "/download"},
		{"campaigns", "/campaigns"}, {"campaign", pageOf(crowd.Campaign)}, {"campaign-by-agent", pageOf(crowd.Campaign) + "?agent=agent-7"},
		{"what-if-form", "/what-if"}, {"what-if-every-run", whatIf(crowd.Popular)}, {"what-if-lineage", whatIf(crowd.Changed)},
		{"review", "/plans"}, {"plan", pageOf(plan)}, {"trust", "/trust"}, {"connections", "/connections"},
	} {
		want(b, operator.get(page[1]), http.StatusOK)
		b.Run(page[0], func(b *testing.B) {
			for b.Loop() {
				if r := operator.get(page[1]); r.Status != http.StatusOK {
					b.Fatalf("the status is %d", r.Status)
				}
			}
		})
	}
}
