package cli_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
)

type attributes = map[string]any

var turn, tool = ledgertest.Turn, ledgertest.ToolCall

func chat(model, promptVersion string) attributes {
	return attributes{"gen_ai.operation.name": "chat", "gen_ai.request.model": model, "gen_ai.prompt.name": "support", "gen_ai.prompt.version": promptVersion}
}

const labelCanary = "=Order 4711, \"Zoë\" CANARY"

// labelledRuns compiles two turns of a conversation, in which a price is read and then paid,
// and a run that has nothing to do with them.
func labelledRuns(t *testing.T, database string) (h *ledgertest.Home, quote, refund, other string) {
	h = ledgertest.New(t, database)
	config := "tools:\n  refund: {effect: irreversible, reads_nothing: true}\n"
	require.NoError(t, os.WriteFile(filepath.Join(h.Dir, "config.yaml"), []byte(config), 0o600))
	compile := func(traces ptrace.Traces) string {
		result := h.Run("compile", "--json", "--out", filepath.Join(h.Dir, "out"), writeFile(t, "turn.json", line(traces)))
		require.NotContains(t, result.Stdout+result.Stderr, "CANARY")
		return gjson.Get(result.Stdout, "id").Str
	}
	quote = compile(turn(1, attributes{"gen_ai.agent.name": "quote_agent", "gen_ai.conversation.id": "c-1"},
		chat("openai/GPT-4o", "v7"), tool("run_sql", `{"sql":"SELECT net_total FROM commerce.orders"}`)))
	refund = compile(turn(2, attributes{"gen_ai.agent.name": "refund_agent", "gen_ai.conversation.id": "c-1", "dbom.label": labelCanary},
		chat("gpt-4o-mini", "v8"), tool("refund", `{}`)))
	other = compile(turn(3, attributes{"gen_ai.agent.name": "faq_agent"}, chat("gpt-4o-mini", "v8"), tool("look_up", `{}`),
		attributes{"gen_ai.operation.name": "retrieval", "gen_ai.data_source.id": "policies", "gen_ai.retrieval.documents": `[{"id":"refund-policy"}]`}))
	return h, quote, refund, other
}

func TestFiltersAndInventory(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		h, quote, refund, other := labelledRuns(t, database)
		for flags, want := range map[string][]string{
			"--model gpt-4o": {quote}, "--model azure/gpt-4o-MINI": {other, refund}, "--prompt support@v7": {quote}, "--prompt @v8": {other, refund},
			"--tool refund": {refund}, "--effect irreversible": {refund}, "--document refund-policy": {other}, "--document shipping": nil,
			"--conversation c-1": {refund, quote}, "--conversation c-1 --prompt support@v8": {refund}, "--column NET_TOTAL": {quote}, "--column coupon": nil,
			"--asset Orders": {quote}, "--state unaffected -n 2": {other, refund}, "--state stale": nil,
		} {
			require.Equal(t, want, h.IDs(t, append([]string{"list"}, strings.Fields(flags)...)...), flags)
		}
		h.Fails(t, 2, "is not an effect", "list", "--effect", "final")
		h.Fails(t, 2, "is not a state", "list", "--state", "bad")
		h.Fails(t, 2, `the nearest is "commerce.orders"`, "list", "--asset", "odrers")
		h.Fails(t, 1, "no receipt matches", "export", "--state", "stale", "--out", "-")

		var seen []string
		for _, use := range clitest.Lines[query.Use](t, h.OK(t, "inventory", "--json")) {
			seen = append(seen, fmt.Sprint(use.Kind, " ", use.Name, " ", use.Runs, " ", use.OpaqueRuns, " ", use.First.Hour(), "-", use.Last.Hour()))
		}
		require.Equal(t, []string{
			"agent faq_agent 1 0 15-15", "agent quote_agent 1 0 13-13", "agent refund_agent 1 0 14-14",
			"model gpt-4o-mini 2 0 14-15", "model gpt-4o 1 0 13-13", "prompt support@v8 2 0 14-15", "prompt support@v7 1 0 13-13",
			"tool look_up 1 1 15-15", "tool refund 1 0 14-14", "tool run_sql 1 0 13-13",
			"asset commerce.orders 1 0 13-13", "asset policies 1 0 15-15",
		}, seen)
		h.Fails(t, 0, "opaque in 1 run", "inventory", "tools")
		h.Fails(t, 2, "not a kind", "inventory", "people")
	})
}

func TestLabelsStayOutOfEverythingThatLeaves(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		h, quote, refund, _ := labelledRuns(t, database)
		for _, command := range [][]string{{"list"}, {"show", refund}, {"status", refund}} {
			require.Contains(t, h.OK(t, command...), labelCanary, command)
		}
		require.Equal(t, labelCanary, clitest.Lines[status.Summary](t, h.OK(t, "list", "--json", "--tool", "refund"))[0].Label)
		require.NotContains(t, h.OK(t, "show", quote)+h.OK(t, "show", "--json", refund), "CANARY")

		h.OK(t, "export", "--out", filepath.Join(h.Dir, "bundle.jsonl"))
		require.NoError(t, filepath.WalkDir(h.Dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && strings.Contains(ledgertest.Read(path), "CANARY") {
				t.Errorf("%s holds the label in clear", path)
			}
			return err
		}))

		h.OK(t, "prune", quote)
		require.Equal(t, 1, h.Count(t, "labels"))
		h.OK(t, "prune", refund)
		require.Zero(t, h.Count(t, "labels"))
		require.NotContains(t, h.OK(t, "list"), "CANARY")
	})
}
