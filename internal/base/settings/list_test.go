//go:build unix

package settings

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type lists struct {
	Files []string `yaml:"files" flag:"test-files" path:"file" help:"files"`
}

func TestAVariableIsNotSplitInsideAURL(t *testing.T) {
	for _, want := range [][]string{
		{"a.json", "target"},
		{"postgres://u:p:q@db:5432/shop"},
		{"postgres://db:5432"},
		{"a.json", "postgres://u:p@[::1]:5432/shop", "/srv/target", "mysql://u:p/q:r@db/shop", "b.csv"},
		{"postgres://db/shop?password=p:q", "mysql://db:3306/shop"},
	} {
		t.Setenv("COUNTERFOIL_TEST_FILES", strings.Join(want, ":"))
		var got lists
		if err := Override(&got, nil); err != nil || !slices.Equal(got.Files, want) {
			t.Errorf("got %q and %v, want %q", got.Files, err, want)
		}
	}
}

func TestAURLIsNoRelativePath(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "config.yaml")
	if err := os.WriteFile(file, []byte("files: [target, 'postgres://db/shop']"), 0o600); err != nil {
		t.Fatal(err)
	}
	var got lists
	if err := ReadFile(&got, file); err != nil || !slices.Equal(got.Files, []string{filepath.Join(dir, "target"), "postgres://db/shop"}) {
		t.Errorf("got %q and %v", got.Files, err)
	}
}
