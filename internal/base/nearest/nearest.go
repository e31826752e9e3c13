// Package nearest finds the names that a mistyped one may have meant.
package nearest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const (
	// most is how many names are suggested.
	most = 5
	// maxRunes bounds the work on one pair of names.
	maxRunes = 128
)

// Names returns the few of known that are most like name, the nearest first. It
// ignores case, and also compares with each ending of a dotted or slashed name.
func Names(name string, known []string) []string {
	wanted := folded(name)
	distances := map[string]int{}
	for _, each := range known {
		if each != "" {
			distances[each] = distanceToEnding(wanted, folded(each))
		}
	}
	names := make([]string, 0, len(distances))
	for each := range distances {
		names = append(names, each)
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(distances[a]-distances[b], strings.Compare(a, b)) })
	names = names[:min(len(names), most)]
	// A likely slip is not buried among names that have nothing to do with it.
	likely := slices.DeleteFunc(slices.Clone(names), func(each string) bool { return distances[each] > 1+len(wanted)/4 })
	if len(likely) > 0 {
		return likely
	}
	return names
}

// Hint returns the end of an error about name, such as `; the nearest are "a", "b"`.
// It is empty if nothing is known.
func Hint(name string, known []string) string {
	names := Names(name, known)
	for i := range names {
		names[i] = strconv.Quote(names[i])
	}
	switch len(names) {
	case 0:
		return ""
	case 1:
		return "; the nearest is " + names[0]
	}
	return "; the nearest are " + strings.Join(names, ", ")
}

func folded(name string) []rune {
	runes := []rune(strings.ToLower(name))
	return runes[max(0, len(runes)-maxRunes):]
}

func distanceToEnding(wanted, name []rune) int {
	least := distance(wanted, name)
	for i, r := range name {
		if r == '.' || r == '/' {
			least = min(least, distance(wanted, name[i+1:]))
		}
	}
	return least
}

// distance counts the insertions, deletions, replacements and swaps of neighbours
// that turn a into b.
func distance(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			replace := last[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}
