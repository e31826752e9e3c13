// Package testenv locates the files that tests share.
package testenv

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
)

var root = sync.OnceValue(func() string {
	dir, err := os.Getwd()
	for err == nil && dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		dir = filepath.Dir(dir)
	}
	panic("tests must run inside the module")
})

// Path returns a path below the root of the repository.
func Path(elem ...string) string {
	return filepath.Join(root(), filepath.Join(elem...))
}

// Shared returns a path in the folder of third-party data that lies beside the
// repository. It skips the test when that is absent, except in CI.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	path := Path("..", "shared", filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("CI needs the third-party data: %v", err)
		}
		t.Skipf("no third-party data at %s", path)
	}
	return path
}

var (
	shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```")
	exitsWith1 = regexp.MustCompile(`(?m) +# exits with 1\b.*$`)
)

// Script joins the sh blocks of a Markdown page into a script for bash, which
// fails at the first command that does. One with the comment "exits with 1"
// must do that instead.
func Script(page string) string {
	var script strings.Builder
	script.WriteString("set -euo pipefail\n")
	for _, block := range shellBlock.FindAllStringSubmatch(page, -1) {
		script.WriteString(exitsWith1.ReplaceAllLiteralString(block[1], ` && exit 1 || test $? = 1`))
	}
	return script.String()
}
