package audit

import (
	"hash/maphash"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// An indexCheck compares the index with what the receipts give. The index is not
// in the order of the log, so each side adds its rows' hashes to a sum for their
// position, under a seed that whoever edits the database cannot know. In a large
// log, neighbours share a sum.
type indexCheck struct {
	seed        maphash.Seed
	size, width int64
	sums        []uint64
	skipped     ledger.PositionSet
}

const maxSums = 1 << 21

func newIndexCheck(size int64) *indexCheck {
	width := size/maxSums + 1
	return &indexCheck{seed: maphash.MakeSeed(), size: size, width: width, sums: make([]uint64, size/width+1)}
}

// sum is safe for concurrent use.
func (c *indexCheck) sum(rows ...ledger.IndexRow) (sum uint64) {
	for _, row := range rows {
		sum += maphash.Comparable(c.seed, row)
	}
	return sum
}

func (c *indexCheck) expect(seq int64, sum uint64) { c.sums[seq/c.width] += sum }

// skip is for a position whose rows cannot be known.
func (c *indexCheck) skip(seq int64) { c.skipped.Add(seq / c.width) }

func (a *auditor) readIndex() error {
	var after *ledger.IndexRow
	for {
		page, err := a.ledger.IndexRows(a.ctx, after)
		if len(page) == 0 || err != nil {
			return err
		}
		for _, row := range page {
			if row.Seq >= 0 && row.Seq < a.index.size {
				a.index.expect(row.Seq, -a.index.sum(row))
			}
		}
		after = &page[len(page)-1]
		if err := a.rest(); err != nil {
			return err
		}
	}
}

func (c *indexCheck) report(problems *Findings) {
	for i, sum := range c.sums {
		first := int64(i) * c.width
		if sum != 0 && !c.skipped.Has(int64(i)) {
			problems.add("bad-index", "the index rows for %s have been edited, so searches give wrong answers", stretch(first, min(c.width, c.size-first)))
		}
	}
}
