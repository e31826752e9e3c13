package testenv

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// StillOffers fails for each line of a list in testdata/released that is not
// among today's. For scripts/apidiff --record, it then adds the new ones.
func StillOffers(t *testing.T, list string, today []string) {
	t.Helper()
	path := Path("testdata", "released", list)
	released, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(released)) {
		line = strings.TrimSpace(line)
		if !slices.Contains(today, line) {
			t.Errorf("%s was released, and is gone", line)
		}
	}
	if os.Getenv("COUNTERFOIL_TEST_RECORD") == "" || t.Failed() {
		return
	}
	if err := os.WriteFile(path, []byte(strings.Join(slices.Sorted(slices.Values(today)), "\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}
