package query_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// spelling returns a run whose query named a table that no catalog confirmed.
func (w *world) spelling(table string) *dbom.Document {
	doc := w.run("sql", 1, orders)
	doc.Items[0].URN, doc.Items[0].Table, doc.Items[0].Platform = "", table, "postgres"
	return doc
}

func TestAssetsByTheirNames(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		archived, gone := ledgertest.Table("archive.customers"), ledgertest.Table("old.Prices")
		index := w.spelling("")
		index.Items[0].Name, index.Items[0].Platform = "Policy_Docs", ""
		w.Add(t, w.run("a", 1, archived, "id"), w.run("a", 1, gone, "id"), w.spelling("ORDERS"), index,
			w.spelling("Sales.Leads"), w.spelling("leads"), w.spelling("hr.people"), w.spelling("crm.people"))
		s := w.service()
		for name, want := range map[string]string{
			"orders": orders, " Commerce.ORDERS ": orders, `"commerce"."orders"`: orders, "shop.commerce.orders": orders,
			orders: orders, strings.ToLower(orders): orders, "order_events": events, "archive.customers": archived,
			"prices": gone, strings.ToUpper(gone): gone, "LEADS": ledgertest.Table("sales.leads"), "hr.people": ledgertest.Table("hr.people"),
			ledgertest.Table("db.sales.leads"): ledgertest.Table("db.sales.leads"),
			"policy_docs":                      "urn:li:dataset:(urn:li:dataPlatform:unknown,policy_docs,PROD)",
		} {
			got, err := s.ResolveAsset(t.Context(), name)
			require.NoError(t, err, name)
			require.Equal(t, want, got, name)
		}
		for name, want := range map[string][]string{
			"customers": {"2 assets", archived, customers}, "people": {"2 assets", "hr.people", "crm.people"},
			"odrers": {`the nearest is "commerce.orders"`}, "rders": {"neither"}, "other.order_events": {"neither"},
			ledgertest.Table("commerce.ordrs"): {`"commerce.orders"`}, "urn:li:dataset:(": {"parentheses"}, " ": {"name an asset"}, "a\x00": {"NUL"},
		} {
			_, err := s.ResolveAsset(t.Context(), name)
			require.True(t, query.IsBadInput(err), "%s: %v", name, err)
			for _, text := range want {
				require.ErrorContains(t, err, text)
			}
		}
		for name, runs := range map[string]int{"leads": 2, "crm.people": 1, "policy_docs": 1, "Prices": 1} {
			require.Len(t, rt.Must(s.Search(t.Context(), query.Search{Asset: name})).Receipts, runs, name)
		}
	})
}

func TestFieldsAreChecked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	noSchema := ledgertest.Table("old.prices")
	earlier := w.spelling("orders")
	earlier.Items[0].Keys = []string{w.Keys().Commitment.Column("legacy")}
	earlier.Items[0].ColumnCoverage = "none"
	w.Add(t, w.run("a", 1, orders, "dropped"), w.run("a", 1, noSchema, "id"), earlier)
	s := w.service()
	require.NoError(t, s.CheckFields(t.Context(), orders, "NET_TOTAL", "dropped", "Legacy"))
	require.NoError(t, s.CheckFields(t.Context(), noSchema, "anything"))
	err := s.CheckFields(t.Context(), orders, "net_total", "net_totl")
	require.True(t, query.IsBadInput(err))
	require.ErrorContains(t, err, `"net_totl" of "commerce.orders"; the nearest is "net_total"`)
	require.Error(t, s.CheckFields(t.Context(), customers, "dropped"))
	rt.Must(s.Changes(t.Context(), query.WhatIfRequest{Asset: "orders", Kind: "field-added", Fields: []string{"brand_new"}}))
}
