//go:build integration

package verifier_test

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"testing"
)

// node runs Node and returns what it printed.
func node(t *testing.T, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "node", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("node %v: %v\n%s%s", args, err, out, &stderr)
	}
	return out
}

func TestUnderNode(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("test/*.test.js")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no tests for Node: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) { node(t, "--test", "--test-reporter=spec", file) })
	}
}
