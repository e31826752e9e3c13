package server

import (
	"errors"
	"io"
	"math/bits"
	"sync"
)

// Buffers up to smallBody are pooled, in sizes that are powers of two.
const (
	firstBuffer = 4 << 10
	smallBody   = 4 << 20
)

var pools [bits.UintSize]sync.Pool

// A budget bounds the memory of all request bodies together. Nothing waits for
// it, since requests that each held a part could wait for each other.
type budget struct {
	mu          sync.Mutex
	limit, used int
}

func newBudget(limit int) *budget { return &budget{limit: limit} }

// change swaps a buffer's share for one of another size. Large buffers cannot
// have the last fifth, so they never lock ordinary requests out.
func (b *budget) change(from, to int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	limit := b.limit
	if to > smallBody {
		limit -= limit / 5
	}
	if to > from && b.used+to-from > limit {
		return false
	}
	b.used += to - from
	return true
}

func (b *budget) inUse() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

// A buffer holds a body within a budget, and must be released.
type buffer struct {
	budget *budget
	data   []byte
}

var (
	errNoMemory = errors.New("the budget is spent")
	errTooLong  = errors.New("over the limit")
)

func (b *buffer) grow(size int) error {
	if size <= smallBody {
		size = 1 << bits.Len(uint(size-1))
	}
	if !b.budget.change(cap(b.data), size) {
		return errNoMemory
	}
	var next []byte
	if size <= smallBody {
		if pooled, ok := pools[bits.Len(uint(size))].Get().(*[]byte); ok {
			next = *pooled
		}
	}
	if next == nil {
		next = make([]byte, 0, size)
	}
	next = append(next, b.data...)
	recycle(b.data)
	b.data = next
	return nil
}

func recycle(data []byte) {
	data = data[:0]
	if cap(data) > 0 && cap(data) <= smallBody {
		pools[bits.Len(uint(cap(data)))].Put(&data)
	}
}

func (b *buffer) release() {
	b.budget.change(cap(b.data), 0)
	recycle(b.data)
	b.data = nil
}

// fill reads r to its end. The buffer grows only as bytes come, whatever length
// was announced. With errTooLong, limit+1 bytes have been read.
func (b *buffer) fill(r io.Reader, limit int) error {
	for len(b.data) < limit {
		if len(b.data) == cap(b.data) {
			if err := b.grow(min(max(2*len(b.data), firstBuffer), limit)); err != nil {
				return err
			}
		}
		n, err := r.Read(b.data[len(b.data):min(cap(b.data), limit)])
		b.data = b.data[:len(b.data)+n]
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	switch n, err := io.ReadFull(r, make([]byte, 1)); {
	case n > 0:
		return errTooLong
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}
