package main

import (
	"flag"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/cli"
	"github.com/counterfoil-dev/counterfoil/internal/testenv"
)

var record = flag.Bool("record", false, "add today's commands and flags to those that are released")

var (
	subcommand = regexp.MustCompile(`(?m)^  ([a-z-]+)  *[A-Z]`)
	flagName   = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[a-z-]+)`)
)

// surface lists a command, its own flags, and all below it, as the help gives them.
func surface(t *testing.T, path ...string) []string {
	var help strings.Builder
	cli.Run(t.Context(), append(slices.Clone(path), "--help"), nil, &help, io.Discard)
	_, usage, _ := strings.Cut(help.String(), "Usage:")
	usage, _, _ = strings.Cut(usage, "Global Flags:")
	commands, flags, _ := strings.Cut(usage, "Flags:")
	name := strings.Join(append([]string{"counterfoil"}, path...), " ")
	lines := []string{name}
	for _, match := range flagName.FindAllStringSubmatch(flags, -1) {
		if match[2] != "--help" {
			lines = append(lines, strings.TrimSpace(name+" "+match[2]+" "+match[1]))
		}
	}
	for _, match := range subcommand.FindAllStringSubmatch(commands, -1) {
		if match[1] != "help" && match[1] != "counterfoil" {
			lines = append(lines, surface(t, append(slices.Clone(path), match[1])...)...)
		}
	}
	return lines
}

func TestReleasedCommandsAndFlagsRemain(t *testing.T) {
	path, today := testenv.Path("testdata", "released", "commands.txt"), surface(t)
	for line := range strings.Lines(readText(t, path)) {
		if line = strings.TrimSpace(line); !slices.Contains(today, line) {
			t.Errorf("%s was released, and is gone", line)
		}
	}
	if *record && !t.Failed() {
		if err := os.WriteFile(path, []byte(strings.Join(slices.Sorted(slices.Values(today)), "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
