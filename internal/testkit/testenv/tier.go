package testenv

import (
	"os"
	"testing"
)

const tierVariable = "COUNTERFOIL_TEST_TIER"

// Long leaves a test that takes seconds to scripts/integration, which CI runs.
func Long(t testing.TB) {
	t.Helper()
	if os.Getenv(tierVariable) == "" {
		t.Skipf("it is long; run scripts/integration, or set %s=integration", tierVariable)
	}
}

// Nightly leaves a test to scripts/nightly.
func Nightly(t testing.TB) {
	t.Helper()
	if os.Getenv(tierVariable) != "nightly" {
		t.Skipf("it is long; run scripts/nightly, or set %s=nightly", tierVariable)
	}
}
