package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/counterfoil-dev/counterfoil/internal/format/tree"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// RootAt returns the tree hash that the log had at a size.
func (l *Ledger) RootAt(ctx context.Context, size int64) ([32]byte, error) {
	var prefix tree.Tree
	for start, n := range tree.Stubs(0, size) {
		hash, err := l.RangeHash(ctx, start, n)
		if err != nil {
			return hash, err
		}
		prefix.Append(hash, n)
	}
	return prefix.Root(), nil
}

// ErrForked means that the log is not a continuation of an earlier head.
var ErrForked = errors.New("the ledger does not extend that checkpoint")

// Extends fails with [ErrForked] unless the log once had this size and root.
func (l *Ledger) Extends(ctx context.Context, size int64, root [32]byte) error {
	current, err := l.Size(ctx)
	if err != nil {
		return err
	}
	if current < size {
		return fmt.Errorf("%w: it has %d receipts and the checkpoint %d, so it was rolled back or restored from an old backup", ErrForked, current, size)
	}
	ours, err := l.RootAt(ctx, size)
	if err != nil || ours == root {
		return err
	}
	return fmt.Errorf("%w: its first %d receipts are others, so history has forked", ErrForked, size)
}

// ProveConsistency returns the RFC 6962 proof that a checkpoint of this log extends
// the log as it was at an earlier size.
func (l *Ledger) ProveConsistency(ctx context.Context, earlier int64, head receipt.Checkpoint) ([][]byte, error) {
	if earlier == 0 || earlier == head.Size {
		return nil, nil
	}
	nodes, err := proof.Consistency(uint64(earlier), uint64(head.Size))
	if err != nil {
		return nil, err
	}
	hashes := make([][]byte, len(nodes.IDs))
	for i, id := range nodes.IDs {
		hash, err := l.RangeHash(ctx, int64(id.Index<<id.Level), 1<<id.Level)
		if err != nil {
			return nil, err
		}
		hashes[i] = hash[:]
	}
	if hashes, err = nodes.Rehash(hashes, rfc6962.DefaultHasher.HashChildren); err != nil {
		return nil, err
	}
	root, err := l.RootAt(ctx, earlier)
	if err != nil {
		return nil, err
	}
	// A damaged hash must not be taken for a fork.
	if proof.VerifyConsistency(rfc6962.DefaultHasher, uint64(earlier), uint64(head.Size), hashes, root[:], head.Root[:]) != nil {
		return nil, errors.New("the stored hashes of the log do not lead to its checkpoint; run counterfoil doctor")
	}
	return hashes, nil
}
