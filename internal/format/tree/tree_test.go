package tree_test

import (
	"bytes"
	"testing"

	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"

	"github.com/counterfoil-dev/counterfoil/internal/format/tree"
)

func TestEveryWayOfWithholdingGivesTheReferenceRoot(t *testing.T) {
	const size = 70
	reference := testonly.New(rfc6962.DefaultHasher)
	for i := range size {
		reference.AppendData([]byte{byte(i)})
	}
	for end := range int64(size + 1) {
		for split := range end + 1 {
			var whole tree.Tree
			for _, part := range [][2]int64{{0, split}, {split, end}} {
				for start, n := range tree.Stubs(part[0], part[1]) {
					var hidden tree.Tree
					for i := range n {
						hidden.Append(tree.Leaf([]byte{byte(start + i)}), 1)
					}
					if start != whole.Size() || !whole.Fits(n) {
						t.Fatalf("a stub of %d at %d does not follow %d leaves", n, start, whole.Size())
					}
					whole.Append(hidden.Root(), n)
				}
			}
			if root := whole.Root(); whole.Size() != end || !bytes.Equal(root[:], reference.HashAt(uint64(end))) {
				t.Fatalf("wrong root for %d leaves split at %d", end, split)
			}
		}
	}
}

func TestFits(t *testing.T) {
	var four tree.Tree
	four.Append(tree.Hash{}, 4)
	for n, want := range map[int64]bool{-4: false, 0: false, 1: true, 2: true, 3: false, 4: true, 8: false} {
		if four.Fits(n) != want {
			t.Errorf("after four leaves, Fits(%d) is %v", n, !want)
		}
	}
}
