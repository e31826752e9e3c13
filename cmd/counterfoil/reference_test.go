package main

import (
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/base/settings"
	"github.com/counterfoil-dev/counterfoil/internal/cli"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// checkGenerated fails if a page of the reference is out of date, or rewrites it for scripts/generate.
func checkGenerated(t *testing.T, name, want string) {
	path := testenv.Path("docs", "reference", name)
	if os.Getenv("COUNTERFOIL_TEST_RECORD") != "" {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	require.Equal(t, want, readText(t, path), "run scripts/generate")
}

const generated = "<!-- Written by scripts/generate. Change the help texts in the code. -->\n\n"

func TestTheReferenceOfCommandsIsCurrent(t *testing.T) {
	page := generated + "# Commands\n\nThis is what `--help` prints. [The command line](cli.md) has the conventions that all commands share.\n"
	for _, command := range surface(t) {
		if strings.Contains(command, " -") || strings.Contains(command, " completion") {
			continue
		}
		var help strings.Builder
		cli.Run(t.Context(), append(strings.Fields(command)[1:], "--help"), nil, &help, io.Discard)
		text, _, _ := strings.Cut(help.String(), "Global Flags:")
		text = regexp.MustCompile(`(?m)^ +-h, --help .*\n|\nFlags:\n +-h, --help .*\n\n| +$`).ReplaceAllString(text, "")
		page += fmt.Sprintf("\n## %s\n\n```text\n%s\n```\n", command, strings.TrimSpace(text))
	}
	checkGenerated(t, "commands.md", page)
}

func TestTheReferenceOfSettingsIsCurrent(t *testing.T) {
	page := generated + `# Settings

Settings are in the home's ` + "`config.yaml`" + `, and all are optional. A dot in a name stands for a level of indentation.
A variable overrides the file, and a [command's flag](commands.md) overrides both. In a variable, the entries of a list
are separated as in ` + "`PATH`" + `.

| Setting | Default | Variable | What it sets |
| --- | --- | --- | --- |
`
	code := func(text string) string {
		if text == "" {
			return ""
		}
		return "`" + text + "`"
	}
	for _, s := range settings.List(app.Defaults()) {
		var initial, variable string
		if value := reflect.ValueOf(s.Value).Elem(); !value.IsZero() {
			initial = regexp.MustCompile(`(\D)(0m)?0s$`).ReplaceAllString(fmt.Sprint(value), "$1")
		}
		if s.Flag != "" {
			variable = s.Variable()
		}
		help := strings.NewReplacer("{", "", "}", "", "*", "`*`").Replace(s.Help)
		page += fmt.Sprintf("| %s | %s | %s | %s%s |\n", code(s.Key), code(strings.ReplaceAll(initial, " ", ", ")), code(variable), strings.ToUpper(help[:1]), help[1:])
	}
	page += "\n`COUNTERFOIL_HOME` names the home, and `COUNTERFOIL_REQUESTER` names whoever asks for a plan.\n"
	checkGenerated(t, "settings.md", page)
}
