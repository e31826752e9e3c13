package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
)

// BenchmarkPages asks the real server for every page. The sign-in page reads nothing, and is
// the floor. Beside the time of a page whose totals are whole, it reports first-ms for the
// first answer, which may say that it is still counting, and whole-s until it no longer does.
func BenchmarkPages(b *testing.B) {
	crowd := ledgertest.NewCrowd(b, 3000)
	w := &world{Home: crowd.Home, t: b}
	plan := w.request(crowd.Campaign, "The column was only widened.")
	operator := w.serve("--audit-interval", "0")
	whatIf := func(asset string) string {
		return "/what-if?change=field-removed&field=id&asset=" + url.QueryEscape(asset)
	}
	recall := "/recall?kind=asset&name=" + url.QueryEscape(crowd.Changed)
	for _, page := range [][2]string{
		{"floor", "/sign-in"}, {"overview", "/"}, {"overview-all-time", "/?range=all"},
		{"search-name", "/search?q=gent-7"}, {"search-ref", "/search?q=order-1742"}, {"search-id", "/search?q=" + crowd.Stale[12:24]},
		{"receipts", "/receipts"}, {"receipts-by-agent", "/receipts?q=agent-7"}, {"receipts-by-table", "/receipts?q=commerce.orders"},
		{"receipts-stale", "/receipts?state=stale"}, {"receipts-none-superseded", "/receipts?state=superseded"}, {"receipts-by-day", "/receipts?from=2026-03-01&to=2026-03-01"},
		{"receipts-sorted", "/receipts?sort=agent"}, {"receipts-deep", fmt.Sprint("/receipts?before=", crowd.Runs/2)},
		{"receipt", pageOf(crowd.Stale)}, {"receipt-of-campaign", pageOf(crowd.Part)}, {"download", pageOf(crowd.Stale) + "/download"},
		{"inventory", "/inventory?kind=asset"}, {"agent", "/inventory/agent?name=agent-7"}, {"asset", "/inventory/asset?name=" + url.QueryEscape(crowd.Popular)},
		{"campaigns", "/campaigns"}, {"campaign", pageOf(crowd.Campaign)}, {"campaign-by-agent", pageOf(crowd.Campaign) + "?agent=agent-7&sort=oldest"},
		{"review", "/plans"}, {"plan", pageOf(plan)}, {"trust", "/trust"}, {"connections", "/connections"}, {"people", "/people"},
		{"recall-cause", "/recall"}, {"recall-window", recall}, {"recall-preview", recall + "&preview=1"},
		{"what-if-form", "/what-if"}, {"what-if-lineage", whatIf(crowd.Changed)}, {"what-if-every-run", whatIf(crowd.Popular)},
	} {
		b.Run(page[0], func(b *testing.B) {
			started := time.Now()
			r := operator.peek(page[1])
			first := time.Since(started)
			// A browser asks again after a pause, which leaves the processor to the counting.
			for ; isCounting(r); r = operator.peek(page[1]) {
				time.Sleep(min(time.Since(started)/4, 1500*time.Millisecond))
			}
			whole := time.Since(started)
			for b.Loop() {
				if r := operator.peek(page[1]); r.Status != http.StatusOK {
					b.Fatalf("the status is %d", r.Status)
				}
			}
			b.ReportMetric(float64(first.Microseconds())/1000, "first-ms")
			b.ReportMetric(whole.Seconds(), "whole-s")
		})
	}
}
