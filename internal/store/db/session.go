package db

import (
	"context"
	"database/sql"
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// A Session runs statements on a pool or in a transaction.
type Session struct {
	ctx  context.Context
	conn interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	}
	dialect *dialect
}

// Exec runs a statement.
func (s Session) Exec(statement string, args ...any) error {
	_, err := s.Count(statement, args...)
	return err
}

// Count is Exec that says how many rows changed.
func (s Session) Count(statement string, args ...any) (int64, error) {
	result, err := s.conn.ExecContext(s.ctx, s.dialect.bind(statement), args...)
	if err != nil {
		return 0, fmt.Errorf("cannot write to the ledger: %w", err)
	}
	return result.RowsAffected()
}

// Each scans every row into dest and then calls visit.
func (s Session) Each(query string, args []any, visit func() error, dest ...any) error {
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

// Row scans the one row of a query into dest, if there is one.
func (s Session) Row(query string, args []any, dest ...any) (found bool, err error) {
	err = s.Each(query, args, func() error { found = true; return nil }, dest...)
	return found, err
}

// MaxBatch is the most rows or keys in one statement. Smaller batches are
// powers of two, so that the statement caches see few shapes.
const MaxBatch = 128

// In runs a statement for each batch of keys, which take the place of "(*)".
// That must be its last placeholder.
func In(statement string, keys []any, run func(statement string, keys []any) error) error {
	for batch := range slices.Chunk(keys, MaxBatch) {
		for len(batch)&(len(batch)-1) != 0 {
			batch = append(batch, batch[0])
		}
		if err := run(strings.Replace(statement, "(*)", Placeholders(len(batch)), 1), batch); err != nil {
			return err
		}
	}
	return nil
}

// maxArray is the most keys that PostgreSQL is given in one array.
const maxArray = 1024

// in is [In] that gives PostgreSQL a long list as an array, which it need not parse.
func (s Session) in(statement string, keys []any, run func(statement string, keys []any) error) error {
	before, after, found := strings.Cut(statement, " IN (*)")
	if s.dialect != postgres || len(keys) <= MaxBatch || !found || strings.HasSuffix(before, " NOT") {
		return In(statement, keys, run)
	}
	for batch := range slices.Chunk(keys, maxArray) {
		if err := run(before+" = ANY (?)"+after, []any{batch}); err != nil {
			return err
		}
	}
	return nil
}

// EachIn is [Session.Each] for a query with keys, as [In] takes them.
func (s Session) EachIn(query string, keys []any, visit func() error, dest ...any) error {
	return s.in(query, keys, func(query string, keys []any) error { return s.Each(query, keys, visit, dest...) })
}

// ExecIn is [Session.Exec] for a statement with keys, as [In] takes them.
func (s Session) ExecIn(statement string, keys []any) error {
	return s.in(statement, keys, func(statement string, keys []any) error { return s.Exec(statement, keys...) })
}

// Insert adds rows, given one value after another. The statement has "(*)" in
// place of its values, after its list of columns. If it ends there, PostgreSQL takes
// many rows by COPY.
func (s Session) Insert(statement string, values []any) error {
	head, _, _ := strings.Cut(statement, "(*)")
	width := strings.Count(head, ",") + 1
	if s.dialect == postgres && len(values) >= minCopy*width {
		if rows := asBulkInsert(statement, values); rows != nil {
			return s.Exec(statement, rows)
		}
	}
	for len(values) > 0 {
		rows := 1 << (bits.Len(uint(min(len(values)/width, MaxBatch))) - 1)
		list := strings.Repeat(","+Placeholders(width), rows)[1:]
		if err := s.Exec(strings.Replace(statement, "(*)", list, 1), values[:rows*width]...); err != nil {
			return err
		}
		values = values[rows*width:]
	}
	return nil
}
