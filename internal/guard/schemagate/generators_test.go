//go:build integration && nightly

package schemagate_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
)

var record = flag.Bool("record", false, "write testdata/migrations again")

func TestPostgreSQLJudgesTheGateOnFreshMigrations(t *testing.T) {
	python := os.Getenv("COUNTERFOIL_TEST_MIGRATIONS_PYTHON")
	require.NotEmpty(t, python, "source scripts/setup/nightly/migrations.sh first")
	for _, tool := range migrationTools {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			var stderr strings.Builder
			generate := exec.CommandContext(t.Context(), python, "-B", filepath.Join("testdata", "generators", "generate.py"), tool, dbtest.Postgres(t))
			generate.Env, generate.Stderr = append(os.Environ(), "PYTHONHASHSEED=0"), &stderr
			history, err := generate.Output()
			require.NoError(t, err, stderr.String())
			if *record {
				require.NoError(t, os.WriteFile(recordedMigrations(tool), history, 0o600))
			}
			assert.Equal(t, ledgertest.Read(recordedMigrations(tool)), string(history), "run this test with -record")
			replay(t, string(history))
		})
	}
}
