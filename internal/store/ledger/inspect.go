package ledger

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/packed"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// This file shows an audit what is stored, and assumes none of it to be right.

// NodeLevel is the lowest level of the tree whose hashes are stored.
const NodeLevel = storedLevel

// A StoredHead is the head of the log as the database has it.
type StoredHead struct {
	Size int64
	// Peaks are the hashes of the largest whole subtrees, from left to right.
	Peaks      [][]byte
	Checkpoint []byte
	// Rows is the position after the last row.
	Rows int64
}

// StoredHead returns the head, or nil if its row is gone.
func (l *Ledger) StoredHead(ctx context.Context) (*StoredHead, error) {
	var h head
	var rows int64
	found, err := l.Read(ctx).Row(`SELECT size, frontier, checkpoint, tag, (SELECT coalesce(max(seq), -1) + 1 FROM receipts) FROM log_head`,
		nil, &h.size, &h.frontier, &h.checkpoint, &h.tag, &rows)
	if !found || err != nil {
		return nil, err
	}
	signed, err := l.checkpointFor(h)
	if err != nil {
		return nil, err
	}
	return &StoredHead{h.size, slices.Collect(slices.Chunk(h.frontier, 32)), signed, rows}, nil
}

// A StoredRow is a receipt's row, with the columns that are derived from it.
type StoredRow struct {
	Seq int64
	ID  string
	// Body is the receipt's JSON. It is nil if Damage says why it cannot be unpacked.
	Body   []byte
	Damage error

	trace, span []byte
	kind        string
	// started is not an integer if someone has put text there, as SQLite allows.
	started any
}

// StoredRows returns the next page of rows from a position on. It is empty only
// if there is none before the other position.
func (l *Ledger) StoredRows(ctx context.Context, from, before int64) (page []*StoredRow, err error) {
	var next StoredRow
	var id []byte
	left := pageBytes
	err = l.Read(ctx).Each(`SELECT seq, id, trace_id, span_id, kind, started, body FROM receipts WHERE seq >= ? AND seq < ? ORDER BY seq LIMIT ?`,
		[]any{from, before, pageRows}, func() error {
			row := next
			row.ID, page = hashid.OfReceipt(id), append(page, &row)
			row.Body, row.Damage = packed.Unpack(next.Body)
			left -= len(row.Body)
			if left < 0 {
				return errPageFull
			}
			return nil
		}, &next.Seq, &id, &next.trace, &next.span, &next.kind, &next.started, &next.Body)
	if errors.Is(err, errPageFull) {
		err = nil
	}
	return page, err
}

// WrongColumns names the columns that do not follow from the row's receipt.
func (row *StoredRow) WrongColumns(r *receipt.Receipt) (wrong []string) {
	check := func(column string, right bool) {
		if !right {
			wrong = append(wrong, column)
		}
	}
	h := r.Header()
	check("id", row.ID == r.ID())
	check("trace_id", bytes.Equal(row.trace, db.Unhex(h.TraceID)))
	check("span_id", bytes.Equal(row.span, db.Unhex(h.SpanID)))
	check("kind", row.kind == h.Kind)
	check("started", row.started == h.Started.UnixMicro())
	check("body", bytes.Equal(row.Body, r.Bytes()))
	return wrong
}

// An IndexRow says that the receipt at a position can be found by a term.
type IndexRow struct {
	Kind int
	Term string
	Seq  int64
}

// IndexRowsOf returns the rows that the index must have for a receipt.
func IndexRowsOf(r *receipt.Receipt, seq int64) (rows []IndexRow) {
	for _, t := range indexedTerms(r) {
		rows = append(rows, IndexRow{int(t.kind), t.text, seq})
	}
	return rows
}

// IndexRows returns the page of the index that follows a row, or the first for nil.
func (l *Ledger) IndexRows(ctx context.Context, after *IndexRow) (page []IndexRow, err error) {
	if after == nil {
		after = &IndexRow{Kind: math.MinInt16, Seq: math.MinInt64}
	}
	var row IndexRow
	err = l.Read(ctx).Each(`SELECT kind, term, seq FROM terms WHERE (kind, term, seq) > (?, ?, ?) ORDER BY kind, term, seq LIMIT 4096`,
		[]any{after.Kind, after.Term, after.Seq}, func() error { page = append(page, row); return nil }, &row.Kind, &row.Term, &row.Seq)
	return page, err
}

// StoredNodes returns the stored hashes of a level, for n indexes from one on.
func (l *Ledger) StoredNodes(ctx context.Context, level int, from, n int64) (map[int64][]byte, error) {
	nodes := map[int64][]byte{}
	var index int64
	var hash []byte
	return nodes, l.Read(ctx).Each(`SELECT idx, hash FROM log_nodes WHERE level = ? AND idx >= ? AND idx < ?`, []any{level, from, from + n},
		func() error { nodes[index] = hash; return nil }, &index, &hash)
}
