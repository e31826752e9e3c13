// Package sorted keeps sets as sorted lists, which encode the same way every time.
package sorted

import (
	"cmp"
	"slices"
)

// Set returns a new sorted list of all that is in the lists, without repeats.
func Set[T cmp.Ordered](lists ...[]T) []T {
	set := slices.Concat(lists...)
	slices.Sort(set)
	return slices.Compact(set)
}

// With returns a new sorted list of a set and more members, without repeats.
func With[T cmp.Ordered](set []T, more ...T) []T { return Set(set, more) }
