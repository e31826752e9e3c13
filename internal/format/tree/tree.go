// Package tree computes RFC 6962 tree hashes from left to right, from leaves
// and from the stubs that stand for runs of them. It does not allocate, which
// is why the general Merkle libraries are its test oracles and not its basis.
package tree

import (
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"math/bits"
	"strconv"

	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

// A Hash is the hash of a leaf or of a tree.
type Hash = [sha256.Size]byte

// Leaf returns the hash of a leaf.
func Leaf(data []byte) (sum Hash) {
	h := sha256.New()
	h.Write([]byte{0})
	h.Write(data)
	h.Sum(sum[:0])
	return sum
}

func node(left, right Hash) Hash {
	message := [1 + 2*sha256.Size]byte{1}
	copy(message[1:], left[:])
	copy(message[1+sha256.Size:], right[:])
	return sha256.Sum256(message[:])
}

// A Tree is empty until something is appended.
type Tree struct {
	size int64
	// peaks[k] is the hash of 2^k leaves where bit k of size is set.
	peaks [63]Hash
}

// Size returns the number of leaves.
func (t *Tree) Size() int64 { return t.size }

// Fits reports whether a stub for n leaves may come next.
func (t *Tree) Fits(n int64) bool { return n > 0 && n&(n-1) == 0 && t.size%n == 0 }

// Append adds n leaves by their tree hash. They must fit.
func (t *Tree) Append(hash Hash, n int64) {
	level := bits.TrailingZeros64(uint64(n))
	for ; t.size>>level&1 == 1; level++ {
		hash = node(t.peaks[level], hash)
	}
	t.peaks[level] = hash
	t.size += n
}

// Root returns the tree hash of the leaves so far.
func (t *Tree) Root() Hash {
	if t.size == 0 {
		return sha256.Sum256(nil)
	}
	rest := uint64(t.size)
	root := t.peaks[bits.TrailingZeros64(rest)]
	for rest &= rest - 1; rest != 0; rest &= rest - 1 {
		root = node(t.peaks[bits.TrailingZeros64(rest)], root)
	}
	return root
}

// Stubs yields the start and length of the fewest stubs that cover the leaves
// from start up to end.
func Stubs(start, end int64) iter.Seq2[int64, int64] {
	return func(yield func(int64, int64) bool) {
		for at := start; at < end; {
			n := int64(1) << min(bits.TrailingZeros64(uint64(at)), bits.Len64(uint64(end-at))-1)
			if !yield(at, n) {
				return
			}
			at += n
		}
	}
}

// AppendStub appends the JSON that stands for n leaves.
func AppendStub(dst []byte, hash Hash, n int64) []byte {
	dst = hex.AppendEncode(append(dst, `{"hash":"`...), hash[:])
	return append(strconv.AppendInt(append(dst, `","withheld":`...), n, 10), '}')
}

// ParseStub reads what [AppendStub] wrote.
func ParseStub(v strictjson.Value) (hash Hash, n int64, ok bool) {
	if !v.Has("hash", "withheld") || !v.Get("hash").Hex(hash[:]) {
		return hash, 0, false
	}
	n, ok = v.Get("withheld").Int()
	return hash, n, ok
}
