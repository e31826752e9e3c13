//go:build integration

package console_test

import (
	"encoding/csv"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/oidctest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// A busyShop has 60 runs that read a column, 300 that read what is built from it and 300 that
// are opaque. Two campaigns hold the same 360, and a third is in shadow mode.
type busyShop struct {
	*world
	provider         *oidctest.Provider
	campaign, shadow string
	// number is an order's ref, and starts the id of another agent's run.
	number string
}

func newBusyShop(t *testing.T) *busyShop {
	s := &busyShop{world: newWorld(t, ""), provider: oidctest.Start(t)}
	const source = `[{"entityType":"dataset","entityUrn":%q,"changeType":"UPSERT","aspectName":"schemaMetadata","aspect":{"json":{"fields":[{"fieldPath":"total"}]}}}]`
	catalog := fmt.Sprintf("catalog:\n  files: [%q, %q]\n", s.lineage(datahubtest.Orders, reports), ledgertest.File(t, fmt.Sprintf(source, datahubtest.Customers)))
	var docs []*dbom.Document
	for n := range 660 {
		doc := s.run([]string{"pricing", "reporting", "forecasts", "forecasts"}[n%4], reports)
		switch {
		case n < 60:
			doc = s.run("refunds", datahubtest.Orders)
		case n >= 360:
			doc = s.run("faq", datahubtest.Customers)
			doc.Header.Gaps, doc.Items[0].Columns = []string{"opaque-tool"}, nil
		case n < 160:
			doc.Header.Agent = "quotes"
		}
		docs = append(docs, doc)
	}
	ids := s.Add(t, docs...)
	s.number = ids[slices.IndexFunc(ids, func(id string) bool { return strings.Trim(id[12:16], "0123456789") == "" })][12:16]
	order := s.run("checkout", datahubtest.Customers)
	order.Header.Refs = []string{s.Keys().Commitment.Ref(s.number)}
	s.Add(t, order)

	s.write("config.yaml", catalog+"impact:\n  shadow: true\n")
	s.shadow = s.retype(reports, "total")
	s.provider.Configure(t, s.Dir, catalog)
	s.change(change.Change{Asset: datahubtest.Orders, Kind: change.FieldRemoved, Field: "total", OccurredAt: ledgertest.Noon})
	s.campaign = s.change(change.Change{
		Asset: datahubtest.Orders, Kind: change.FieldRetyped, Field: "total", OccurredAt: ledgertest.Noon, OldType: "numeric(12,2)", NewType: "numeric(12,0)",
	})
	s.serve("--otlp-http", "127.0.0.1:0", "--quiet-period", "1h", "--audit-interval", "0")
	return s
}

// TestNothingMisleads goes through what a console can get wrong, in one world and in turn.
func TestNothingMisleads(t *testing.T) {
	first := openTab(t)
	s := newBusyShop(t)
	for _, step := range []struct {
		name string
		run  func(tab)
	}{
		{"sign-in survives two tabs", s.signInFromTwoTabs},
		{"a what-if's totals are whole", s.whatIfTotals},
		{"the overview counts decisions", s.overviewTotals},
		{"a shadow campaign is not closed", s.shadowCampaign},
		{"search finds what was meant", s.search},
		{"lists sort, page both ways and export", s.lists},
		{"a campaign's receipt is summed up", s.campaignReceipt},
		{"errors keep the form", s.errors},
		{"what is proposed is what was selected", s.filteredAccept},
	} {
		t.Run(step.name, func(t *testing.T) { step.run(tab{t, first.ctx}) })
	}
}

func (s *busyShop) signInFromTwoTabs(first tab) {
	second := first.another()
	s.provider.AskToContinue(true)
	defer s.provider.AskToContinue(false)
	wanted := map[string]tab{"/plans?all=1": first, "/trust": second}
	for path, b := range wanted {
		b.open(s.server.API + path)
		b.click("a.primary")
	}
	for path, b := range wanted {
		s.provider.Expect(oidctest.Claims{"email": "asker@example.org", "groups": []string{"admins"}})
		b.click("#continue")
		b.expect(".me", "asker@example.org")
		assert.Equal(b.t, s.server.API+path, b.location())
	}
}

func (s *busyShop) whatIfTotals(b tab) {
	b.open(s.server.API + "/what-if")
	b.fill("main [name=asset]", "orders")
	b.fill("main [name=field]", "total")
	b.leave(chromedp.KeyEvent(kb.Enter))
	b.expect("#findings", "660 findings")
	require.Equal(b.t, []int{60, 300, 300}, []int{b.number("stale"), b.number("at-risk"), b.number("unknown")})
	assert.Contains(b.t, s.Run("impact", "orders", "--change", "field-removed", "--field", "total").Stderr, "60 stale, 300 at-risk, 300 unknown")
	b.click(`#findings .tabs a[href*="state=unknown"]`)
	assert.Equal(b.t, []int{300, 25}, []int{b.number("listed"), b.count("#findings tbody tr")})
	assert.NotContains(b.t, b.text("#findings tbody"), "commerce.orders", "nothing shows that they used it")
}

func (s *busyShop) overviewTotals(b tab) {
	b.open(s.server.API)
	assert.Equal(b.t, []int{360, 2, 661}, []int{b.number("quarantined"), b.number("open-campaigns"), b.number("decisions")})
	// The matches are the oldest runs, which a bounded search would not reach at once.
	b.open(s.server.API + "/receipts?kind=decision&standing=stale&agent=refunds")
	assert.Equal(b.t, []int{60, 50}, []int{b.number("listed"), b.count("#receipts tbody tr")})
	assert.NotContains(b.t, b.text("main"), "so far")
}

func (s *busyShop) shadowCampaign(b tab) {
	b.open(s.server.API + "/campaigns")
	b.expect("#campaigns tbody tr:last-child", "marts.reports", "Shadow")
	b.click(fmt.Sprintf("#campaigns a[href=%q]", pageOf(s.shadow)))
	b.expect("h1", "Shadow")
	assert.Equal(b.t, []int{300, 0}, []int{b.number("stale"), b.number("quarantined")})
	assert.NotContains(b.t, b.text("main"), "Closed")
}

func (s *busyShop) search(b tab) {
	find := func(text string) {
		b.fill("#find", text)
		b.leave(chromedp.KeyEvent(kb.Enter))
	}
	find(s.number)
	b.expect("#by-ref", "Have this ref", "checkout")
	assert.Equal(b.t, 1, b.count("main a.lead"), "a short number was taken for an id")
	find("FORECA")
	b.click("#by-name a.lead")
	b.expect("h1", "forecasts")
	b.expect(".top .actions", "Recall…")
	const trace = "5b8efff798038103d269b633813fc60c"
	s.server.Send(b.t, pendingSpan(trace))
	find(trace)
	b.expect("#unsealed", "Pending")
}

func (s *busyShop) lists(b tab) {
	b.open(s.server.API + "/receipts?kind=decision&agent=quotes&sort=oldest")
	firstPage := b.text("#receipts tbody")
	b.click("a[rel=next]")
	b.expect(".paging", "51 to 100 of 100")
	b.click("a[rel=prev]")
	assert.Equal(b.t, firstPage, b.text("#receipts tbody"))
	sheet := rt.Must(csv.NewReader(strings.NewReader(b.fetch("#export"))).ReadAll())
	require.Len(b.t, sheet, 101)
	assert.Contains(b.t, firstPage[:40], sheet[1][0][12:24])
	bundle, policy := s.write("some.jsonl", b.fetch(`a[href*="bundle.jsonl"]`)), s.write("given.json", b.fetch(`a[href$="trust.json"]`))
	assert.Contains(b.t, s.OK(b.t, "--json", "verify", "--trust", policy, bundle), sheet[100][0])
}

func (s *busyShop) campaignReceipt(b tab) {
	b.open(s.server.API + pageOf(s.campaign))
	b.expect("#change", "from numeric(12,2) to numeric(12,0)")
	b.click(".facts a.id")
	b.expect("main", "60 findings", "300 findings")
	assert.Less(b.t, run(b, chromedp.Evaluate[int](`document.documentElement.scrollHeight`)), 1500)
}

func (s *busyShop) errors(b tab) {
	b.open(s.server.API + "/what-if?" + url.Values{"asset": {"orders"}, "change": {"field-removed"}}.Encode())
	b.expect("[role=alert]", "Say which column changes")
	assert.Equal(b.t, "commerce.orders", b.value("main [name=asset]"))
	// A form that lost a window from its address would recall every run at the next press.
	b.open(s.server.API + "/recall?kind=agent&name=faq&preview=1&start=2026-03-02&end=2026-03-01")
	b.expect("[role=alert]", "not after its start")
	assert.Equal(b.t, []string{"2026-03-02T00:00", "2026-03-01T00:00"}, []string{b.value("[name=start]"), b.value("[name=end]")})
}

func (s *busyShop) filteredAccept(b tab) {
	b.open(s.server.API + pageOf(s.campaign))
	b.expect("#propose", "360 decisions")
	run(b, chromedp.Evaluate[string](`document.querySelector('#findings [name=agent]').value = 'quotes'`))
	b.click("#findings .filters button")
	b.expect("#accept", "select 100 of the 360")
	b.fill("[name=accept]", "Quotes are not binding.")
	b.click("#propose")
	b.expect("h1", "Accept 100 decisions")
	b.expect("#by-agent", "quotes", "100")
	b.expect("#by-asset", "marts.reports", "100")
	b.expect("#by-effect", "100")
	assert.Equal(b.t, 1, b.count("#by-agent li"))
}
