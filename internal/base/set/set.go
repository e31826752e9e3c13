// Package set treats maps and sorted lists as sets of strings.
package set

import (
	"slices"
	"strings"
)

// Of returns the set of some names.
func Of(names ...string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// OfWords returns the set of the words in a text.
func OfWords(text string) map[string]bool { return Of(strings.Fields(text)...) }

// InSorted reports whether a sorted list has a name.
func InSorted(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}
