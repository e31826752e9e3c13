package cli_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

func TestStatusThatCannotTellExitsWithTwo(t *testing.T) {
	h := ledgertest.New(t, "")
	hidden := h.IDs(t, "compile", corpus.Named(t, "langgraph-openinference-hidden").Dir)[0]
	h.OK(t, "status", hidden)

	trace := clitest.Lines[struct {
		Trace string `json:"trace_id"`
	}](t, h.OK(t, "list", "--json"))[0].Trace
	h.Exec(t, `INSERT INTO queue (trace_id, since, latest, due) VALUES (?, 0, 0, 0)`, db.Unhex(trace))
	for _, query := range [][]string{{"status", hidden}, {"status", "--trace", trace}} {
		h.Fails(t, 2, "More spans have arrived", query...)
		h.OK(t, append(query, "--allow-unknown")...)
	}
	h.Exec(t, `DELETE FROM queue`)

	set := rt.Must(change.NewSet(change.Change{Asset: datahubtest.Customers, Kind: change.AssetRemoved, OccurredAt: time.Now()}))
	rt.Must(feed.AddSets(t.Context(), h.Ledger, "test", set))
	h.Run("campaigns", "--drain")
	h.Fails(t, 2, "state: unknown", "status", hidden)
	h.OK(t, "status", hidden, "--allow-unknown")
	h.Fails(t, 2, "not-found", "status", "--ref", "never", "--allow-unknown")
}

func TestOnlySomeCommandsCreateANamedHome(t *testing.T) {
	typo := &clitest.Home{Dir: filepath.Join(t.TempDir(), "typo")}
	for _, command := range [][]string{
		{"list"}, {"status", "--ref", "a"}, {"impact", "orders", "--change", "asset-removed"}, {"campaigns", "--drain"},
		{"doctor"}, {"token", "create", "a", "--scope", "read"}, {"key", "list"}, {"prune", "--older-than", "1d"}, {"mcp"},
	} {
		result := typo.Run(command...)
		require.NotZero(t, result.Status, command)
		require.Contains(t, result.Stdout+result.Stderr, "there is no home in", command)
		require.NoDirExists(t, typo.Dir, command)
	}
	typo.OK(t, "compile", corpus.Named(t, "vercel-ai5-basic").Dir)
	require.Len(t, typo.IDs(t, "list"), 1)

	unnamed, user := new(clitest.Home), t.TempDir()
	t.Setenv("HOME", user)
	t.Setenv("USERPROFILE", user)
	t.Setenv("COUNTERFOIL_HOME", filepath.Join(user, "typo"))
	unnamed.Fails(t, 2, "there is no home in", "list")
	require.NoError(t, os.Unsetenv("COUNTERFOIL_HOME"))
	unnamed.OK(t, "list")
	require.DirExists(t, filepath.Join(user, ".counterfoil"))
}
