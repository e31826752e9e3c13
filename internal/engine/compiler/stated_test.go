package compiler_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

func TestEvidenceBeatsWhatIsStated(t *testing.T) {
	harmless := func(arguments string) span { return tool(2, 1, 1, 2, "t", arguments).with("dbom.reads_nothing", true) }
	stating := func(table string) span { return tool(2, 1, 1, 2, "t", "x").with("dbom.dependency.table", table) }
	catalog := func(ref compiler.Reference) (compiler.Asset, error) {
		if ref.Table != "orders" {
			return compiler.Asset{}, nil
		}
		return compiler.Asset{URN: ordersURN, Columns: []string{"total"}}, nil
	}
	for want, s := range map[string]span{
		"tool:t output] [unreadable-sql]":                harmless(`{"q":"select discount from prices"}`),
		"tool:t output] []":                              harmless(`{"subject":"update address"}`),
		"recorded:public.prices tool:t output] []":       stating(`"public"."prices"`),
		"recorded:* tool:t output] [unnamed-dependency]": stating("*"),
		"db-span:chunks retrieval output] []":            database(2, 1, 1, 2, "SELECT body FROM chunks ORDER BY embedding <=> $1 LIMIT 3"),
		"tool-sql:notes retrieval tool:t output] []":     tool(2, 1, 1, 2, "t", "SELECT body FROM notes WHERE words @@ $1"),
	} {
		require.Equal(t, "a [agent:a "+want, outline(must(comp.Compile(compiler.Group(reduce(request(answered, s)))[0], catalog))))
	}
	for _, table := range []string{"orders.total", "prices, orders"} {
		require.Contains(t, outline(must(comp.Compile(compiler.Group(reduce(request(answered, stating(table))))[0], catalog))), ordersURN)
	}
}

func TestARetrievalSaysWhichNamesItLacks(t *testing.T) {
	for documents, want := range map[string]string{
		`[{"id":"a"},{"id":"b"}]`: "id complete", `[{"url":"a"}]`: "source complete", `[{"id":"a","source":"s"}]`: " complete",
		`[{"id":"a"},{"id":"b","source":"s"},{"id":"c"}]`: " partial",
	} {
		search := span{id: 2, parent: 1, from: 1, to: 2, attrs: attrs{"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": documents}}
		item := itemOf(t, compileFacts(t, reduce(request(answered, search)))[0], dbom.TypeRetrieval)
		require.Equal(t, want, item.Via+" "+item.KeyCoverage, documents)
	}
}
