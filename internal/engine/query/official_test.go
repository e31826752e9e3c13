//go:build integration && nightly

package query_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"log/slog"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/front/api"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

func python(t *testing.T, input []byte, args ...string) string {
	tools := os.Getenv("COUNTERFOIL_TEST_FORENSICS_BIN")
	require.NotEmpty(t, tools, "run the tests through scripts/nightly")
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), filepath.Join(tools, "python"), args...)
	command.Stdin, command.Stderr, command.Env = bytes.NewReader(input), &stderr, []string{"OTEL_SDK_DISABLED=true", "PYTHONUTF8=1"}
	output, err := command.Output()
	require.NoError(t, err, "%s%s", output, &stderr)
	return string(output)
}

func TestOfficialPythonClient(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	token, mcp := strings.TrimSpace(s.OK(t, "token", "create", "reader", "--read-only")), slices.Concat([]string{servetest.Binary(t), "mcp"}, s.Flags())
	before, calls := s.dump(t), s.toolCalls()

	server := exec.Command(mcp[0], slices.Concat(mcp[1:], []string{"--listen", "127.0.0.1:0", "--require-token"})...)
	log := bufio.NewReader(rt.Must(server.StderrPipe()))
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Process.Kill() })
	url := regexp.MustCompile(`http://\S+`).FindString(rt.Must(log.ReadString('\n')))

	// The client's default is the newest protocol, and "legacy" is the handshake that older ones make.
	for _, mode := range []string{"auto", "legacy"} {
		for transport, args := range map[string][]string{"stdio": mcp, "http": {url, token}} {
			t.Run(transport+"/"+mode, func(t *testing.T) {
				output := python(t, rt.Must(json.Marshal(calls)), append([]string{"testdata/client.py", mode}, args...)...)
				s.checkTools(t, calls, slices.Collect(strings.Lines(output)))
			})
		}
	}
	require.NoError(t, server.Process.Signal(os.Interrupt))
	require.NoError(t, server.Wait())
	require.Equal(t, before, s.dump(t))
}

func TestDescriptionIsValidOpenAPI(t *testing.T) {
	t.Parallel()
	response := httptest.NewRecorder()
	api.Routes(nil, slog.Default())["GET /v1/openapi.json"].ServeHTTP(response, httptest.NewRequest("GET", "/v1/openapi.json", nil))
	require.Contains(t, python(t, nil, "-m", "openapi_spec_validator", ledgertest.File(t, response.Body.String())), "OK")
}
