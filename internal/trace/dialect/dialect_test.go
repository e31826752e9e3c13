package dialect

import "testing"

// Two dialects with one id would pass for one instrumentation, whose calls are never merged.
func TestEachDialectHasItsOwnID(t *testing.T) {
	taken := map[uint32]bool{0: true}
	for _, each := range dialects {
		if taken[each.id] {
			t.Errorf("the id %d is taken", each.id)
		}
		taken[each.id] = true
	}
}
