// Package ledger stores receipts in an append-only log, with an index, the facts
// that wait to be sealed, tokens and jobs. It runs on SQLite or PostgreSQL, and
// any number of processes can share it.
//
// The ledger knows none of its readers: they follow the log by cursor.
package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
)

// A Ledger is safe for concurrent use.
type Ledger struct {
	// SQLite has one writer at a time, so it gets a pool of one beside the readers.
	reader, writer *sql.DB
	dialect        *dialect
	// path is the SQLite file, if that is the store.
	path string

	mu sync.Mutex
	// trusted is the last head that this process signed and committed.
	trusted head
}

// Close releases the connections.
func (l *Ledger) Close() error { return errors.Join(l.reader.Close(), l.writer.Close()) }

// Ping checks that the ledger can be read.
func (l *Ledger) Ping(ctx context.Context) error {
	_, err := l.Size(ctx)
	return err
}

// ErrOtherCommitmentKey means that a ledger was written under another key.
var ErrOtherCommitmentKey = errors.New("this ledger was written with another commitment key; " +
	"every process that shares a ledger needs the same keys/commitment.key")

// BindCommitmentKey ties the ledger to the first commitment key that is used
// with it. Facts made under two keys would contradict each other.
func (l *Ledger) BindCommitmentKey(ctx context.Context, check string) error {
	const name = "commitment key"
	bound, err := l.setting(ctx, name)
	if err == nil && bound == "" {
		err = l.write(ctx, func(tx session) error {
			return tx.exec(`INSERT INTO settings (name, value) VALUES (?, ?) ON CONFLICT DO NOTHING`, name, check)
		})
		if err == nil {
			bound, err = l.setting(ctx, name)
		}
	}
	if err == nil && bound != check {
		return ErrOtherCommitmentKey
	}
	return err
}

func (l *Ledger) setting(ctx context.Context, name string) (value string, err error) {
	_, err = l.read(ctx).row(`SELECT value FROM settings WHERE name = ?`, []any{name}, &value)
	return value, err
}

func (l *Ledger) read(ctx context.Context) session { return session{ctx, l.reader, l.dialect} }

// write runs do in a transaction, which is durable when write returns nil.
func (l *Ledger) write(ctx context.Context, do func(session) error) error {
	tx, err := l.begin(ctx)
	if err != nil {
		return err
	}
	defer tx.rollback()
	if err := do(tx.session); err != nil {
		return err
	}
	return tx.commit()
}

type transaction struct {
	session
	tx *sql.Tx
}

func (l *Ledger) begin(ctx context.Context) (*transaction, error) {
	tx, err := l.writer.BeginTx(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot write to the ledger: %w", err)
	}
	if l.path != "" {
		// The driver starts a goroutine for each statement that can be canceled.
		ctx = context.WithoutCancel(ctx)
	}
	return &transaction{session{ctx, tx, l.dialect}, tx}, nil
}

func (t *transaction) commit() error {
	if err := t.tx.Commit(); err != nil {
		return fmt.Errorf("cannot write to the ledger: %w", err)
	}
	return nil
}

// rollback does nothing after a commit.
func (t *transaction) rollback() { _ = t.tx.Rollback() }
