package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// A session runs statements on a pool or in a transaction.
type session struct {
	ctx  context.Context
	conn interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	}
	dialect *dialect
}

func (s session) exec(statement string, args ...any) error {
	_, err := s.count(statement, args...)
	return err
}

// count is exec that says how many rows changed.
func (s session) count(statement string, args ...any) (int64, error) {
	result, err := s.conn.ExecContext(s.ctx, s.dialect.bind(statement), args...)
	if err != nil {
		return 0, fmt.Errorf("cannot write to the ledger: %w", err)
	}
	return result.RowsAffected()
}

// each scans every row into dest and then calls visit.
func (s session) each(query string, args []any, visit func() error, dest ...any) error {
	rows, err := s.conn.QueryContext(s.ctx, s.dialect.bind(query), args...)
	if err != nil {
		return fmt.Errorf("cannot read the ledger: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return fmt.Errorf("cannot read the ledger: %w", err)
		}
		if err := visit(); err != nil {
			return err
		}
	}
	if err := rows.Err(); err != nil {
		return fmt.Errorf("cannot read the ledger: %w", err)
	}
	return nil
}

func (s session) row(query string, args []any, dest ...any) (found bool, err error) {
	err = s.each(query, args, func() error { found = true; return nil }, dest...)
	return found, err
}

// maxBatch is the most rows or keys in one statement. Smaller batches are
// powers of two, so that the statement caches see few shapes.
const maxBatch = 128

// in runs a statement for each batch of keys, which take the place of "(*)".
// That must be its last placeholder.
func in(statement string, keys []any, run func(statement string, keys []any) error) error {
	for batch := range slices.Chunk(keys, maxBatch) {
		for len(batch)&(len(batch)-1) != 0 {
			batch = append(batch, batch[0])
		}
		if err := run(strings.Replace(statement, "(*)", placeholders(len(batch)), 1), batch); err != nil {
			return err
		}
	}
	return nil
}

func (s session) eachIn(query string, keys []any, visit func() error, dest ...any) error {
	return in(query, keys, func(query string, keys []any) error { return s.each(query, keys, visit, dest...) })
}

func (s session) execIn(statement string, keys []any) error {
	return in(statement, keys, func(statement string, keys []any) error { return s.exec(statement, keys...) })
}

// insert adds rows, given one value after another. The statement has "(*)" in
// place of its values, after its list of columns.
func (s session) insert(statement string, values []any) error {
	head, _, _ := strings.Cut(statement, "(*)")
	width := strings.Count(head, ",") + 1
	for len(values) > 0 {
		rows := 1 << (bits.Len(uint(min(len(values)/width, maxBatch))) - 1)
		list := strings.Repeat(","+placeholders(width), rows)[1:]
		if err := s.exec(strings.Replace(statement, "(*)", list, 1), values[:rows*width]...); err != nil {
			return err
		}
		values = values[rows*width:]
	}
	return nil
}

func placeholders(n int) string { return "(?" + strings.Repeat(",?", n-1) + ")" }

func keysOf[T any](items []T, key func(T) any) []any {
	keys := make([]any, len(items))
	for i, item := range items {
		keys[i] = key(item)
	}
	return keys
}

// flag stores a boolean alike in both databases.
func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}
