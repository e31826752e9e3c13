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
	if !IsNightly() {
		t.Skipf("it is long; run scripts/nightly, or set %s=nightly", tierVariable)
	}
}

// IsNightly reports whether there is time for the longest checks.
func IsNightly() bool { return os.Getenv(tierVariable) == "nightly" }
