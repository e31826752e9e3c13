package audit

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"maps"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/counterfoil-dev/counterfoil/internal/format/tree"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

var ranges = compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}

// A logCheck builds a stretch of the tree again from the rows, and takes the rest from the
// stored hashes. Where the two differ, the signed root tells which was changed.
type logCheck struct {
	*auditor
	from int64
	tree *compact.Range
	// earlier are heads to compare on the way, which only a check of the whole log can.
	earlier []earlierHead
	// nodes holds a page of stored hashes for each level.
	nodes [64]map[int64][]byte
	// damaged is the last position whose row has been reported, or -1.
	damaged int64
	// These are the differences, as they read if the nodes or the rows are to blame.
	blameNodes, blameRows, forks Findings
}

func (c *logCheck) size() int64 { return int64(c.tree.End()) }

func positions(first, n int64) string {
	if n == 1 {
		return fmt.Sprintf("position %d", first)
	}
	return fmt.Sprintf("positions %d to %d", first, first+n-1)
}

// add takes the id in the next row, which may have been reported as damaged.
func (c *logCheck) add(id string, damaged bool) error {
	if damaged {
		c.damaged = c.size()
	}
	leaf := receipt.LeafHash(id)
	var readErr error
	err := c.tree.Append(leaf[:], func(node compact.NodeID, hash []byte) {
		if node.Level >= ledger.NodeLevel && readErr == nil {
			readErr = c.compare(int(node.Level), int64(node.Index), hash)
		}
	})
	if readErr != nil {
		return readErr
	}
	for _, head := range c.earlier {
		if head.Size == c.size() && head.Root != hex.EncodeToString(rootOf(c.tree)) && c.damaged < 0 {
			head.reportFork(&c.forks)
		}
	}
	return err
}

// rootOf returns nil for an empty tree.
func rootOf(tree *compact.Range) []byte {
	root, _ := tree.GetRootHash(nil) // It fails only for a range that does not start at 0.
	return root
}

const swapped = "the receipts at %s are not those that were logged: one was swapped, moved or inserted"

func (c *logCheck) compare(level int, index int64, hash []byte) (err error) {
	const page = 1024
	if index%page == 0 || c.nodes[level] == nil {
		if c.nodes[level], err = c.ledger.StoredNodes(c.ctx, level, index, page-index%page); err != nil {
			return err
		}
	}
	if stored := c.nodes[level][index]; !bytes.Equal(stored, hash) {
		where := positions(index<<level, 1<<level)
		c.blameNodes.add("bad-node", "the stored hash of %s is wrong or missing, so exports of a selection will fail", where)
		if level == ledger.NodeLevel && stored != nil && c.damaged < index<<level {
			c.blameRows.add("log-mismatch", swapped, where)
		}
	}
	return nil
}

func (c *logCheck) finish() error {
	read := c.size() - c.from
	if err := c.appendStored(c.tree, c.Receipts); err != nil {
		return err
	}
	switch {
	case c.signed == nil || c.size() == 0:
		c.Problems.merge(c.blameRows)
	case bytes.Equal(rootOf(c.tree), c.signed.Root[:]):
		c.Problems.merge(c.blameNodes)
		if !bytes.Equal(bytes.Join(c.stored.Peaks, nil), bytes.Join(c.tree.Hashes(), nil)) {
			c.Problems.add("bad-head", "the hashes in the head of the log are not those of its signed checkpoint")
		}
	case read < c.Receipts:
		c.Problems.merge(c.blameRows)
		if c.blameRows.Count == 0 && c.damaged < 0 {
			c.Problems.add("log-mismatch", "the receipts at %s and the stored hashes around them do not lead to the checkpoint", positions(c.from, read))
		}
	default:
		c.blamePeaks()
		c.Problems.merge(c.blameRows)
		if c.blameRows.Count == 0 && c.damaged < 0 {
			c.Problems.add("log-mismatch", swapped, positions(0, c.size()))
		}
	}
	c.Problems.merge(c.forks)
	for _, head := range c.earlier {
		if head.Size > c.size() {
			head.reportRollback(&c.Problems, c.size())
		}
	}
	return nil
}

// blamePeaks narrows a wrong root down by the head's hashes. They reach the last
// few rows, which have no node, and rows whose nodes were edited with them.
func (c *logCheck) blamePeaks() {
	ours := c.tree.Hashes()
	located := c.blameRows.Count > 0 || c.damaged >= 0
	if len(ours) != len(c.stored.Peaks) {
		return
	}
	i := 0
	for first, n := range tree.Stubs(0, c.size()) {
		if !bytes.Equal(ours[i], c.stored.Peaks[i]) && (!located || n < 1<<ledger.NodeLevel && c.damaged < first) {
			c.blameRows.add("log-mismatch", swapped, positions(first, n))
		}
		i++
	}
}

func (f *Findings) merge(more Findings) {
	if f.codes == nil {
		f.codes = map[string]bool{}
	}
	maps.Copy(f.codes, more.codes)
	f.Count += more.Count
	f.First = append(f.First, more.First[:min(len(more.First), maxDescribed-len(f.First))]...)
}
