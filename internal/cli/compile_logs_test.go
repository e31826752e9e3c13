package cli_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestCompileJoinsLogsToTheirTraces(t *testing.T) {
	capture := testenv.Path("testdata", "frameworks", "openai", "capture")
	logs, traces := filepath.Join(capture, "logs-001.pb"), filepath.Join(capture, "traces-001.pb")
	h := clitest.New(t, "")
	require.Contains(t, h.Run("compile", traces).Stderr, "unrecorded-call")
	h.Fails(t, 2, "logs and their traces together", "compile", logs)
	joined := h.Run("compile", logs, traces)
	require.Zero(t, joined.Status)
	require.Contains(t, joined.Stderr, "Amended")
	require.NotContains(t, joined.Stderr, "unrecorded-call")
}
