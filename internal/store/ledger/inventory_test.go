package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

func (h holder) add(n int, amends []string, items ...dbom.Item) string {
	doc := rt.Run(n, 0)
	doc.Header.Started = time.Unix(int64(n), 0)
	doc.Header.Ended, doc.Header.Amends, doc.Items = doc.Header.Started, amends, items
	entry := rt.Must(ledger.NewEntry(verify.Receipt(rt.Must(receipt.Seal(doc, h.keys.Issuer)).Bytes(), h.keys.Admission)))
	rt.Must(h.Append(h.Context(), h.keys, entry))
	return entry.Receipt().ID()
}

func TestRunsAreFoundByWhatShapedThem(t *testing.T) {
	eachLedger(t, func(h holder) {
		model := dbom.Item{Type: dbom.TypeModel, Name: "openai/GPT-4o", ResponseModel: "gpt-4o-2024-08-06"}
		first := h.add(1, nil, model, dbom.Item{Type: dbom.TypePrompt, Name: "refunds", Version: "7"},
			dbom.Item{Type: dbom.TypeDependency, Table: "orders", Columns: []string{"Total.net"}, Keys: []string{"c1"}})
		h.add(2, nil, model, dbom.Item{Type: dbom.TypeTool, Name: "refund", Effect: "irreversible"},
			dbom.Item{Type: dbom.TypeRetrieval, Keys: []string{"d1"}}, dbom.Item{Type: dbom.TypeLink, Via: dbom.LinkConversation, Keys: []string{"t1"}},
			dbom.Item{Type: dbom.TypeDependency, Table: "orders", Keys: []string{"c1"}})
		h.add(3, []string{first}, model)
		for _, test := range []struct {
			filter ledger.Filter
			want   []int64
		}{
			{ledger.Filter{Model: "azure:gpt-4O"}, []int64{0, 1, 2}}, {ledger.Filter{Model: "gpt-4"}, nil},
			{ledger.Filter{Prompt: "refunds"}, []int64{0}}, {ledger.Filter{Prompt: "@7"}, []int64{0}},
			{ledger.Filter{Prompt: "refunds@7"}, []int64{0}}, {ledger.Filter{Prompt: "refunds@8"}, nil},
			{ledger.Filter{Tool: "refund", Effect: "irreversible", Document: "d1", Conversation: "t1"}, []int64{1}},
			{ledger.Filter{Column: "total"}, []int64{0}}, {ledger.Filter{Column: "total", ColumnKey: "c1"}, []int64{0, 1}},
		} {
			require.Equal(h, test.want, h.positions(test.filter), "%+v", test.filter)
		}
		want := ledger.Use{Name: "gpt-4o", Runs: 2, First: time.Unix(2, 0).UTC(), Last: time.Unix(3, 0).UTC()}
		require.Equal(h, want, rt.Must(h.Inventory(h.Context(), ledger.Models))[0])
		require.Equal(h, []string{"total"}, rt.Must(h.Names(h.Context(), ledger.Columns)))
	})
}
