package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A HeadSigner signs and checks the head of the log.
type HeadSigner interface {
	SignHead(size int64, root [32]byte) ([]byte, error)
	CheckHead(signed []byte) (receipt.Checkpoint, error)
}

// A HeadMemory keeps the last head outside the database, which a restore sets back.
type HeadMemory interface {
	// CheckSize fails if the log has been longer.
	CheckSize(size int64) error
	// Remember is given the checkpoint after each commit.
	Remember(signed []byte)
}

// storedLevel is the lowest level of the tree that is stored. Those below it are
// computed from at most eight ids.
const storedLevel = 4

var ranges = compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}

type head struct {
	size int64
	// frontier holds the hashes from which the tree can grow.
	frontier   []byte
	checkpoint string
	// tag is set while the head is pending: see [HeadTagger].
	tag string
}

func readHead(s db.Session, lock string) (h head, err error) {
	found, err := s.Row(`SELECT size, frontier, checkpoint, tag FROM log_head`+lock, nil, &h.size, &h.frontier, &h.checkpoint, &h.tag)
	if err != nil || found {
		return h, err
	}
	return h, errTampered("it is missing")
}

func errTampered(cause string) error {
	return fmt.Errorf("the head of the log cannot be trusted: %s; run counterfoil doctor", cause)
}

func (h head) tree() (*compact.Range, error) {
	if h.size < 0 || len(h.frontier) != 32*bits.OnesCount64(uint64(h.size)) {
		return nil, errTampered("its size and its hashes disagree")
	}
	return ranges.NewRange(0, uint64(h.size), slices.Collect(slices.Chunk(bytes.Clone(h.frontier), 32)))
}

func rootOf(tree *compact.Range) ([32]byte, error) {
	if tree.End() == 0 {
		return [32]byte(rfc6962.DefaultHasher.EmptyRoot()), nil
	}
	root, err := tree.GetRootHash(nil)
	if err != nil {
		return [32]byte{}, err
	}
	return [32]byte(root), nil
}

// check makes sure that a stored head is one that we signed. Otherwise whoever
// can write to the database could have the next append sign a new history.
func (h head) check(signer HeadSigner) error {
	if h.isPending() {
		return h.checkTag(signer)
	}
	if h.size == 0 && h.checkpoint == "" {
		return nil
	}
	signed, err := signer.CheckHead([]byte(h.checkpoint))
	if err != nil {
		return errTampered(fmt.Sprintf("this home's policy does not accept its checkpoint (%v), so it was changed or belongs to other keys", err))
	}
	root, err := h.root()
	if err != nil {
		return err
	}
	if signed.Size != h.size || signed.Root != root {
		return errTampered("it differs from its signed checkpoint")
	}
	return nil
}

// CheckHead reports whether this signer could extend the log.
func (l *Ledger) CheckHead(ctx context.Context, signer HeadSigner) error {
	h, err := readHead(l.Read(ctx), "")
	if err != nil {
		return err
	}
	return h.check(signer)
}

// A Tx is a transaction that can extend the log. Its holder is the one sequencer.
type Tx struct {
	ledger *Ledger
	db.Session
	signer HeadSigner
	head   head
	// extended is set once the head has been replaced.
	extended bool
	// locked is when it became the sequencer.
	locked time.Time
}

func (l *Ledger) sequence(tx db.Session, signer HeadSigner) (*Tx, error) {
	h, err := readHead(tx, l.ForUpdate())
	if err != nil {
		return nil, err
	}
	s := &Tx{ledger: l, Session: tx, signer: signer, head: h, locked: time.Now()}
	l.mu.Lock()
	trusted := l.trusted
	l.mu.Unlock()
	switch {
	case h.size < trusted.size:
		err = errTampered(fmt.Sprintf("it went back from %d to %d receipts (after restoring a backup, restart this process)", trusted.size, h.size))
	case h.size != trusted.size || h.checkpoint != trusted.checkpoint || h.tag != trusted.tag || !bytes.Equal(h.frontier, trusted.frontier):
		err = h.check(signer)
	}
	if err != nil || l.Memory == nil {
		return s, err
	}
	return s, l.Memory.CheckSize(h.size)
}

// grow adds leaves for ids to a tree, and stores the nodes that they complete.
func grow(tx db.Session, tree *compact.Range, ids ...string) error {
	var nodes []any
	for _, id := range ids {
		leaf := receipt.LeafHash(id)
		err := tree.Append(leaf[:], func(node compact.NodeID, hash []byte) {
			if node.Level >= storedLevel {
				nodes = append(nodes, int64(node.Level), int64(node.Index), hash)
			}
		})
		if err != nil {
			return err
		}
	}
	return tx.Insert(`INSERT INTO log_nodes (level, idx, hash) VALUES (*)`, nodes)
}

// extend adds leaves for ids, and signs or tags the new head.
func (s *Tx) extend(ids []string) error {
	tree, err := s.head.tree()
	if err != nil {
		return err
	}
	if err := grow(s.Session, tree, ids...); err != nil {
		return err
	}
	root, err := rootOf(tree)
	if err != nil {
		return err
	}
	next := head{size: int64(tree.End()), frontier: bytes.Join(tree.Hashes(), nil)}
	if tagger, ok := s.signer.(HeadTagger); ok && tagger.DefersSigning() {
		next.checkpoint, next.tag = s.head.checkpoint, tagger.TagHead(next.size, root)
	} else {
		checkpoint, err := s.signer.SignHead(next.size, root)
		if err != nil {
			return err
		}
		next.checkpoint = string(checkpoint)
	}
	s.head, s.extended = next, true
	return s.Exec(`UPDATE log_head SET size = ?, frontier = ?, checkpoint = ?, tag = ?`, next.size, next.frontier, next.checkpoint, next.tag)
}

// committed remembers this head, and spares the next append the check of it.
func (s *Tx) committed() {
	if s.ledger.Memory != nil {
		s.ledger.Memory.Remember([]byte(s.head.checkpoint))
	}
	s.ledger.mu.Lock()
	defer s.ledger.mu.Unlock()
	if s.head.size >= s.ledger.trusted.size {
		s.ledger.trusted = s.head
	}
}

// Size returns the number of receipts. Every position below it is filled.
func (l *Ledger) Size(ctx context.Context) (int64, error) {
	h, err := readHead(l.Read(ctx), "")
	return h.size, err
}

// ErrEmpty means that the log has no receipt, and so no checkpoint.
var ErrEmpty = errors.New("the ledger holds no receipt yet")

// Checkpoint returns the signed head of the log. While a key service is down, that
// may leave out the last receipts.
func (l *Ledger) Checkpoint(ctx context.Context) ([]byte, error) {
	unsigned := l.SignPending(ctx)
	signed, err := l.StoredCheckpoint(ctx)
	if errors.Is(err, ErrEmpty) && unsigned != nil {
		return nil, unsigned
	}
	return signed, err
}

// StoredCheckpoint is [Ledger.Checkpoint] that never asks a key service.
func (l *Ledger) StoredCheckpoint(ctx context.Context) ([]byte, error) {
	h, err := readHead(l.Read(ctx), "")
	if err != nil || h.checkpoint != "" {
		return []byte(h.checkpoint), err
	}
	return nil, ErrEmpty
}

// RangeHash returns the tree hash of n entries from start on, where n is a power
// of two that divides start.
func (l *Ledger) RangeHash(ctx context.Context, start, n int64) (hash [32]byte, err error) {
	var stored []byte
	if level := bits.TrailingZeros64(uint64(n)); level >= storedLevel {
		_, err = l.Read(ctx).Row(`SELECT hash FROM log_nodes WHERE level = ? AND idx = ?`, []any{level, start / n}, &stored)
	} else {
		tree := ranges.NewEmptyRange(0)
		var id []byte
		err = l.Read(ctx).Each(`SELECT id FROM receipts WHERE seq >= ? AND seq < ? ORDER BY seq`, []any{start, start + n}, func() error {
			leaf := receipt.LeafHash(hashid.OfReceipt(id))
			return tree.Append(leaf[:], nil)
		}, &id)
		if int64(tree.End()) == n {
			stored = tree.Hashes()[0]
		}
	}
	if err != nil {
		return hash, err
	}
	if len(stored) != len(hash) {
		return hash, fmt.Errorf("the log lacks some of positions %d to %d; run counterfoil doctor", start, start+n-1)
	}
	return [32]byte(stored), nil
}

// SignAgain has the signer sign the head as it is, after a change of log key.
func (l *Ledger) SignAgain(ctx context.Context, signer HeadSigner) error {
	err := l.Update(ctx, signer, func(s *Tx) error {
		if s.head.size == 0 {
			return nil
		}
		return s.extend(nil)
	})
	if err != nil {
		return err
	}
	return l.SignPending(ctx)
}
