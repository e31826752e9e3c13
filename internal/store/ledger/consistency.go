package ledger

import (
	"context"
	"errors"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/counterfoil-dev/counterfoil/receipt"
)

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
