package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/cli"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// commandsBelow returns the commands that the help offers, each with its parents.
func commandsBelow(parent ...string) (commands []string) {
	var help strings.Builder
	cli.Run(context.Background(), append(slices.Clone(parent), "--help"), nil, &help, io.Discard)
	_, own, _ := strings.Cut(help.String(), "Usage:")
	own, _, _ = strings.Cut(own, "Additional Commands")
	for _, match := range regexp.MustCompile(`(?m)^  ([a-z]+) +[A-Z]`).FindAllStringSubmatch(own, -1) {
		path := append(slices.Clone(parent), match[1])
		commands = append(append(commands, strings.Join(path, " ")), commandsBelow(path...)...)
	}
	return commands
}

func TestManualListsEveryCommand(t *testing.T) {
	manual, commands := readText(t, testenv.Path("docs", "reference", "cli.md")), commandsBelow()
	for _, command := range commands {
		if !regexp.MustCompile("`" + command + "[` ]").MatchString(manual) {
			t.Errorf("docs/reference/cli.md lacks %s", command)
		}
	}
	if !slices.Contains(commands, "gate rules") {
		t.Errorf("found only %q", commands)
	}
}

var (
	link       = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	unanchored = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*.md", "integrations/*/*.md", "testdata/*/*.md", "testdata/vectors/*/*.md"} {
		pages, _ := filepath.Glob(testenv.Path(pattern))
		for _, page := range pages {
			for _, match := range link.FindAllStringSubmatch(readText(t, page), -1) {
				target := page
				if match[1] != "" {
					target = filepath.Join(filepath.Dir(page), match[1])
				}
				if _, err := os.Stat(target); err != nil || match[2] != "" && !hasAnchor(readText(t, target), match[2]) {
					t.Errorf("%s: %s leads nowhere", filepath.Base(page), match[0])
				}
			}
		}
	}
}

func hasAnchor(page, anchor string) bool {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		if strings.ReplaceAll(unanchored.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}
