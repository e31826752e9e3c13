// Package spill groups records by trace in bounded memory, with an external
// merge sort.
package spill

import (
	"bufio"
	"bytes"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// A Key is a trace id.
type Key = [16]byte

// A Sorter collects records and then gives them back by key. It is not safe for
// concurrent use, and must be closed.
type Sorter struct {
	limit   int
	data    []byte
	entries []entry
	// file holds sorted runs, one after another, which end at the offsets in ends.
	file *os.File
	ends []int64
}

type entry struct {
	key      Key
	from, to uint32
}

const entrySize = 24

// New returns a sorter that keeps about limit bytes in memory.
func New(limit int) *Sorter { return &Sorter{limit: limit} }

// Add copies a record.
func (s *Sorter) Add(key Key, record []byte) error {
	if len(s.data)+len(record)+entrySize*len(s.entries) > s.limit {
		if err := s.flush(); err != nil {
			return fmt.Errorf("cannot keep facts in a temporary file: %w; free some space or set TMPDIR", err)
		}
	}
	from := len(s.data)
	s.data = append(s.data, record...)
	s.entries = append(s.entries, entry{key, uint32(from), uint32(len(s.data))})
	return nil
}

func (s *Sorter) sort() {
	slices.SortFunc(s.entries, func(a, b entry) int { return bytes.Compare(a.key[:], b.key[:]) })
}

func (s *Sorter) flush() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "counterfoil-facts-"); err != nil {
			return err
		}
		os.Remove(s.file.Name()) // Where this works, not even a crash leaves it behind.
	}
	s.sort()
	w := bufio.NewWriterSize(s.file, 256<<10)
	var head []byte
	for _, e := range s.entries {
		head = binary.BigEndian.AppendUint32(append(head[:0], e.key[:]...), e.to-e.from)
		_, _ = w.Write(head) // Flush reports a failure.
		_, _ = w.Write(s.data[e.from:e.to])
	}
	if err := w.Flush(); err != nil {
		return err
	}
	end, err := s.file.Seek(0, io.SeekCurrent)
	s.ends = append(s.ends, end)
	s.data = s.data[:0]
	s.entries = s.entries[:0]
	return err
}

// Each calls visit for each key in order, with its records joined in no
// particular order. visit may keep them.
func (s *Sorter) Each(visit func(Key, []byte) error) error {
	if s.file != nil {
		return s.merge(visit)
	}
	s.sort()
	var joined []byte
	for i, e := range s.entries {
		joined = append(joined, s.data[e.from:e.to]...)
		if i+1 == len(s.entries) || s.entries[i+1].key != e.key {
			if err := visit(e.key, joined); err != nil {
				return err
			}
			joined = nil
		}
	}
	return nil
}

func (s *Sorter) merge(visit func(Key, []byte) error) error {
	if err := s.flush(); err != nil {
		return err
	}
	s.data, s.entries = nil, nil
	var runs runHeap
	start := int64(0)
	for _, end := range s.ends {
		r := &run{Reader: bufio.NewReaderSize(io.NewSectionReader(s.file, start, end-start), 32<<10)}
		if more, err := r.advance(); err != nil {
			return err
		} else if more {
			heap.Push(&runs, r)
		}
		start = end
	}
	var joined []byte
	for len(runs) > 0 {
		r := runs[0]
		key, from := r.key, len(joined)
		joined = append(joined, make([]byte, r.length)...)
		if _, err := io.ReadFull(r, joined[from:]); err != nil {
			return err
		}
		if more, err := r.advance(); err != nil {
			return err
		} else if more {
			heap.Fix(&runs, 0)
		} else {
			heap.Pop(&runs)
		}
		if len(runs) == 0 || runs[0].key != key {
			if err := visit(key, joined); err != nil {
				return err
			}
			joined = nil
		}
	}
	return nil
}

// Close removes the temporary file.
func (s *Sorter) Close() {
	if s.file != nil {
		s.file.Close()
		os.Remove(s.file.Name())
	}
}

// A run reads sorted records, and stands before the body of the next.
type run struct {
	*bufio.Reader
	key    Key
	length uint32
}

func (r *run) advance() (more bool, err error) {
	var head [len(Key{}) + 4]byte
	if _, err := io.ReadFull(r, head[:]); errors.Is(err, io.EOF) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	r.key = Key(head[:])
	r.length = binary.BigEndian.Uint32(head[len(Key{}):])
	return true, nil
}

type runHeap []*run

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return bytes.Compare(h[i].key[:], h[j].key[:]) < 0 }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)        { *h = append(*h, r.(*run)) }
func (h *runHeap) Pop() any          { *h = (*h)[:len(*h)-1]; return nil }
