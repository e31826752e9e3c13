// Package usage says how much a run's receipt shows of the assets that it used.
// The rules and the ledger's index both go by it.
package usage

import (
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// harmlessGaps leave every dependency of a run in view. Any other may hide one,
// a code from a later version included.
var harmlessGaps = []string{"ambiguous-table", "catalog-unavailable", "content-not-captured", "invalid-times", "no-agent-span", "sampled", gapUnrecordedModel}

// Nameless reports whether an item is a dependency that could be on anything,
// which makes its run opaque too.
func Nameless(item *dbom.Item) bool {
	return item.Type == dbom.TypeDependency && item.URN == "" && Name(item) == ""
}

// Name returns what a dependency is called, apart from its URN.
func Name(item *dbom.Item) string {
	if item.Table != "" {
		return item.Table
	}
	return item.Name
}

// NameKey returns what to index an unresolved dependency by, and "" for any
// other item.
func NameKey(item *dbom.Item) string {
	if item.Type != dbom.TypeDependency || item.URN != "" {
		return ""
	}
	return Key(urn.Encode(Name(item)))
}

// Key returns the last part of a dotted name, in lower case.
func Key(name string) string { return strings.ToLower(name[strings.LastIndexByte(name, '.')+1:]) }

// HidingGaps returns those of a run's gaps that can hide a dependency.
func HidingGaps(gaps []string) (hiding []string) {
	for _, gap := range gaps {
		if !slices.Contains(harmlessGaps, gap) {
			hiding = append(hiding, gap)
		}
	}
	return hiding
}

// Incomplete reports whether a run has withheld items, or a gap that can hide a dependency.
func Incomplete(run *receipt.Receipt) bool {
	header := run.Header()
	return run.Shown() < header.Size || HidingGaps(header.Gaps) != nil
}
