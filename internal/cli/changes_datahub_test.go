package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	standin "github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
)

func datahubCase(folder, file string) string {
	return filepath.Join("testdata", "datahub", folder, file)
}

func requireAffected(t *testing.T, result clitest.Result) {
	t.Helper()
	require.Regexp(t, `"state":"(stale|at-risk)"`, result.Stdout, result.Stderr)
}

// withCatalog runs a test on a home that reads a catalog from its file, and on one that reads it from a server.
func withCatalog(t *testing.T, file string, test func(t *testing.T, h *clitest.Home)) {
	t.Run("file", func(t *testing.T) {
		h := clitest.New(t, "")
		path, err := filepath.Abs(file)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(h.Dir, "config.yaml"), []byte("catalog: {files: ['"+path+"']}"), 0o600))
		test(t, h)
	})
	t.Run("server", func(t *testing.T) {
		h := clitest.New(t, "")
		h.DataHub = standin.New(t, file).URL
		test(t, h)
	})
}

func requireEventAffects(t *testing.T, h *clitest.Home, folder string) {
	t.Helper()
	id := h.IDs(t, "compile", datahubCase(folder, "trace.json"))[0]
	h.Run("changes", "apply", datahubCase(folder, "event.json"))
	requireAffected(t, h.Run("status", "--json", id))
}

func TestAChangeThatPeopleMakeAffectsTheRunThatUsedIt(t *testing.T) {
	for _, folder := range []string{"asset-archived", "document-edited"} {
		t.Run(folder, func(t *testing.T) { requireEventAffects(t, clitest.New(t, ""), folder) })
	}
}

func TestATestThatFailsOnASiblingAffectsTheRun(t *testing.T) {
	const folder = "sibling-test-fails"
	withCatalog(t, datahubCase(folder, "catalog.json"), func(t *testing.T, h *clitest.Home) { requireEventAffects(t, h, folder) })
}

func TestTheGateSeesTheLabelsOfASibling(t *testing.T) {
	const call = `{"entity_urn":"urn:li:dataset:(urn:li:dataPlatform:PLATFORM,shop.public.customers,PROD)","operation":"replace","description":"x"}`
	withCatalog(t, datahubCase("sibling-test-fails", "catalog.json"), func(t *testing.T, h *clitest.Home) {
		for _, platform := range []string{"dbt", "postgres"} {
			result := h.Run("gate", "call", "update_description", "--json", "--args", strings.Replace(call, "PLATFORM", platform, 1))
			require.Contains(t, result.Stdout, `"verdict":"deny"`, platform)
		}
	})
}

func TestLineageLeadsThroughAMetric(t *testing.T) {
	const folder, orders = "lineage-through-metric", "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.public.orders,PROD)"
	withCatalog(t, datahubCase(folder, "catalog.json"), func(t *testing.T, h *clitest.Home) {
		h.OK(t, "compile", datahubCase(folder, "trace.json"))
		requireAffected(t, h.Run("impact", orders, "--change", "field-removed", "--field", "total", "--all", "--json"))
		h.Fails(t, 1, "", "gate", "sql", datahubCase(folder, "drop.sql"), "--platform", "postgres")
	})
}
