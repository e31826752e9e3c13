//go:build integration

package console_test

import (
	"net/url"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
)

// lookAtTheRest looks at the pages of the demo that an incident does not lead through.
func (b tab) lookAtTheRest(site string) {
	prices := url.QueryEscape("urn:li:dataset:(urn:li:dataPlatform:sqlite,shop.main.prices,PROD)")
	// Each page is at an address, or behind a link there.
	for _, page := range []struct{ name, path, link string }{
		{"search", "/search?q=refund", ""}, {"decisions", "/receipts?kind=decision&q=order-100", ""}, {"campaigns", "/campaigns", ""},
		{"inventory", "/inventory?kind=tool", ""}, {"asset", "/inventory/asset?name=" + prices, ""},
		{"what-if", "/what-if?asset=customers&change=field-removed&field=name&agent=shop_analyst", ""}, {"trust", "/trust", ""}, {"error", "/receipts/00000000", ""},
		{"campaign-receipt", "/receipts?kind=campaign&sort=oldest", "#receipts a.lead"}, {"outcome", "/receipts?kind=outcome&sort=oldest", "#receipts a.lead"},
	} {
		b.open(site + page.path)
		if page.link != "" {
			b.click(page.link)
		}
		b.look(page.name)
		assert.Less(b.t, run(b, chromedp.Evaluate[int](`document.documentElement.scrollHeight`)), 5000, page.name)
	}
}
