package main

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/cli"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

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
	testenv.StillOffers(t, "commands.txt", surface(t))
}
