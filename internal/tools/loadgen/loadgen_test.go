//go:build integration && nightly

package loadgen_test

import (
	"io"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/tools/loadgen"
)

func TestEveryCopyIsANewRun(t *testing.T) {
	shape, err := loadgen.ReadShape(corpus.Named(t, "vercel-ai7-two-runs-http").Dir)
	if err != nil {
		t.Fatal(err)
	}
	dbtest.Each(t, func(t *testing.T, database string) {
		home := &clitest.Home{Dir: t.TempDir(), Database: database}
		result, err := loadgen.Run(t.Context(), loadgen.Options{
			Binary: servetest.Binary(t), ServeArgs: []string{"--quiet-period", "10ms"}, Home: home.Dir, Database: database,
			Shape: shape, Stored: 30, Runs: 49, Clients: 3, Batch: 4, Log: io.Discard,
		})
		if err != nil {
			t.Fatal(err)
		}
		if result.Runs != 50 || result.StoredBefore != 30 || result.ServerCPU <= 0 || !strings.Contains(result.String(), "runs/s") {
			t.Errorf("got %+v", result)
		}
		if ids := home.IDs(t, "list", "--limit", "1000"); len(ids) != 80 {
			t.Errorf("the ledger lists %d receipts", len(ids))
		}
	})
}

func TestAFolderWithoutRunsIsRefused(t *testing.T) {
	if _, err := loadgen.ReadShape(t.TempDir()); err == nil || !strings.Contains(err.Error(), "has no run") {
		t.Errorf("got %v", err)
	}
}
