package query_test

import (
	"context"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// BenchmarkService asks each question in its hardest form. The baseline is the
// read of one receipt by its id.
func BenchmarkService(b *testing.B) {
	c, ctx := ledgertest.NewCrowd(b, 20_000), context.Background()
	s, most := serviceOf(b, c.Home.Home), query.Paging{Limit: query.MaxLimit}
	middle := ledgertest.Noon.Add(-time.Duration(c.Runs/2) * time.Second)
	search := func(q query.Search) func() {
		q.Paging = most
		return func() { rt.Must(s.Search(ctx, q)) }
	}
	whatIf := func(asset, field string) func() {
		return func() {
			rt.Must(s.WhatIf(ctx, query.WhatIfRequest{Asset: asset, Kind: "field-removed", Fields: []string{field}}, most))
		}
	}
	for _, question := range []struct {
		name string
		ask  func()
	}{
		{"baseline", func() { rt.Must(c.Ledger.Find(ctx, c.Stale)) }},
		{"overview", func() { rt.Must(s.Overview(ctx)) }},
		{"trust", func() { rt.Must(s.Trust(ctx)) }},
		{"search/latest", search(query.Search{})},
		{"search/runs", search(query.Search{Kind: "run"})},
		{"search/campaign-parts", search(query.Search{Kind: "campaign"})},
		{"search/id", search(query.Search{Text: c.Stale[12:18]})},
		{"search/popular-asset", search(query.Search{Text: c.Popular})},
		{"search/popular-table-and-agent", search(query.Search{Text: "orders", Agent: "agent-7"})},
		{"search/popular-and-disjoint", search(query.Search{Asset: c.Changed, Gap: "opaque-tool", Table: "orders"})},
		{"search/until", search(query.Search{Until: middle})},
		{"search/until-and-disjoint", search(query.Search{Until: middle, Asset: c.Changed, Gap: "opaque-tool"})},
		{"search/until-and-rare", search(query.Search{Until: middle, Table: "t7"})},
		{"search/stale", search(query.Search{State: "stale"})},
		{"search/superseded", search(query.Search{State: "superseded"})},
		{"receipt/run", func() { rt.Must(s.Receipt(ctx, c.Stale)) }},
		{"receipt/campaign-part", func() { rt.Must(s.Receipt(ctx, c.Part)) }},
		{"influence", func() { rt.Must(s.Influence(ctx, c.Stale, most)) }},
		{"findings-about", func() { rt.Must(s.FindingsAbout(ctx, c.Stale, most)) }},
		{"campaigns", func() { rt.Must(s.Campaigns(ctx, query.CampaignSearch{Paging: most})) }},
		{"findings/worst", func() { rt.Must(s.Findings(ctx, c.Campaign, query.FindingSearch{Paging: most})) }},
		{"findings/no-match", func() { rt.Must(s.Findings(ctx, c.Campaign, query.FindingSearch{Agent: "nobody"})) }},
		{"blast-radius", func() { rt.Must(s.BlastRadius(ctx, c.Campaign)) }},
		{"what-if/popular", whatIf(c.Popular, "id")},
		{"what-if/popular-unused", whatIf(c.Popular, "note")},
		{"what-if/lineage", whatIf(c.Changed, "id")},
		{"resolve/name", func() { rt.Must(s.ResolveAsset(ctx, query.ShortName(c.Popular))) }},
		{"what-if/one", func() {
			rt.Must(s.WhatIfFor(ctx, c.Stale, query.WhatIfRequest{Asset: c.Changed, Kind: "asset-removed"}))
		}},
	} {
		b.Run(question.name, func(b *testing.B) {
			for b.Loop() {
				question.ask()
			}
		})
	}
}
