//go:build integration && nightly

package console_test

import "testing"

// So many runs have more unknown ones than a campaign counts, and more than any bounded search reads.
func TestCountsAmong20000Receipts(t *testing.T) {
	t.Parallel()
	compareCounts(t, "", 20_000)
}
