//go:build integration && nightly

package compiler_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// TestFreshCaptures installs and runs each framework, and expects what the stored captures give.
func TestFreshCaptures(t *testing.T) {
	for _, f := range frameworks() {
		t.Run(f.name, func(t *testing.T) {
			out := t.TempDir()
			printed, err := exec.CommandContext(t.Context(), testenv.Path("scripts", "frameworks"), out, f.name).CombinedOutput()
			if err != nil {
				t.Fatalf("%v:\n%s", err, printed)
			}
			if fresh, stored := f.check(t, filepath.Join(out, f.name)), f.check(t, captureOf(f.name)); fresh != stored {
				t.Errorf("the fresh capture gives\n%sand the stored one\n%s", fresh, stored)
			}
		})
	}
}

func TestManyLosses(t *testing.T) { testLosses(t, 2, 2000) }
