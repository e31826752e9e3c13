package query_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

func stateOf(f impact.Finding) materiality.State { return f.State }

// The oracle is the assessment of every run, as campaigns make it.
func TestWhatIfAgreesWithAFullAssessment(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		ids := w.mixed(160)
		s := w.service()
		recent := *s
		recent.Settings.LookBack = 15 * time.Minute
		for name, c := range map[string]struct {
			*query.Service
			query.WhatIfRequest
		}{
			"direct":    {s, query.WhatIfRequest{Asset: orders, Kind: "field-removed", Fields: []string{"net_total"}}},
			"lineage":   {s, query.WhatIfRequest{Asset: "urn:li:schemaField:(" + events + ",order_id)", Kind: "field-retyped"}},
			"new field": {s, query.WhatIfRequest{Asset: events, Kind: "field-added", Fields: []string{"id"}}},
			"window":    {&recent, query.WhatIfRequest{Asset: events, Kind: "asset-removed", At: noon.Add(-10 * time.Minute)}},
		} {
			var want []impact.Finding
			whole := rt.Must(c.EachWhatIf(t.Context(), c.WhatIfRequest, false, func(f impact.Finding) error { want = append(want, f); return nil }))
			require.Positive(t, whole.Counts.Stale+whole.Counts.AtRisk, name)
			first := rt.Must(c.WhatIf(t.Context(), c.WhatIfRequest, query.Paging{Limit: 2}))
			require.Equal(t, whole.Summary, first.Summary, name)
			require.True(t, first.ScanComplete && first.Truncated, name)
			got, _ := every(t, 31, func(paging query.Paging) ([]impact.Finding, query.Page) {
				page := rt.Must(c.WhatIf(t.Context(), c.WhatIfRequest, paging))
				return page.Findings, page.Page
			})
			require.ElementsMatch(t, want, got, name)
			for _, f := range want[:5] {
				require.Equal(t, []impact.Finding{f}, rt.Must(c.WhatIfFor(t.Context(), f.Receipt, c.WhatIfRequest)).Findings, name)
			}
		}
		typo := query.WhatIfRequest{Asset: customers, Kind: "field-removed", Fields: []string{"emial"}}
		unread := ledgertest.Table("no.such")
		_, err := s.WhatIf(t.Context(), query.WhatIfRequest{Asset: unread, Kind: "deprecated"}, query.Paging{})
		require.ErrorIs(t, err, query.ErrUnknownAsset)
		_, err = s.WhatIfFor(t.Context(), ids[2], typo)
		require.ErrorContains(t, err, `the nearest is "email"`)
		require.Zero(t, w.Count(t, "campaigns"))
	})
}

func TestWhatIfPagesReachEveryOpaqueRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	docs := []*dbom.Document{w.run("pricing", 1, orders, "id")}
	for n := range 130 {
		docs = append(docs, opaque(w.run("support", n%7, customers, "id")))
	}
	ids, s := w.Add(t, docs...), w.service()
	got, _ := every(t, 20, func(paging query.Paging) ([]impact.Finding, query.Page) {
		page := rt.Must(s.WhatIf(t.Context(), query.WhatIfRequest{Asset: orders, Kind: "asset-removed"}, paging))
		return page.Findings, page.Page
	})
	require.Equal(t, ids[0], got[0].Receipt)
	require.ElementsMatch(t, ids, each(got, func(f impact.Finding) string { return f.Receipt }))
}

func TestWhatIfSaysWhenLineageIsMissing(t *testing.T) {
	t.Parallel()
	hub := datahubtest.New(t, datahubtest.ExampleCatalog())
	h := clitest.New(t, "")
	h.DataHub = hub.URL
	hub.Set(datahubtest.Switches{Token: "one that the home lacks"})
	answer := rt.Must(serviceOf(t, h).WhatIf(t.Context(), query.WhatIfRequest{Asset: events, Kind: "deprecated"}, query.Paging{}))
	require.Equal(t, []string{impact.GapLineageUnavailable}, answer.Gaps)
}

func TestFindingsComeWorstFirst(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		w.mixed(200)
		c, s := w.retype(events, "order_id"), w.service()
		var all []impact.Finding
		require.NoError(t, s.EachFinding(t.Context(), &c, false, func(f impact.Finding) error { all = slices.Insert(all, 0, f); return nil }))
		order := []materiality.State{"stale", "at-risk", "unknown", "superseded"}
		slices.SortStableFunc(all, func(a, b impact.Finding) int { return slices.Index(order, a.State) - slices.Index(order, b.State) })
		require.Equal(t, order, slices.Compact(each(all, stateOf)))

		cut := 0
		for q, keep := range map[query.FindingSearch]func(impact.Finding) bool{
			{}:                               func(impact.Finding) bool { return true },
			{State: "superseded"}:            func(f impact.Finding) bool { return f.State == "superseded" },
			{Quarantined: true}:              func(f impact.Finding) bool { return f.Quarantined },
			{Agent: "refunds", Used: orders}: func(f impact.Finding) bool { return f.Agent == "refunds" && len(f.Path) == 2 },
		} {
			for service, limit := range map[*query.Service]int{s: 23, s.Tight(): 200} {
				got, incomplete := every(t, limit, func(paging query.Paging) ([]impact.Finding, query.Page) {
					q.Paging = paging
					page := rt.Must(service.Findings(t.Context(), c.Receipt, q))
					return page.Findings, page.Page
				})
				require.Equal(t, slices.DeleteFunc(slices.Clone(all), func(f impact.Finding) bool { return !keep(f) }), got)
				cut += incomplete
			}
		}
		require.Positive(t, cut)

		whole, partial := rt.Must(s.BlastRadius(t.Context(), c.ID)), rt.Must(s.Tight().BlastRadius(t.Context(), c.ID))
		require.True(t, whole.ScanComplete)
		require.False(t, partial.ScanComplete)
		checkGraph(t, whole, c.Counts)
		checkGraph(t, partial, c.Counts)
		for _, node := range whole.Nodes {
			if node.Kind == query.NodeGroup && node.Asset != "" {
				q := query.FindingSearch{State: node.State, Agent: node.Agent, Used: node.Asset, Paging: query.Paging{Limit: 200}}
				require.Len(t, rt.Must(s.Findings(t.Context(), c.ID, q)).Findings, node.Count)
			}
		}
	})
}

// checkGraph holds what every graph promises.
func checkGraph(t *testing.T, g *query.Graph, counts statement.Counts) {
	t.Helper()
	require.LessOrEqual(t, len(g.Nodes), 37)
	depths, below, runs := map[string]int{"": -1}, map[string]int{}, map[materiality.State]int{}
	for _, node := range g.Nodes {
		require.Contains(t, depths, node.Parent)
		require.Equal(t, depths[node.Parent]+1, node.Depth)
		depths[node.ID], below[node.Parent] = node.Depth, below[node.Parent]+node.Count
		if node.Kind != query.NodeChange && node.Kind != query.NodeAsset {
			runs[node.State] += node.Count
		}
	}
	for _, node := range g.Nodes {
		if node.Kind == query.NodeChange || node.Kind == query.NodeAsset {
			require.Equal(t, below[node.ID], node.Count)
		}
	}
	counts.Unaffected = 0
	require.Equal(t, counts, statement.Counts{Stale: runs["stale"], AtRisk: runs["at-risk"], Unknown: runs["unknown"], Superseded: runs["superseded"]})
}

func outline(g *query.Graph) []string {
	return each(g.Nodes, func(n query.Node) string {
		return fmt.Sprint(strings.Repeat(" ", n.Depth), n.Kind, " ", n.Label, " ", n.State, " ", n.Count, strings.Repeat("+", n.Skipped))
	})
}

func TestSmallGraphShowsEachDecision(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	ids := w.Add(t, w.run("refunds", 1, orders, "id"), w.run("fraud", 1, events, "rebate"), w.run("fraud", 1, events, "rebate"),
		w.run("fraud", 1, events, "currency"), opaque(w.run("support", 1, customers, "id")))
	g := rt.Must(w.service().BlastRadius(t.Context(), w.retype(events, "rebate").ID))
	require.Equal(t, []string{
		"change checkout.order_events stale 4", " decision fraud stale 1", " decision fraud stale 1",
		" asset commerce.orders at-risk 1", "  decision refunds at-risk 1", " rest other decisions unknown 1",
	}, outline(g))
	require.Equal(t, "field-retyped rebate", g.Nodes[0].Detail)
	require.Equal(t, ids[0], g.Nodes[4].Receipt)
}

func TestGraphStaysSmall(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	table := func(chain, step int) string { return ledgertest.Table(fmt.Sprintf("c%d.s%d", chain, step)) }
	var proposals []string
	var docs []*dbom.Document
	for chain := range 30 {
		for step, upstream := 0, orders; step < 6; step, upstream = step+1, table(chain, step) {
			proposals = append(proposals, fmt.Sprintf(`{"entityType":"dataset","entityUrn":%q,"changeType":"UPSERT","aspectName":"upstreamLineage",`+
				`"aspect":{"json":{"upstreams":[{"dataset":%q,"type":"COPY"}]}}}`, table(chain, step), upstream))
		}
		docs = append(docs, w.run("deep", 1, table(chain, 5), "id"), w.run(fmt.Sprint("agent-", chain), 1, orders, "id"))
	}
	config := fmt.Sprintf("catalog:\n  files: [%q]\nimpact:\n  lineage_hops: 8\n", ledgertest.File(t, "[", strings.Join(proposals, ","), "]"))
	require.NoError(t, os.WriteFile(filepath.Join(w.Dir, "config.yaml"), []byte(config), 0o600))
	w.Add(t, docs...)
	c := w.retype(orders, "id")
	g := rt.Must(w.service().BlastRadius(t.Context(), c.ID))
	checkGraph(t, g, statement.Counts{Stale: 30, AtRisk: 30})
	require.Contains(t, outline(g), "    asset c29.s5 at-risk 1++", "a flood of stale runs hides no other state")
}

func TestOverview(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		s := w.service()
		require.Zero(t, rt.Must(s.Overview(t.Context())).Receipts)
		require.Nil(t, rt.Must(s.Trust(t.Context())).Checkpoint)

		ids := w.Add(t, w.run("fraud", 1, events, "rebate"), w.run("refunds", 1, orders, "id"), w.run("support", 1, customers, "id"))
		w.retype(orders, "id")
		w.retype(events, "rebate")
		closed := w.retype(customers, "id")
		w.resolve(ids[2], "--accept", "only widened")
		w.Run("changes", "apply", ledgertest.File(t, `{"entityType":"dataset","entityUrn":"`+orders+`","changeType":"UPSERT","aspectName":"schemaMetadata","aspect":{"value":"{","contentType":"application/json"}}`))

		o := rt.Must(s.Overview(t.Context()))
		require.Equal(t, []int64{int64(w.Count(t, "receipts")), 2, 3}, []int64{o.Receipts, o.OpenCampaigns, o.Quarantined})
		require.Equal(t, ids[:2], each(o.Attention, func(f impact.Finding) string { return f.Receipt }))
		require.Equal(t, []materiality.State{"stale", "stale"}, each(o.Attention, stateOf))
		require.Equal(t, closed.ID, o.Campaigns[0].ID)
		require.Equal(t, []string{"unreadable-events"}, each(o.Problems, func(p query.Problem) string { return p.Code }))

		trust := rt.Must(s.Trust(t.Context()))
		require.Equal(t, w.OK(t, "checkpoint"), trust.Checkpoint.Note)
		require.Equal(t, w.OK(t, "trust", "export"), trust.Policy)
		require.True(t, trust.Keys[0].InUse)
		require.Contains(t, each(trust.Keys, func(k query.Key) string { return fmt.Sprint(k.Name, " ", k.InUse) }), "risk-team false")
		require.NotContains(t, fmt.Sprint(trust.Keys), w.Dir)
	})
}
