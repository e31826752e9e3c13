package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
)

// This file shows an audit parts of what is stored, at a cost that does not grow with the rest.

// IndexRowsUnder visits the rows of the index that have one of some terms, which must
// differ, and a position from one up to another.
func (l *Ledger) IndexRowsUnder(ctx context.Context, kind int, terms []string, from, before int64, visit func(IndexRow)) error {
	row := IndexRow{Kind: kind}
	keys := db.Keys(terms, func(term string) any { return term })
	return db.In(`SELECT term, seq FROM terms WHERE kind = ? AND seq >= ? AND seq < ? AND term IN (*)`, keys, func(query string, keys []any) error {
		return l.Read(ctx).Each(query, slices.Concat([]any{kind, from, before}, keys), func() error { visit(row); return nil }, &row.Term, &row.Seq)
	})
}

// PositionsOfKind returns the next page of positions that the index has for a kind other than runs.
func (l *Ledger) PositionsOfKind(ctx context.Context, kind string, from, before int64) (page []int64, err error) {
	var seq int64
	err = l.Read(ctx).Each(`SELECT seq FROM terms WHERE kind = ? AND term = ? AND seq >= ? AND seq < ? ORDER BY seq LIMIT ?`,
		[]any{int(termKindOf), kind, from, before, pageRows}, func() error { page = append(page, seq); return nil }, &seq)
	if err != nil {
		return nil, err
	}
	return page, nil
}

// EarliestStart returns the earliest time at which a receipt from one position up to another
// claims to have started, or was recorded. It is zero if there is none.
func (l *Ledger) EarliestStart(ctx context.Context, from, before int64) (time.Time, error) {
	var earliest *int64
	_, err := l.Read(ctx).Row(`SELECT min(CASE WHEN started < recorded THEN started ELSE recorded END) FROM receipts WHERE seq >= ? AND seq < ?`,
		[]any{from, before}, &earliest)
	if earliest == nil {
		return time.Time{}, err
	}
	return time.UnixMicro(*earliest), err
}

// A StrayCount is of what is stored for positions that the log does not have.
type StrayCount struct {
	Rows, FirstRow, Nodes int64
}

// CountStrays reads the log's size in each statement, so that an append is never taken for a stray.
func (l *Ledger) CountStrays(ctx context.Context) (s StrayCount, err error) {
	const size, topLevel = `(SELECT max(size) FROM log_head)`, 62
	const rows = `FROM (SELECT seq FROM receipts WHERE seq < 0 UNION ALL SELECT seq FROM receipts WHERE seq >= ` + size + `) AS outside`
	const nodes = `SELECT count(*) FROM log_nodes WHERE `
	_, err = l.Read(ctx).Row(`SELECT (SELECT count(*) `+rows+`), (SELECT coalesce(min(seq), 0) `+rows+`), (`+nodes+`level < ?) + (`+nodes+`level > ?)`,
		[]any{storedLevel, topLevel}, &s.Rows, &s.FirstRow, &s.Nodes)
	for level := storedLevel; level <= topLevel && err == nil; level++ {
		var n int64
		_, err = l.Read(ctx).Row(`SELECT (`+nodes+`level = ? AND idx < 0) + (`+nodes+`level = ? AND idx >= `+size+` / ?)`, []any{level, level, int64(1) << level}, &n)
		s.Nodes += n
	}
	return s, err
}
