//go:build integration && nightly

package skill_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

const skill = "counterfoil-forensics"

func TestFormat(t *testing.T) {
	t.Parallel()
	tools := os.Getenv("COUNTERFOIL_TEST_FORENSICS_BIN")
	require.NotEmpty(t, tools, "run the tests through scripts/nightly")
	output, err := exec.CommandContext(t.Context(), filepath.Join(tools, "agentskills"), "validate", skill).CombinedOutput()
	require.NoError(t, err, "%s", output)
	named := regexp.MustCompile(`(references|scripts)/\w+\.\w+`).FindAllString(ledgertest.Read(filepath.Join(skill, "SKILL.md")), -1)
	require.NotEmpty(t, named)
	for _, path := range named {
		require.FileExists(t, filepath.Join(skill, path))
	}
}

func TestCasesOnTheDemosLedger(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	env := []string{"PATH=" + filepath.Dir(servetest.Binary(t)) + ":" + os.Getenv("PATH"), "HOME=" + scratch, "TMPDIR=" + scratch}
	run := func(line, id string) (string, int) {
		shell := exec.CommandContext(t.Context(), "sh", "-c", line)
		shell.Dir, shell.Env = skill, append([]string{"ID=" + id}, env...)
		output, _ := shell.CombinedOutput()
		return string(output), shell.ProcessState.ExitCode()
	}
	output, status := run("counterfoil demo", "")
	require.Zero(t, status, output)
	env = append(env, "COUNTERFOIL_HOME="+rt.Must(filepath.Glob(filepath.Join(scratch, "*", "done", "home")))[0])
	const state = "counterfoil checkpoint && counterfoil plans"
	before, _ := run(state, "")

	var answers struct {
		Commands map[string][]struct {
			Run    string
			Shows  []string
			Status int
		}
	}
	require.NoError(t, json.Unmarshal([]byte(ledgertest.Read(filepath.Join(skill, "evals", "commands.json"))), &answers))
	cases := gjson.Get(ledgertest.Read(filepath.Join(skill, "evals", "evals.json")), "evals.#.id").Array()
	require.Len(t, answers.Commands, len(cases))
	for _, number := range cases {
		require.NotEmpty(t, answers.Commands[fmt.Sprint(number)], "case %s has no commands", number)
		id := ""
		for _, command := range answers.Commands[fmt.Sprint(number)] {
			output, status := run(command.Run, id)
			require.Equal(t, command.Status, status, "%s\n%s", command.Run, output)
			require.NotContains(t, output, corpus.Canary)
			for _, text := range command.Shows {
				require.Contains(t, output, text, command.Run)
			}
			if found := regexp.MustCompile(`"receipts": \[\{"id": "([^"]+)"`).FindStringSubmatch(output); found != nil {
				id = found[1]
			}
		}
	}
	after, _ := run(state, "")
	require.Equal(t, before, after, "the skill's commands change nothing")
}
