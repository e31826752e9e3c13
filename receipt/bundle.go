package receipt

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/format/tree"
)

// A RangeHasher returns the tree hash of the n entries of a log from start on,
// where n is a power of two that divides start.
type RangeHasher func(start, n int64) ([sha256.Size]byte, error)

// A BundleWriter streams a log as a bundle: the receipts that it is given, and
// stubs for all the others.
type BundleWriter struct {
	out        *bufio.Writer
	checkpoint Checkpoint
	splits     []int64
	hash       RangeHasher
	written    tree.Tree
}

// NewBundleWriter starts a bundle of the log that a signed checkpoint heads.
//
// No stub will straddle any of the sizes in splits. Pass the size of each
// checkpoint that the reader has kept, and [trust.Policy.PinnedSizes]. The hash
// function may be nil if every receipt will be added.
func NewBundleWriter(w io.Writer, checkpoint []byte, splits []int64, hash RangeHasher) (*BundleWriter, error) {
	head, err := ParseCheckpoint(checkpoint)
	if err != nil {
		return nil, err
	}
	line, err := jsontext.AppendQuote([]byte(`{"checkpoint":`), checkpoint)
	if err != nil {
		return nil, err
	}
	b := &BundleWriter{out: bufio.NewWriterSize(w, 64<<10), checkpoint: head, splits: slices.Sorted(slices.Values(splits)), hash: hash}
	if err := b.writeLine(append(line, `,"dbom_bundle":1}`...)); err != nil {
		return nil, err
	}
	return b, nil
}

// Add writes the receipt that the log has at a position, counted from 0.
// Positions must ascend.
func (b *BundleWriter) Add(position int64, r *Receipt) error {
	if position < b.written.Size() || position >= b.checkpoint.Size {
		return fmt.Errorf("position %d is out of order, or beyond the checkpoint's %d entries", position, b.checkpoint.Size)
	}
	if err := b.withholdUpTo(position); err != nil {
		return err
	}
	b.written.Append(LeafHash(r.id), 1)
	return b.writeLine(r.data)
}

// Close ends the bundle and leaves the underlying writer open. It fails if what
// was written does not hash to the checkpoint; the output must then be discarded.
func (b *BundleWriter) Close() error {
	if err := b.withholdUpTo(b.checkpoint.Size); err != nil {
		return err
	}
	if b.written.Root() != b.checkpoint.Root {
		return errorf("log-mismatch", "the receipts and stored hashes do not hash to the checkpoint of size %d, so the log was altered", b.checkpoint.Size)
	}
	return b.out.Flush()
}

func (b *BundleWriter) withholdUpTo(end int64) error {
	for b.written.Size() < end {
		stop := end
		if next, _ := slices.BinarySearch(b.splits, b.written.Size()+1); next < len(b.splits) {
			stop = min(stop, b.splits[next])
		}
		for start, n := range tree.Stubs(b.written.Size(), stop) {
			if b.hash == nil {
				return fmt.Errorf("the receipt at position %d was not added, and there is no hash to stand for it", start)
			}
			hash, err := b.hash(start, n)
			if err != nil {
				return fmt.Errorf("hashing %d log entries from position %d: %w", n, start, err)
			}
			b.written.Append(hash, n)
			if err := b.writeLine(tree.AppendStub(nil, hash, n)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *BundleWriter) writeLine(line []byte) error {
	_, _ = b.out.Write(line) // The error sticks.
	return b.out.WriteByte('\n')
}
