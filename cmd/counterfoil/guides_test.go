//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// guides are the pages whose sh blocks must run as a reader pastes them, with
// what those print. A block that cannot run is fenced as console.
var guides = map[string]string{
	"README.md":                  `9 receipts: 9 valid.*payout_agent.*3 stale, 3 at-risk, 0 unknown.*state: stale, in quarantine.*state: unaffected.*no receipt was left out`,
	"docs/quickstart.md":         `run of pricing_agent.*1 receipt: 1 valid.*1 would be quarantined.*1 in quarantine.*state: stale, in quarantine`,
	"docs/guides/auditing.md":    `only grown.*no receipt was left out.*States +a run of pricing_agent.*commits to exactly this value`,
	"docs/guides/actions.md":     `ALLOW.*REVIEW.*A refund of 600 needs two approvers`,
	"docs/guides/changes.md":     `1 would be quarantined.*1 in quarantine.*used-field-changed.*state: stale, in quarantine`,
	"docs/guides/dossier.md":     `Wrote a dossier of 3 decisions.*valid +dossier.*Would prune 3 receipts.*What remains.*agrees with its signed log`,
	"docs/guides/gates.md":       `production-consumer.*ok +an edit under a finance dashboard is held`,
	"docs/operating/keys.md":     `as ci.*revoked`,
	"docs/operating/ledger.md":   `agrees with its signed log.*Pruned.*Imported`,
	"docs/guides/proxy.md":       `DENY.*pii-declassification-deny`,
	"docs/guides/recall.md":      `1 would be quarantined.*1 in quarantine`,
	"docs/guides/recovery.md":    `1 in quarantine.*approved: .*accepted as it stands`,
	"docs/guides/rights.md":      `8 descendants.*residual: .*reinstate`,
	"docs/guides/schema-gate.md": `To override it.*run the same counterfoil gate sql.*Overridden by data-steward`,
}

func TestGuidesRunAsWritten(t *testing.T) {
	testenv.Long(t)
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("there is no bash")
	}
	programs := filepath.Dir(servetest.Binary(t))
	_, practice, found := strings.Cut(readText(t, testenv.Path("docs", "quickstart.md")), "## Trying the guides")
	require.True(t, found, "the quickstart no longer says how to make a practice folder")
	for page, printed := range guides {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			text, clone := readText(t, testenv.Path(page)), t.TempDir()
			if page != "README.md" && page != "docs/quickstart.md" {
				require.Contains(t, text, "(../quickstart.md#trying-the-guides)")
				text = practice + text
			}
			for _, samples := range []string{"examples", "testdata/catalogs"} {
				require.NoError(t, os.CopyFS(filepath.Join(clone, samples), os.DirFS(testenv.Path(samples))))
			}
			shell := exec.CommandContext(t.Context(), "bash", "-xc", testenv.Script(text))
			shell.Dir = clone
			shell.Env = []string{"PATH=" + programs + ":" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir(), "USER=reader"}
			output, err := shell.CombinedOutput()
			require.NoError(t, err, "%s", output)
			require.Regexp(t, "(?s)"+printed, string(output))
		})
	}
}
