package ledger

import (
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
)

// locate returns the sorted positions that [db.Session.ReceiptKeys] has for some values of a column.
func locate(s db.Session, column string, keys []any) ([]any, error) {
	var seqs []int64
	var seq int64
	err := s.EachIn(`SELECT seq FROM `+s.ReceiptKeys()+` WHERE `+column+` IN (*)`, keys, func() error { seqs = append(seqs, seq); return nil }, &seq)
	slices.Sort(seqs)
	return PositionKeys(slices.Compact(seqs)), err
}

// lookUp reads some columns of the receipts r that have whole ids. It calls read with
// queries for them, and read must add each row to found under its id.
//
// Where the table is partitioned it goes by position, which visits one partition. Only
// an id that is not found in that way is sought in all of them.
func lookUp[T any](s db.Session, columns string, ids []string, read func(query string, keys []any, found map[string]T) error) (map[string]T, error) {
	found := make(map[string]T, len(ids))
	readBy := func(column string, keys []any, into map[string]T) error {
		return db.In(`SELECT `+columns+` FROM receipts r WHERE r.`+column+` IN (*)`, keys, func(query string, keys []any) error { return read(query, keys, into) })
	}
	missing := db.Keys(ids, func(id string) any { return rawID(id) })
	if s.Partitioned() {
		seqs, err := locate(s, "id", missing)
		if err != nil {
			return nil, err
		}
		located := make(map[string]T, len(seqs))
		if err := readBy("seq", seqs, located); err != nil {
			return nil, err
		}
		missing = slices.DeleteFunc(missing, func(key any) bool {
			id := hashid.OfReceipt(key.([]byte))
			row, ok := located[id]
			if ok {
				found[id] = row
			}
			return ok
		})
	}
	return found, readBy("id", missing, found)
}
