//go:build integration

package python_test

import (
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

func TestPackage(t *testing.T) {
	servetest.Pytest(t, "COUNTERFOIL_TEST_PYTHON", "tests")
}
