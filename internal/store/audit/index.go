package audit

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// An indexCheck compares the index with what the receipts give. The index is not
// in the order of the log, so each side adds its rows' hashes to a sum for their
// position, under a seed that whoever edits the database cannot know. In a large
// log, neighbours share a sum.
//
// A round of the routine audit keeps it in the ledger, as JSON.
type indexCheck struct {
	Seed                [16]byte
	From, Before, Width int64
	// Sums has eight bytes for each.
	Sums    []byte
	Skipped map[int64]bool
	// Expected counts the rows that receipts have given, and Scanned those that were read.
	Expected, Scanned int64
	// After is where the scan goes on.
	After *indexPlace
}

// An indexPlace has its term as bytes, since an edited one may be no text.
type indexPlace struct {
	Kind int
	Term []byte
	Seq  int64
}

// The most sums in memory, and in a check that is stored.
const maxSums, maxStoredSums = 1 << 21, 1 << 18

func newIndexCheck(from, before, most int64) *indexCheck {
	width := (before-from)/most + 1
	c := &indexCheck{From: from, Before: before, Width: width, Sums: make([]byte, 8*((before-from)/width+1)), Skipped: map[int64]bool{}}
	_, _ = rand.Read(c.Seed[:]) // never fails
	return c
}

func (c *indexCheck) covers(seq int64) bool { return seq >= c.From && seq < c.Before }

// sum is safe for concurrent use.
func (c *indexCheck) sum(rows ...ledger.IndexRow) (sum uint64) {
	var buffer [192]byte
	for _, row := range rows {
		text := binary.AppendVarint(append(buffer[:0], c.Seed[:]...), int64(row.Kind))
		text = append(binary.AppendVarint(text, row.Seq), row.Term...)
		hash := sha256.Sum256(text)
		sum += binary.LittleEndian.Uint64(hash[:])
	}
	return sum
}

func (c *indexCheck) add(seq int64, sum uint64) {
	total := c.Sums[8*((seq-c.From)/c.Width):]
	binary.LittleEndian.PutUint64(total, binary.LittleEndian.Uint64(total)+sum)
}

// expect takes the sum of the n rows that a receipt gives.
func (c *indexCheck) expect(seq int64, sum uint64, n int) {
	c.add(seq, sum)
	c.Expected += int64(n)
}

// found takes a row that is stored.
func (c *indexCheck) found(row ledger.IndexRow) {
	if c.covers(row.Seq) {
		c.add(row.Seq, -c.sum(row))
		c.Scanned++
	}
}

// skip is for positions whose rows cannot be known.
func (c *indexCheck) skip(seqs ...int64) {
	for _, seq := range seqs {
		if c.covers(seq) {
			c.Skipped[(seq-c.From)/c.Width] = true
		}
	}
}

func (c *indexCheck) report(problems *Findings) {
	for i := range int64(len(c.Sums) / 8) {
		first := c.From + i*c.Width
		if binary.LittleEndian.Uint64(c.Sums[8*i:]) != 0 && !c.Skipped[i] {
			problems.add("bad-index", "the index rows for %s have been edited, so searches give wrong answers", positions(first, min(c.Width, c.Before-first)))
		}
	}
}

// scanIndex reads on to the end of the index, or else until it has as many rows as the receipts have given.
func (a *auditor) scanIndex(c *indexCheck, toEnd bool) error {
	var strays int64
	for toEnd || c.Scanned < c.Expected {
		page, err := a.ledger.IndexRows(a.ctx, c.after())
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		// The size is read second, so that an append is never taken for a stray.
		size, err := a.ledger.Size(a.ctx)
		if err != nil {
			return err
		}
		for _, row := range page {
			c.found(row)
			if row.Seq < 0 || row.Seq >= size {
				strays++
			}
		}
		last := page[len(page)-1]
		c.After = &indexPlace{last.Kind, []byte(last.Term), last.Seq}
		if err := a.rest(); err != nil {
			return err
		}
	}
	if strays > 0 {
		a.Problems.add("bad-index", "index rows point outside the log: %d", strays)
	}
	return nil
}

func (c *indexCheck) after() *ledger.IndexRow {
	if c.After == nil {
		return nil
	}
	return &ledger.IndexRow{Kind: c.After.Kind, Term: string(c.After.Term), Seq: c.After.Seq}
}

// A termLookup gathers the terms of receipts, to fetch their index rows together. That finds
// each row that is missing, and leaves rows under other terms to the scan.
type termLookup struct {
	from  int64
	terms map[int]map[string]bool
	rows  int
}

func newTermLookup(from int64) *termLookup {
	return &termLookup{from: from, terms: map[int]map[string]bool{}}
}

func (t *termLookup) add(rows []ledger.IndexRow) {
	for _, row := range rows {
		if t.terms[row.Kind] == nil {
			t.terms[row.Kind] = map[string]bool{}
		}
		t.terms[row.Kind][row.Term] = true
	}
	t.rows += len(rows)
}

func (t *termLookup) full() bool { return t.rows >= 1<<16 }

// lookUpTerms fetches the rows of the receipts that were gathered, which lie before a position.
func (s *stretch) lookUpTerms(before int64) error {
	for kind, terms := range s.lookup.terms {
		if err := s.ledger.IndexRowsUnder(s.ctx, kind, slices.Sorted(maps.Keys(terms)), s.lookup.from, before, s.index.found); err != nil {
			return err
		}
	}
	s.lookup = newTermLookup(before)
	return nil
}
