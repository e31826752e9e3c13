package receipt

import (
	"fmt"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/format/tree"
)

// Disclose returns the receipt with all but the given items withheld, by their
// indexes as [Receipt.Items] yields them. With none it withholds every item. The
// id and the signatures stay as they are.
func (r *Receipt) Disclose(items ...int) (*Receipt, error) {
	entries := slices.Collect(r.entries())
	out := []byte{'['}
	var at int64
	withholdUpTo := func(end int64) {
		// Stubs are aligned, so each old one lies wholly inside a new one.
		for _, n := range tree.Stubs(at, end) {
			var hidden tree.Tree
			for ; hidden.Size() < n; entries = entries[1:] {
				hidden.Append(entries[0].hash(), entries[0].n)
			}
			out = append(tree.AppendStub(out, hidden.Root(), n), ',')
		}
	}
	for _, index := range slices.Compact(slices.Sorted(slices.Values(items))) {
		if index < 0 || index >= r.header.Size {
			return nil, fmt.Errorf("there is no item %d: the receipt has %d, counted from 0", index, r.header.Size)
		}
		i, found := slices.BinarySearchFunc(entries, int64(index), func(e entry, index int64) int { return int(e.index - index) })
		if !found || entries[i].withheld {
			return nil, fmt.Errorf("item %d is withheld in this copy of the receipt", index)
		}
		withholdUpTo(int64(index))
		out = append(append(out, entries[0].json...), ',')
		entries, at = entries[1:], int64(index)+1
	}
	withholdUpTo(int64(r.header.Size))

	partial := *r
	partial.itemsJSON = append(out[:max(1, len(out)-1)], ']')
	if _, err := partial.assemble(); err != nil {
		return nil, err
	}
	return Parse(partial.data)
}

func (e entry) hash() tree.Hash {
	if hash, _, ok := tree.ParseStub(e.json); ok {
		return hash
	}
	return tree.Leaf(e.json)
}
