package main

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// runsInOrder returns the ids of the receipts, by when their runs started.
func runsInOrder(t *testing.T, home *clitest.Home) (ids []string) {
	type run struct {
		ID      string
		Started time.Time
	}
	runs := clitest.Lines[run](t, home.OK(t, "list", "--kind", "run", "--json"))
	slices.SortFunc(runs, func(a, b run) int { return a.Started.Compare(b.Started) })
	for _, run := range runs {
		ids = append(ids, run.ID)
	}
	return ids
}

// statesInOrder recalls a cause as a dry run, and returns each run's state in order of time.
func statesInOrder(t *testing.T, home *clitest.Home, cause ...string) string {
	result := home.Run(slices.Concat([]string{"recall", "--dry-run", "--all", "--json"}, cause)...)
	require.Contains(t, []int{0, 1}, result.Status, result.Stdout+result.Stderr)
	found := map[string]string{}
	for _, finding := range clitest.Lines[struct{ Receipt, State string }](t, result.Stdout) {
		if finding.State != "unaffected" {
			found[finding.Receipt] = finding.State
		}
	}
	var states []string
	for _, id := range runsInOrder(t, home) {
		states = append(states, cmp.Or(found[id], "-"))
	}
	return strings.Join(states, " ")
}

// In each capture two conversations take turns, and the first ends in a refund.
func TestConversationsAreFollowedAcrossTurns(t *testing.T) {
	for _, framework := range []string{"langgraph", "openai-agents", "pydantic-ai"} {
		t.Run(framework, func(t *testing.T) {
			t.Parallel()
			home := clitest.New(t, "")
			catalog := "--catalog=" + testenv.Path("testdata", "frameworks", "catalog.json")
			home.OK(t, "compile", catalog, testenv.Path("testdata", "conversations", framework, "capture"))

			require.Equal(t, "stale - at-risk - at-risk -", statesInOrder(t, home, catalog, "--asset", "orders", "--field", "net_total"))
			require.Equal(t, "- stale - at-risk - at-risk", statesInOrder(t, home, catalog, "--asset", "customers", "--field", "tier"))
			require.Equal(t, "- - - - - -", statesInOrder(t, home, catalog, "--asset", "orders", "--field", "gift_wrap"))
			require.Equal(t, "- - - - stale -", statesInOrder(t, home, catalog, "--tool", "refund"))
			// The second turn made no tool call for the third one's history to hold.
			require.Equal(t, "- - stale - at-risk -", statesInOrder(t, home, catalog, "--decision", runsInOrder(t, home)[2]))
		})
	}
}

// The runs are those of orders 1001, 1002, 1005, 1004 (two agents), 1003 (three turns) and 1006.
func TestWrongPricesAreFollowedToTheirRefunds(t *testing.T) {
	home := clitest.New(t, "")
	catalog := "--catalog=" + testenv.Path("examples", "refunds", "catalog.json")
	home.OK(t, "compile", catalog, testenv.Path("examples", "refunds", "traces"))
	states := statesInOrder(t, home, catalog, "--asset", "prices", "--field", "price", "--from", "2026-01-06", "--until", "2026-01-08")
	require.Equal(t, "- stale - stale at-risk stale at-risk at-risk -", states)
}
