package servetest

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/cli"
)

const asProgram = "COUNTERFOIL_TEST_AS_PROGRAM"

func init() {
	if os.Getenv(asProgram) != "" {
		os.Exit(cli.Main())
	}
}

// Command prepares a counterfoil process. It is the test's own binary, which has
// the whole program in it: that saves a build, and lets the race detector watch.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	if _, measuring := t.(*testing.B); measuring {
		cmd := exec.Command(Binary(t), args...)
		cmd.Env = os.Environ()
		return cmd
	}
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self, args...)
	cmd.Env = append(os.Environ(), asProgram+"=1")
	return cmd
}
