package servetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// Pytest runs tests of the Python package against this checkout's programs, with the
// interpreter that the variable names.
func Pytest(t *testing.T, variable string, args ...string) {
	t.Helper()
	python := os.Getenv(variable)
	require.NotEmpty(t, python, "%s is not set; run this test with scripts/integration or scripts/nightly", variable)
	options := []string{"-m", "pytest", "-p", "counterfoil._pytest", "-p", "no:cacheprovider", "--quiet", "--tb=short"}
	cmd := exec.CommandContext(t.Context(), python, slices.Concat(options, args)...)
	cmd.Dir = testenv.Path("integrations", "python")
	path := filepath.Dir(Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
	cmd.Env = append(os.Environ(), "PATH="+path, "PYTHONPATH="+filepath.Join(cmd.Dir, "src"))
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Logf("%s", output)
}
