//go:build unix

package main

import (
	"bufio"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// user returns the environment of someone who already uses Counterfoil, and
// fails the test if their home or their servers are touched.
func user(t *testing.T) []string {
	theirs := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the demo called %s", r.URL) }))
	home, scratch := t.TempDir(), filepath.Join(t.TempDir(), "it's a folder")
	require.NoError(t, os.Mkdir(scratch, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(home, ".datahubenv"), []byte("gms:\n  server: "+theirs.URL+"\n"), 0o600))
	t.Cleanup(func() {
		theirs.Close()
		require.Len(t, rt.Must(os.ReadDir(home)), 1, "the demo wrote to the user's home")
	})
	return []string{
		"PATH=" + filepath.Dir(servetest.Binary(t)) + ":" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + scratch,
		"COUNTERFOIL_HOME=" + filepath.Join(home, "own"), "COUNTERFOIL_DATAHUB=" + theirs.URL, "DATAHUB_GMS_URL=" + theirs.URL,
		"COUNTERFOIL_WEBHOOK=" + theirs.URL, "COUNTERFOIL_SHADOW=true", "COUNTERFOIL_DATABASE=not a URL",
	}
}

func TestStoryCanBeRepeatedAsPrinted(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	demo := exec.CommandContext(t.Context(), servetest.Binary(t), "demo")
	demo.Env = user(t)
	output, err := demo.CombinedOutput()
	require.NoError(t, err, "%s", output)
	landmarks := `(?s)Made 13 receipts.*payout_agent.*3 stale, 3 at-risk, 0 unknown.*pay_refund in turn 3.*dependency .*root-mismatch.*1 stale, 2 at-risk, 1 unknown.*discounts.*DENY.*no-approval.*approved: .*state: superseded.*no receipt was left out`
	require.Regexp(t, landmarks+".*DataHub.*sandbox", string(output))
	require.NotContains(t, string(output), corpus.Canary)
	require.Less(t, strings.Count(string(output), "\n"), 130)

	story, setup, _ := strings.Cut(string(output), "To repeat it")
	script := ""
	for _, command := range regexp.MustCompile(`(?m)^  \$ (.*)`).FindAllStringSubmatch(setup+story, -1) {
		script += command[1] + "\nprintf %s $? >&3\n"
	}
	statuses := ledgertest.File(t)
	shell := exec.CommandContext(t.Context(), "sh", "-c", `exec 3>"$0"`+"\n"+script, statuses)
	shell.Env, shell.Dir = demo.Env, t.TempDir()
	repeated, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", repeated)
	require.Regexp(t, landmarks, string(repeated))
	// The recall, its order, the forgery, the change, the gate, the early apply and the superseded run are each a "no".
	require.Equal(t, "1111111", strings.ReplaceAll(ledgertest.Read(statuses), "0", ""), "%s", repeated)
}

func TestServeLeavesSomethingToLookAt(t *testing.T) {
	testenv.Nightly(t)
	t.Parallel()
	demo := exec.Command(servetest.Binary(t), "demo", "--serve", "--listen", "127.0.0.1:0")
	demo.Env, demo.Stderr = user(t), os.Stderr
	lines := bufio.NewScanner(rt.Must(demo.StdoutPipe()))
	require.NoError(t, demo.Start())
	t.Cleanup(func() { _ = demo.Process.Kill() })
	var link []string
	for link == nil && lines.Scan() {
		link = regexp.MustCompile(`(http://127.0.0.1:\d+)/sign-in\S*`).FindStringSubmatch(lines.Text())
	}
	require.NotNil(t, link, "it printed no link")
	console := &servetest.Server{API: link[1], Link: link[0]}
	require.Contains(t, console.Get(t, "/v1/overview").Body, `"open_campaigns":2,"quarantined":8`)
	require.Contains(t, console.Get(t, "/v1/overview").Body, "pricing.discounts")
	require.Contains(t, console.Get(t, "/").Body, "data-team")

	require.NoError(t, demo.Process.Signal(os.Interrupt))
	for lines.Scan() {
		t.Log(lines.Text())
	}
	require.NoError(t, demo.Wait())
}

func TestTheDemosTracesAreTheCapturedOnes(t *testing.T) {
	t.Parallel()
	files := testenv.Path("internal", "cli", "demo", "files")
	for name, folder := range map[string]string{
		"traces/google-adk.pb": "adk-python-error", "traces/google-adk-no-content.pb": "adk-python-no-content", "traces/vercel-ai.pb": "vercel-ai5-basic",
		"traces/openai-agents.pb": "openai-agents-handoff", "rerun.pb": "langgraph-python-openinference",
	} {
		require.Equal(t, ledgertest.Read(testenv.Path("testdata", "traces", folder, "001.pb")), ledgertest.Read(filepath.Join(files, name)), name)
	}
	require.Equal(t, ledgertest.Read(testenv.Path("examples", "refunds", "traces", "traces-001.pb")), ledgertest.Read(filepath.Join(files, "traces", "refunds.pb")))
}
