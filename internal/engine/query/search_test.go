package query_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// mixed adds runs of every sort, out of order in time and with ties, some of
// them amended and one pruned.
func (w *world) mixed(n int) []string {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	docs := make([]*dbom.Document, n)
	for i := range docs {
		docs[i] = w.run(pick("pricing", "pricing", "pricing", "refunds", fmt.Sprint("agent-", i%30)), 1+random.IntN(n/4),
			pick(orders, orders, orders, events, customers), pick("net_total", "order_id", "id"))
		switch random.IntN(10) {
		case 0, 1:
			opaque(docs[i])
		case 2:
			docs[i].Items[0].URN = ""
		}
	}
	ids := w.Add(w.t, docs...)
	for i := range 5 {
		amendment := w.run("pricing", 1, orders, "id")
		amendment.Header.Amends = ids[7*i : 7*i+1]
		w.Add(w.t, amendment)
	}
	w.OK(w.t, "prune", ids[1])
	return ids
}

func idOf(s query.Summary) string { return s.ID }

// The oracle is list and status, which read to the end.
func TestSearchFindsWhatAFullReadDoes(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		ids := w.mixed(320)
		w.retype(events, "order_id")
		w.retype(orders, "net_total")
		s, from, until := w.service(), noon.Add(-70*time.Minute), noon.Add(-10*time.Minute)
		var records []*ledger.Record
		for record, err := range w.Ledger.Records(t.Context(), ledger.Filter{}) {
			records = append(records, rt.Must(record, err))
		}
		standings, cut := rt.Must(impact.Standings(t.Context(), w.Ledger, records)), 0
		for name, q := range map[string]query.Search{
			"all": {}, "runs": {Kind: "run"}, "campaigns": {Kind: "campaign"}, "popular": {Asset: orders},
			"two popular": {Agent: "pricing", Table: "ORDERS"}, "popular and rare": {Agent: "agent-7", Asset: orders, Kind: "run"},
			"trace": {Trace: fmt.Sprintf("%032x", 9), Kind: "run"}, "times": {From: from, Until: until}, "until": {Until: until, Kind: "run"},
			"times and popular": {From: from, Asset: orders, Gap: "opaque-tool"}, "times and rare": {Until: until, Agent: "agent-7"},
			"stale": {State: "stale"}, "at risk of one agent": {State: "at-risk", Agent: "refunds"}, "stale in times": {State: "stale", From: from},
			"superseded": {State: "superseded"}, "unknown": {State: "unknown", Table: "customers"},
		} {
			var want []status.Summary
			rt.Must(s.EachReceipt(t.Context(), rt.Must(s.Filter(t.Context(), q)), "", "", func(r status.Summary) error {
				if standing := standings[r.ID]; standing != nil {
					r.State = standing.State
				}
				if q.State == "" || r.State == q.State {
					want = append(want, r)
				}
				return nil
			}))
			if q.State != "" {
				var inState []status.Summary
				rt.Must(s.EachReceipt(t.Context(), rt.Must(s.Filter(t.Context(), q)), q.State, "", func(r status.Summary) error { inState = append(inState, r); return nil }))
				require.Equal(t, want, inState, name)
			}
			if !q.From.IsZero() || !q.Until.IsZero() {
				slices.SortStableFunc(want, func(a, b status.Summary) int { return b.Started.Compare(a.Started) })
			}
			require.NotEmpty(t, want, name)
			for service, limit := range map[*query.Service]int{s: 37, s.Tight(): 200} {
				got, incomplete := every(t, limit, func(paging query.Paging) ([]query.Summary, query.Page) {
					q.Paging = paging
					page, err := service.Search(t.Context(), q)
					require.NoError(t, err, name)
					return page.Receipts, page.Page
				})
				require.Equal(t, want, each(got, func(r query.Summary) status.Summary { return r.Summary }), name)
				cut += incomplete
			}
		}
		require.Greater(t, cut, 20)

		for text, matched := range map[string]string{
			ids[8]: "id", strings.ToUpper(ids[8][12:20]): "id", fmt.Sprintf("00-%032x-00000000000000a1-01", 10): "trace", " refunds ": "agent",
			orders: "asset", "urn:li:schemaField:(" + orders + ",id)": "asset", "Commerce.Orders": "table", "no such thing": "", "%": "",
		} {
			found := rt.Must(s.Search(t.Context(), query.Search{Text: text}))
			require.Equal(t, matched, found.Matched, text)
			require.Equal(t, matched == "", len(found.Receipts) == 0, text)
			if matched == "id" || matched == "trace" {
				require.Equal(t, ids[8:9], each(found.Receipts, idOf))
			}
		}
		require.Empty(t, rt.Must(s.Search(t.Context(), query.Search{Text: "refunds", Agent: "pricing"})).Receipts)
	})
}

func TestSearchSaysWhenItGaveUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	docs := []*dbom.Document{w.run("pricing", 1, orders)}
	for range 200 {
		docs = append(docs, w.run("pricing", 1, customers), w.run("refunds", 1, orders))
	}
	oldest, q := w.Add(t, docs...)[0], query.Search{Agent: "pricing", Asset: orders}
	s := w.service().Tight()
	first := rt.Must(s.Search(t.Context(), q))
	require.Empty(t, first.Receipts)
	require.False(t, first.ScanComplete)
	q.Cursor = first.Next
	second := rt.Must(s.Search(t.Context(), q))
	require.Equal(t, []string{oldest}, each(second.Receipts, idOf))
	require.Equal(t, query.Page{ScanComplete: true}, second.Page)
}

func TestSearchReadsAHeaderOfAnySize(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	header := dbom.Header{Kind: dbom.KindOutcome, Started: noon, Ended: noon, Status: "failed"}
	header.Extra = map[string][]byte{"aside": fmt.Appendf(nil, "%q", strings.Repeat("x", 40_000))}
	w.Add(t, &dbom.Document{Header: header})
	require.Equal(t, "failed", rt.Must(w.service().Search(t.Context(), query.Search{})).Receipts[0].Title)
}

func TestListAndCampaignsPage(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	ids := w.Fill(t, 3)
	var campaigns []string
	for _, field := range []string{"a", "b", "net_total"} {
		campaigns = slices.Insert(campaigns, 0, w.retype(orders, field).ID)
	}
	w.Fails(t, 0, "add --before "+ids[1][12:24], "list", "--kind", "run", "--limit", "2")
	require.Equal(t, ids[:1], w.IDs(t, "list", "--kind", "run", "--before", ids[1]))
	require.Equal(t, campaigns, w.IDs(t, "campaigns"))
	require.Equal(t, campaigns[:1], w.IDs(t, "campaigns", "--open"))
	table := w.Fails(t, 0, "add --before "+campaigns[1][16:28], "campaigns", "--limit", "2").Stdout
	require.Regexp(t, `^ID +OCCURRED.*\n\w{12}  2026-03-01 12:00:00Z  3 .*\n.*\n$`, table)
	rest := w.Run("--json", "campaigns", "--limit", "1", "--before", campaigns[1])
	require.Empty(t, rest.Stderr)
	require.Equal(t, campaigns[2], clitest.Lines[impact.Campaign](t, rest.Stdout)[0].ID)

	s := w.service()
	got, _ := every(t, 2, func(paging query.Paging) ([]impact.Campaign, query.Page) {
		page := rt.Must(s.Campaigns(t.Context(), query.CampaignSearch{Paging: paging}))
		return page.Campaigns, page.Page
	})
	require.Equal(t, campaigns, each(got, func(c impact.Campaign) string { return c.ID }))
	about, _ := every(t, 1, func(paging query.Paging) ([]impact.Finding, query.Page) {
		page := rt.Must(s.FindingsAbout(t.Context(), ids[0], paging))
		return page.Findings, page.Page
	})
	require.Equal(t, []materiality.State{"stale", "unknown", "unknown"}, each(about, stateOf))
}

func FuzzQuestions(f *testing.F) {
	w := newWorld(f, "")
	id := w.mixed(40)[2]
	campaign, s := w.retype(orders, "net_total").ID, w.service()
	for _, cursor := range []string{"", "0", "-1", "1_5", "-1_-1", "1_0_3", "1_1y2p0ij32e8e7_0", "zzzzzzzzzzzzzzzzzz", "ab\x00"} {
		f.Add(orders, cursor, 3)
		f.Add(cursor, cursor, -1)
		f.Add("urn:li:schemaField:(x,\xff)", cursor, 1<<40)
	}
	f.Fuzz(func(t *testing.T, text, cursor string, limit int) {
		ctx, paging := t.Context(), query.Paging{Cursor: cursor, Limit: limit}
		check := func(_ any, err error) {
			t.Helper()
			require.True(t, err == nil || query.IsBadInput(err) || query.IsNotFound(err), "%v", err)
		}
		check(s.Search(ctx, query.Search{Text: text, Paging: paging}))
		check(s.Receipt(ctx, text))
		check(s.BlastRadius(ctx, text))
		check(s.Campaigns(ctx, query.CampaignSearch{Asset: text, Paging: paging}))
		check(s.Findings(ctx, campaign, query.FindingSearch{Paging: paging}))
		check(s.FindingsAbout(ctx, id, paging))
		check(s.Influence(ctx, id, paging))
		check(s.WhatIf(ctx, query.WhatIfRequest{Asset: text, Kind: "deprecated", Fields: []string{cursor}}, paging))
	})
}
