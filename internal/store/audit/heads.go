package audit

import (
	"bytes"
	"encoding/hex"
	"fmt"

	"github.com/transparency-dev/merkle/compact"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// An earlierHead is one that the log must extend.
type earlierHead struct {
	trust.Pin
	name string
}

func (h earlierHead) reportFork(problems *Findings) {
	problems.add("fork", "the first %d receipts are not those of %s: history was rewritten", h.Size, h.name)
}

func (h earlierHead) reportRollback(problems *Findings, size int64) {
	problems.add("rolled-back", "the log has %d receipts and %s has %d: it was cut short, or restored from an old backup", size, h.name, h.Size)
}

func (a *auditor) listEarlierHeads() {
	if kept := a.Since; kept != nil && a.signed != nil && kept.Origin != a.signed.Origin {
		a.Problems.add("other-log", "the kept checkpoint is of the log %.80q, and this is %.80q", kept.Origin, a.signed.Origin)
	} else if kept != nil {
		a.earlier = append(a.earlier, earlierHead{pinOf(*kept), "the kept checkpoint"})
	}
	for _, signer := range a.policy.Keys {
		if signer.TrustedThrough != nil {
			a.earlier = append(a.earlier, earlierHead{*signer.TrustedThrough, fmt.Sprintf("the pin of the revoked key %q", signer.Name)})
		}
	}
	for _, log := range a.policy.Logs {
		if log.TrustedThrough != nil {
			a.earlier = append(a.earlier, earlierHead{*log.TrustedThrough, "the pin of a revoked log key"})
		}
	}
}

// proveEarlierHeads compares the earlier heads with the signed one through the stored hashes.
// Those need no trust: wrong ones cannot lead to the signed root.
func (a *auditor) proveEarlierHeads() error {
	for _, head := range a.earlier {
		if head.Size > a.Receipts {
			head.reportRollback(&a.Problems, a.Receipts)
			continue
		}
		tree := ranges.NewEmptyRange(0)
		if err := a.appendStored(tree, head.Size); err != nil {
			return err
		}
		then := hex.EncodeToString(rootOf(tree))
		if err := a.appendStored(tree, a.Receipts); err != nil {
			return err
		}
		if !bytes.Equal(rootOf(tree), a.signed.Root[:]) {
			a.Problems.add("log-mismatch", "the stored hashes do not lead from %s to the log's", head.name)
		} else if head.Size > 0 && then != head.Root {
			head.reportFork(&a.Problems)
		}
	}
	return nil
}

// appendStored grows a tree to a size with the stored hashes, and reads no more than a few rows.
func (a *auditor) appendStored(tree *compact.Range, size int64) error {
	var hashes [][]byte
	for _, node := range compact.RangeNodes(tree.End(), uint64(size), nil) {
		hash, err := a.storedHash(node)
		if err != nil {
			return err
		}
		hashes = append(hashes, hash)
	}
	rest, err := ranges.NewRange(tree.End(), uint64(size), hashes)
	if err != nil {
		return err
	}
	return tree.AppendRange(rest, nil)
}

// storedHash gives a wrong hash, and no error, for what is missing.
func (a *auditor) storedHash(node compact.NodeID) ([]byte, error) {
	if node.Level >= ledger.NodeLevel {
		stored, err := a.ledger.StoredNodes(a.ctx, int(node.Level), int64(node.Index), 1)
		hash := make([]byte, 32)
		if len(stored[int64(node.Index)]) == len(hash) {
			hash = stored[int64(node.Index)]
		}
		return hash, err
	}
	tree := ranges.NewEmptyRange(0)
	first, end := node.Coverage()
	for seq := int64(first); seq < int64(end); seq++ {
		rows, err := a.ledger.StoredRows(a.ctx, seq, seq+1)
		if err != nil {
			return nil, err
		}
		id := ""
		if len(rows) > 0 {
			id = rows[0].ID
		}
		leaf := receipt.LeafHash(id)
		if err := tree.Append(leaf[:], nil); err != nil {
			return nil, err
		}
	}
	return rootOf(tree), nil
}
