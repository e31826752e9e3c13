package db

import (
	"context"
	"errors"
)

// Bytes returns the disk that the ledger's tables and indexes take, with their free space
// and without the journal.
func (d *DB) Bytes(ctx context.Context) (size int64, err error) {
	query := `SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`
	if d.path == "" {
		query = `SELECT coalesce(sum(pg_total_relation_size(oid)), 0)::bigint FROM pg_class
			WHERE relkind = 'r' AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())`
	}
	_, err = d.Read(ctx).Row(query, nil, &size)
	return size, err
}

// Shrink gives the space that receipts no longer need back to the file system, all or
// nothing. It holds up the writers of SQLite, and all who use the receipts in PostgreSQL.
func (d *DB) Shrink(ctx context.Context) error {
	if d.path == "" {
		return Session{ctx, d.writer, d.dialect}.Exec(`VACUUM (FULL, ANALYZE) receipts, terms`)
	}
	// The file shrinks at the first checkpoint after that reader has finished.
	if err := d.Scrub(ctx, true); !errors.Is(err, ErrStillInJournal) {
		return err
	}
	return nil
}
