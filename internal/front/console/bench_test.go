package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

// BenchmarkPages asks the real server for every page. The sign-in page reads nothing, and is
// the floor. Beside the time of a page whose totals are whole, it reports first-ms for its first
// answer after a restart, which may say that it is still counting. Until it no longer does takes
// whole-s, and slowest-ms is the slowest answer in that time. peak-MB is the server's, on Linux.
func BenchmarkPages(b *testing.B) {
	crowd := ledgertest.NewCrowd(b, 3000)
	w := &world{Home: crowd.Home, t: b}
	plan := w.keptPlan(crowd.Campaign)
	whatIf := func(asset string) string {
		return "/what-if?change=field-removed&field=id&asset=" + url.QueryEscape(asset)
	}
	recall := "/recall?kind=asset&name=" + url.QueryEscape(crowd.Changed)
	pages := [][2]string{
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
	}
	timed := func(p person, path string) (servetest.Response, time.Duration) {
		started := time.Now()
		return p.peek(path), time.Since(started)
	}
	var operator person
	for _, page := range pages {
		b.Run(page[0], func(b *testing.B) {
			restarted := &world{Home: crowd.Home, t: b}
			_, first := timed(restarted.serve("--audit-interval", "0"), page[1])
			restarted.server.Kill()
			if operator.world == nil {
				operator = w.serve("--audit-interval", "0")
			}
			started := time.Now()
			r, slowest := timed(operator, page[1])
			for isCounting(r) {
				// A browser asks again after a pause, which leaves the processor to the counting.
				time.Sleep(min(time.Since(started)/4, 1500*time.Millisecond))
				var took time.Duration
				r, took = timed(operator, page[1])
				slowest = max(slowest, took)
			}
			whole := time.Since(started)
			for b.Loop() {
				if r := operator.peek(page[1]); r.Status != http.StatusOK {
					b.Fatalf("the status is %d", r.Status)
				}
			}
			b.ReportMetric(first.Seconds()*1000, "first-ms")
			b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
			b.ReportMetric(whole.Seconds(), "whole-s")
			b.ReportMetric(peakMB(w.server.PID()), "peak-MB")
		})
	}
}

// keptPlan returns a plan that accepts a campaign's runs. A kept crowd has it from last time.
func (w *world) keptPlan(campaign string) string {
	var id []byte
	if w.SQL(w.t).QueryRow(`SELECT id FROM plans WHERE revision = 0`).Scan(&id) == nil {
		return fmt.Sprintf("plan:sha256:%x", id)
	}
	return w.request(campaign, "The column was only widened.")
}

// peakMB returns the most memory that a process has had, or 0 if the system does not say.
func peakMB(pid int) (peak float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(line, &peak)
	return peak / 1000
}
