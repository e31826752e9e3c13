package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
)

// An agent whose calls have not arrived is sealed with the run beside it. When they
// come it becomes a run of its own, and the first run must keep a receipt that stands.
func TestRunKeepsAReceiptWhenAnotherSplitsFromIt(t *testing.T) {
	home, folder := clitest.New(t, ""), t.TempDir()
	add := func(id, parent, start, end int, operation, name string) {
		request := fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"%032x","spanId":"%016x","parentSpanId":"%016x",
			"name":"%s %s","startTimeUnixNano":"17000000%02d000000000","endTimeUnixNano":"17000000%02d000000000",
			"attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":%[4]q}}]}]}]}]}`, 1, id, parent, operation, name, start, end)
		require.NoError(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(id, ".json")), []byte(request), 0o600))
	}
	add(1, 0, 0, 50, "", "request")
	add(2, 1, 1, 10, "invoke_agent", "first")
	add(3, 2, 2, 9, "chat", "model")
	add(4, 1, 20, 30, "invoke_agent", "second")
	home.OK(t, "compile", folder)
	add(5, 4, 21, 29, "chat", "model")

	type sealed struct {
		ID     string
		Amends []string
		New    bool
	}
	made := clitest.Lines[sealed](t, home.OK(t, "compile", folder, "--json"))
	require.Len(t, made, 2)
	for _, receipt := range made {
		require.NotContains(t, slices.Concat(made[0].Amends, made[1].Amends), receipt.ID)
	}
	for _, receipt := range clitest.Lines[sealed](t, home.OK(t, "compile", folder, "--json")) {
		require.False(t, receipt.New)
	}
}
