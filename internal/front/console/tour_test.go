//go:build integration && nightly

package console_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// TestEveryPageOfTheDemo looks at each at three widths and in both themes.
func TestEveryPageOfTheDemo(t *testing.T) {
	t.Parallel()
	link, b := serveDemo(t), openTab(t)
	b.open(link)
	site, _, _ := strings.Cut(link, "/sign-in")
	prices := url.QueryEscape("urn:li:dataset:(urn:li:dataPlatform:sqlite,shop.main.prices,PROD)")
	// Each page is at an address, or behind a link there.
	for _, page := range []struct{ name, path, link string }{
		{"search", "/search?q=refund", ""}, {"decisions", "/receipts?kind=decision", ""}, {"campaigns", "/campaigns", ""},
		{"inventory", "/inventory?kind=tool", ""}, {"asset", "/inventory/asset?name=" + prices, ""},
		{"what-if", "/what-if?asset=customers&change=field-removed&field=name", ""}, {"trust", "/trust", ""}, {"error", "/receipts/00000000", ""},
		{"campaign-receipt", "/receipts?kind=campaign", "#receipts a.lead"}, {"outcome", "/receipts?kind=outcome", "#receipts a.lead"},
		{"decision", "/receipts?q=order-1003", "#receipts a.lead"}, {"campaign", "/campaigns?q=prices", "#campaigns a.lead"},
		{"overview", "/", ""}, {"causes", "/recall", ""},
		{"preview", "/recall?kind=asset&preview=1&name=" + prices + "&start=" + time.Now().AddDate(0, 0, -2).Format(time.DateOnly), ""},
	} {
		t.Run(page.name, func(t *testing.T) {
			b := tab{t, b.ctx}
			b.open(site + page.path)
			if page.link != "" {
				b.click(page.link)
			}
			b.look(page.name)
			require.Less(t, run(b, chromedp.Evaluate[int](`document.documentElement.scrollHeight`)), 5000)
		})
	}
}
