package forensics_test

import (
	"context"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/forensics"
	"github.com/counterfoil-dev/counterfoil/internal/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/receipttest"
)

// BenchmarkService asks each question in its hardest form. The baseline is the
// read of one receipt by its id.
func BenchmarkService(b *testing.B) {
	c, ctx := ledgertest.NewCrowd(b, 20_000), context.Background()
	s, most := serviceOf(b, c.Home.Home), forensics.Paging{Limit: forensics.MaxLimit}
	middle := ledgertest.Noon.Add(-time.Duration(c.Runs/2) * time.Second)
	search := func(q forensics.Search) func() {
		q.Paging = most
		return func() { rt.Must(s.Search(ctx, q)) }
	}
	whatIf := func(asset, field string) func() {
		return func() {
			rt.Must(s.WhatIf(ctx, forensics.Supposition{Asset: asset, Kind: "field-removed", Fields: []string{field}}, most))
		}
	}
	for _, question := range []struct {
		name string
		ask  func()
	}{
		{"baseline", func() { rt.Must(c.Ledger.Find(ctx, c.Stale)) }},
		{"overview", func() { rt.Must(s.Overview(ctx)) }},
		{"trust", func() { rt.Must(s.Trust(ctx)) }},
		{"search/latest", search(forensics.Search{})},
		{"search/runs", search(forensics.Search{Kind: "run"})},
		{"search/campaign-parts", search(forensics.Search{Kind: "campaign"})},
		{"search/id", search(forensics.Search{Text: c.Stale[12:18]})},
		{"search/popular-asset", search(forensics.Search{Text: c.Popular})},
		{"search/popular-table-and-agent", search(forensics.Search{Text: "orders", Agent: "agent-7"})},
		{"search/popular-and-disjoint", search(forensics.Search{Asset: c.Changed, Gap: "opaque-tool", Table: "orders"})},
		{"search/until", search(forensics.Search{Until: middle})},
		{"search/until-and-disjoint", search(forensics.Search{Until: middle, Asset: c.Changed, Gap: "opaque-tool"})},
		{"search/until-and-rare", search(forensics.Search{Until: middle, Table: "t7"})},
		{"search/stale", search(forensics.Search{State: "stale"})},
		{"search/superseded", search(forensics.Search{State: "superseded"})},
		{"receipt/run", func() { rt.Must(s.Receipt(ctx, c.Stale)) }},
		{"receipt/campaign-part", func() { rt.Must(s.Receipt(ctx, c.Part)) }},
		{"influence", func() { rt.Must(s.Influence(ctx, c.Stale, most)) }},
		{"findings-about", func() { rt.Must(s.FindingsAbout(ctx, c.Stale, most)) }},
		{"campaigns", func() { rt.Must(s.Campaigns(ctx, forensics.CampaignSearch{Paging: most})) }},
		{"findings/worst", func() { rt.Must(s.Findings(ctx, c.Campaign, forensics.FindingSearch{Paging: most})) }},
		{"findings/no-match", func() { rt.Must(s.Findings(ctx, c.Campaign, forensics.FindingSearch{Agent: "nobody"})) }},
		{"blast-radius", func() { rt.Must(s.BlastRadius(ctx, c.Campaign)) }},
		{"what-if/popular", whatIf(c.Popular, "id")},
		{"what-if/popular-unused", whatIf(c.Popular, "note")},
		{"what-if/lineage", whatIf(c.Changed, "id")},
		{"what-if/only-opaque", whatIf(ledgertest.Table("no.such"), "id")},
		{"what-if/one", func() {
			rt.Must(s.WhatIfFor(ctx, c.Stale, forensics.Supposition{Asset: c.Changed, Kind: "asset-removed"}))
		}},
	} {
		b.Run(question.name, func(b *testing.B) {
			for b.Loop() {
				question.ask()
			}
		})
	}
}
