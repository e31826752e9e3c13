package ledger

import (
	"context"
	"errors"
	"iter"
	"maps"
	"math/bits"

	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
)

// A PositionSet holds positions of the log at one bit each.
type PositionSet struct {
	words []uint64
	count int64
}

// Add adds a position that is not negative, and reports whether it is new.
func (s *PositionSet) Add(seq int64) bool {
	if s.Has(seq) {
		return false
	}
	if short := int(seq/64) + 1 - len(s.words); short > 0 {
		s.words = append(s.words, make([]uint64, short)...)
	}
	s.words[seq/64] |= 1 << (seq % 64)
	s.count++
	return true
}

// Has reports whether the set holds a position.
func (s *PositionSet) Has(seq int64) bool {
	return seq/64 < int64(len(s.words)) && s.words[seq/64]&(1<<(seq%64)) != 0
}

// Len returns the number of positions.
func (s *PositionSet) Len() int64 { return s.count }

// All yields the positions in ascending order.
func (s *PositionSet) All() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for i, word := range s.words {
			for ; word != 0; word &= word - 1 {
				if !yield(int64(i)*64 + int64(bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// PositionsOf returns the position of each of the whole ids that is below a size.
func (l *Ledger) PositionsOf(ctx context.Context, size int64, ids ...string) (map[string]int64, error) {
	var id []byte
	var seq int64
	found, err := lookUp(l.Read(ctx), `r.id, r.seq`, ids, func(query string, keys []any, found map[string]int64) error {
		return l.Read(ctx).Each(query, keys, func() error { found[hashid.OfReceipt(id)] = seq; return nil }, &id, &seq)
	})
	maps.DeleteFunc(found, func(_ string, seq int64) bool { return seq < 0 || seq >= size })
	return found, err
}

// RecordsAt yields those of the positions that have a row, in order.
func (l *Ledger) RecordsAt(ctx context.Context, positions *PositionSet) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		var wanted []any
		flush := func() bool {
			for len(wanted) > 0 {
				var page []*Record
				err := db.In(`SELECT `+recordColumns+` FROM receipts r WHERE r.seq IN (*) ORDER BY r.seq`, wanted, func(query string, keys []any) (err error) {
					page, err = readRecords(l.Read(ctx), query, keys, pageBytes)
					return err
				})
				if errors.Is(err, errPageFull) {
					for len(wanted) > 0 && wanted[0].(int64) <= page[len(page)-1].Seq {
						wanted = wanted[1:]
					}
				} else {
					wanted = nil
					if err != nil {
						yield(nil, err)
						return false
					}
				}
				for _, record := range page {
					if !yield(record, nil) {
						return false
					}
				}
			}
			return true
		}
		for seq := range positions.All() {
			wanted = append(wanted, seq)
			if len(wanted) == db.MaxBatch && !flush() {
				return
			}
		}
		flush()
	}
}
