package cli_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
)

func TestEarlierTurnsThatTheLedgerLacksAreUnknown(t *testing.T) {
	t.Parallel()
	const question = `{"role":"user","parts":[{"type":"text","content":"Refund it."}]}`
	called := func(id string) string {
		return `{"role":"assistant","parts":[{"type":"tool_call","id":"` + id + `","name":"price"}]},{"role":"tool","parts":[{"type":"tool_call_response","id":"` + id + `"}]},`
	}
	h := ledgertest.New(t, "")
	var n byte
	add := func(conversation, history string, calls ...attributes) string {
		n++
		model := chat("good", "v1")
		model["gen_ai.input.messages"], model["gen_ai.output.messages"] = "["+history+question+"]", `[{"role":"assistant","parts":[{"type":"text","content":"Done."}]}]`
		traces := turn(n, attributes{"gen_ai.agent.name": "support", "gen_ai.conversation.id": conversation}, append(calls, model)...)
		return h.IDs(t, "compile", ledgertest.TraceFile(t, traces))[0]
	}
	price := tool("price", "{}")
	price["gen_ai.tool.call.id"] = "seen"
	const missing = "unknown earlier-run-missing"
	want := map[string]string{}
	want[add("", "", chat("bad", "v1"))] = "stale used-model"
	want[add("c", "", price)] = "unaffected not-used"
	want[add("", question+","+called("seen"))] = "unaffected not-used"
	want[add("", question+","+called("lost"))] = missing
	want[add("", question+","+called("lost"))] = missing
	want[add("c", question+","+called("seen")+called("lost too"))] = missing
	want[add("new", question+`,{"role":"assistant","parts":[{"type":"text","content":"It costs 9."}]},`)] = missing

	got := map[string]string{}
	for _, f := range clitest.Lines[struct{ Receipt, State, Reason string }](t, h.Run("recall", "--model", "bad", "--all", "--dry-run", "--json").Stdout) {
		if f.Receipt != "" {
			got[f.Receipt] = f.State + " " + f.Reason
		}
	}
	require.Equal(t, want, got)
	h.Fails(t, 1, "4 unknown", "recall", "--model", "bad")
	for id, finding := range want {
		if finding == missing {
			h.Fails(t, 2, "state: unknown", "status", id)
		}
	}
}
