//go:build integration

// Package action_test runs the action's script as GitHub's runner would, with a stand-in for gh.
package action_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

const fakeGH = `#!/usr/bin/env bash
[[ -z $REFUSE ]] || exit 1
if [[ $2 == --paginate ]]; then echo "$EARLIER"; else echo "$4 $5" >"$RUNNER_TEMP/posted"; cat "${7#body=@}" >>"$RUNNER_TEMP/posted"; fi
`

func TestNoInputIsWrittenIntoAScript(t *testing.T) {
	scripts := regexp.MustCompile(`(?m)^ *run: .*$`).FindAllString(ledgertest.Read("action.yml"), -1)
	require.NotEmpty(t, scripts)
	for _, script := range scripts {
		assert.NotRegexp(t, `\$\{\{|run: [|>]`, script)
	}
}

func TestTheScript(t *testing.T) {
	repository, tools := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(tools, "gh"), []byte(fakeGH), 0o700))
	commit := func(files map[string]string) {
		for name, text := range files {
			require.NoError(t, os.WriteFile(filepath.Join(repository, name), []byte(text), 0o600))
		}
		for _, args := range []string{"init -q", "add .", "-c user.name=ci -c user.email=ci@example.com commit -q -m files"} {
			output, err := exec.Command("git", append([]string{"-C", repository}, strings.Fields(args)...)...).CombinedOutput()
			require.NoError(t, err, "%s", output)
		}
	}
	const odd = "-x $(touch made) @all\n::error::.sql"
	commit(map[string]string{"V1.sql": "DROP TABLE patients"})
	commit(map[string]string{"V2.sql": "CREATE TABLE n (a int)", "V10.sql": "ALTER TABLE n DROP a", odd: "ALTER TABLE billing DROP insurer"})

	clinic := testenv.Path("testdata", "catalogs", "clinic.json")
	run := func(variables ...string) (status int, log, posted string) {
		temp := t.TempDir()
		script := exec.Command("bash", testenv.Path("integrations", "github-action", "gate.sh"))
		script.Dir = repository
		script.Env = append([]string{
			"PATH=" + tools + ":" + os.Getenv("PATH"), "HOME=" + temp, "RUNNER_TEMP=" + temp, "GITHUB_REPOSITORY=shop/data", "PULL_REQUEST=7",
			"GITHUB_STEP_SUMMARY=" + filepath.Join(temp, "summary"), "GITHUB_OUTPUT=" + filepath.Join(temp, "output"),
			"INPUT_PROGRAM=" + servetest.Binary(t), "INPUT_OLD=", "INPUT_NEW=", "INPUT_MIGRATIONS=", "INPUT_BASE=HEAD~1",
			"INPUT_CATALOG=" + clinic + "\n", "INPUT_PLATFORM=postgres", "INPUT_REQUESTER=ci", "INPUT_COMMENT=gate",
		}, variables...)
		output, _ := script.CombinedOutput()
		comment, _ := os.ReadFile(filepath.Join(temp, "posted"))
		return script.ProcessState.ExitCode(), string(output), string(comment)
	}

	status, log, posted := run("INPUT_MIGRATIONS=V*.sql")
	assert.Equal(t, 0, status, log)
	assert.Regexp(t, `(?s)^POST repos/shop/data/issues/7/comments\n.*V2.sql.*V10.sql`, posted)

	status, log, posted = run("INPUT_MIGRATIONS=*.sql\n", "EARLIER=42")
	assert.Equal(t, 1, status, log)
	assert.Contains(t, posted, "PATCH repos/shop/data/issues/comments/42")
	assert.Contains(t, posted, "`./-x $(touch made) @all ::error::.sql`")
	assert.Regexp(t, `(?s)^::stop-commands::\w{32}\n.*\n::\w{32}::\n$`, log)
	assert.NoFileExists(t, filepath.Join(repository, "made"))

	status, log, _ = run("INPUT_OLD="+clinic, "INPUT_NEW="+testenv.Path("testdata", "catalogs", "shop.json"), "REFUSE=yes")
	assert.Equal(t, 1, status, log)
	assert.Contains(t, log, "::warning::Cannot comment")

	status, _, posted = run("INPUT_MIGRATIONS=none/*")
	assert.Equal(t, []any{0, ""}, []any{status, posted})

	for _, broken := range [][]string{nil, {"INPUT_OLD=" + clinic}, {"INPUT_MIGRATIONS=*.sql", "INPUT_BASE=missing"}, {"INPUT_OLD=a", "INPUT_NEW=b"}} {
		status, log, posted = run(broken...)
		assert.Equal(t, 2, status, log)
		assert.Contains(t, posted, "could not judge")
	}
}
