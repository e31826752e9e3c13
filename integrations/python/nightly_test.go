//go:build integration && nightly

package python_test

import (
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

func TestFrameworks(t *testing.T) {
	servetest.Pytest(t, "COUNTERFOIL_TEST_AGENTS_PYTHON", "tests/nightly/test_frameworks.py")
}
