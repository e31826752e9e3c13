package sdk_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/sdk"
)

func itemsOf(r *receipt.Receipt, itemType string) (items []dbom.Item) {
	for _, item := range r.Items() {
		if item.Type == itemType {
			items = append(items, item)
		}
	}
	return items
}

func TestRunStatesWhatItRestsOn(t *testing.T) {
	r := newRig(t, sdk.ExporterOptions{})
	ctx, earlier := r.StartAgent(t.Context(), sdk.Agent{Name: "quotes"})
	r.callModel(ctx)
	earlier.End("quote", nil)

	ctx, run := r.StartAgent(t.Context(), sdk.Agent{
		Name: "refunds", Conversation: "chat-" + canary, Label: "Order " + canary, Subject: "user-" + canary,
		Follows: []string{earlier.TraceID()}, FollowsRefs: []string{"quote-" + canary},
	})
	_, call := r.StartModel(ctx, sdk.Model{Name: "gpt-4o", Prompt: sdk.Prompt{Name: "refunds", Version: "7"}}, "question")
	call.End("reply", nil)
	run.End("answer", nil)

	sealed := r.sealed(t, 2)
	links := map[string][]string{}
	for _, link := range itemsOf(sealed[1], dbom.TypeLink) {
		links[link.Via] = link.Keys
	}
	require.Equal(t, map[string][]string{
		dbom.LinkConversation: {keys.Commitment.Conversation("chat-" + canary)},
		dbom.LinkFollows:      {sealed[0].Header().TraceID},
		dbom.LinkFollowsRef:   {keys.Commitment.Ref("quote-" + canary)},
	}, links)
	require.Equal(t, []string{keys.Commitment.Subject("user-" + canary)}, itemsOf(sealed[1], dbom.TypeSubject)[0].Keys)
	expect(t, "prompts", outline(sealed[1], dbom.TypePrompt), "prompt refunds 7")
	require.Empty(t, sealed[1].Header().Gaps)
	require.NotContains(t, string(sealed[1].Bytes()), canary)
	require.Contains(t, fmt.Sprint(r.spans.Ended()[3].Attributes()), "Order "+canary)
}

func TestDocuments(t *testing.T) {
	policy := sdk.Document{ID: "chunk-" + canary, Source: "policy.pdf"}
	both := []string{keys.Commitment.Document(policy.ID), keys.Commitment.Document(policy.Source)}
	both = slices.Concat(both, usage.SpellingKeys(keys.Commitment, policy.ID), usage.SpellingKeys(keys.Commitment, policy.Source))
	for name, c := range map[string]struct {
		calls    [][]sdk.Document
		onAgent  bool
		keys     []string
		coverage string
	}{
		"listed":          {calls: [][]sdk.Document{{policy}, nil}, keys: both, coverage: "complete"},
		"unlike names":    {calls: [][]sdk.Document{{{ID: policy.ID}}, {{Source: policy.Source}}}, keys: both, coverage: "partial"},
		"none found":      {calls: [][]sdk.Document{nil}, coverage: "complete"},
		"one has no id":   {calls: [][]sdk.Document{{policy, {}}}, keys: both, coverage: "partial"},
		"never listed":    {coverage: "none"},
		"on another step": {calls: [][]sdk.Document{{policy}}, onAgent: true, keys: both, coverage: "complete"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, sdk.ExporterOptions{})
			ctx, run := r.StartAgent(t.Context(), sdk.Agent{Name: "refunds"})
			step := run
			if !c.onAgent {
				_, step = r.StartRetrieval(ctx, "policies", "question")
			}
			for _, documents := range c.calls {
				step.Documents(documents...)
			}
			step.End("passages", nil)
			run.End("answer", nil)

			sealed := r.sealed(t, 1)[0]
			searches := itemsOf(sealed, dbom.TypeRetrieval)
			require.Len(t, searches, 1)
			require.ElementsMatch(t, c.keys, searches[0].Keys)
			require.Equal(t, c.coverage, searches[0].KeyCoverage)
			require.NotContains(t, string(sealed.Bytes()), canary)
		})
	}
}

// bothWays records a query with Step.SQL and in a tool's arguments, and checks each receipt.
func bothWays(t *testing.T, key *dbom.CommitmentKey, query string, stated []sdk.Evidence, check func(*rig, []dbom.Item)) {
	for _, arguments := range []string{"{}", fmt.Sprintf(`{"query":%q}`, query)} {
		r := newRig(t, sdk.ExporterOptions{})
		r.CommitmentKey, r.Keep = key, func(sdk.Secret) {}
		ctx, run := r.StartAgent(t.Context(), sdk.Agent{Name: "refunds"})
		_, tool := r.StartTool(ctx, sdk.Tool{Name: "run_sql", Database: postgres}, arguments)
		if arguments == "{}" {
			tool.SQL(postgres, query)
		}
		tool.Evidence(stated...)
		tool.End("rows", nil)
		run.End("answer", nil)
		check(r, itemsOf(r.sealed(t, 1)[0], dbom.TypeDependency))
	}
}

func TestTableThatIsReadAndWritten(t *testing.T) {
	const query = "INSERT INTO orders (total) SELECT total FROM orders"
	for _, stated := range [][]sdk.Evidence{
		nil,
		{{Table: "orders", Database: postgres, Columns: []string{"total"}, Complete: true}},
		{{Table: "orders", Database: postgres, Columns: []string{"total"}, Complete: true, Role: sdk.RoleOutputTarget}},
	} {
		bothWays(t, keys.Commitment, query, stated, func(_ *rig, tables []dbom.Item) {
			require.Len(t, tables, 1)
			require.Equal(t, dbom.AccessReadWrite, tables[0].Access)
			require.Equal(t, stated != nil, tables[0].ColumnCoverage == "complete")
		})
	}
}
