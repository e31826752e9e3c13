// Package db is the database under a ledger: SQLite or PostgreSQL, with its
// migrations and locks. Any number of processes can share it. Each feature writes
// the SQL for its own tables, in the subset that both databases take.
package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// A DB is safe for concurrent use.
type DB struct {
	// LogLockHeld is for how many nanoseconds this process's commits have held the lock on the log.
	LogLockHeld atomic.Int64

	// SQLite has one writer at a time, so it gets a pool of one beside the readers.
	reader, writer *sql.DB
	dialect        *dialect
	// path is the SQLite file, if that is the store.
	path string
	// locks is nil for SQLite.
	locks *advisoryLocks
	// partitions is nil until they have been read. tending is held while they are.
	partitions   atomic.Pointer[partitions]
	tending      sync.Mutex
	sqliteMemory atomic.Int64
}

// ForUpdate returns what follows a SELECT that locks its rows.
func (d *DB) ForUpdate() string { return d.dialect.lockRow }

// SkipLocked is [DB.ForUpdate] that passes over rows which others have locked. It is
// empty for SQLite, which has no row locks.
func (d *DB) SkipLocked() string { return d.dialect.skipLocked }

// Close releases the connections.
func (d *DB) Close() error {
	if d.locks != nil {
		d.locks.close()
	}
	return errors.Join(d.reader.Close(), d.writer.Close())
}

// Read returns a session outside any transaction.
func (d *DB) Read(ctx context.Context) Session { return Session{ctx, d.reader, d.dialect} }

// Write runs do in a transaction, which is durable when Write returns nil.
func (d *DB) Write(ctx context.Context, do func(Session) error) error {
	tx, err := d.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := do(tx.Session); err != nil {
		return err
	}
	return tx.Commit()
}

// A Tx is a transaction, for work that [DB.Write] cannot enclose.
type Tx struct {
	Session
	tx *sql.Tx
}

// Begin starts a transaction.
func (d *DB) Begin(ctx context.Context) (*Tx, error) {
	tx, err := d.writer.BeginTx(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot write to the ledger: %w", err)
	}
	if d.path != "" {
		// The driver starts a goroutine for each statement that can be canceled.
		return &Tx{Session{context.WithoutCancel(ctx), tx, d.dialect}, tx}, nil
	}
	t := &Tx{Session{ctx, tx, d.dialect}, tx}
	if err := t.Exec(durableCommit + "; " + quickKeepalive); err != nil {
		t.Rollback()
		return nil, err
	}
	return t, nil
}

// These override defaults of a PostgreSQL server. They are set in each transaction,
// because a pooler can give the next one another connection.
const (
	// An acknowledgement promises that the commit is on disk.
	durableCommit = `SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`
	// A replica that drops off the network must not keep its locks for the two hours that TCP would wait.
	quickKeepalive = `SET LOCAL tcp_keepalives_idle = 10; SET LOCAL tcp_keepalives_interval = 5;
		SET LOCAL tcp_keepalives_count = 4; SET LOCAL tcp_user_timeout = 30000`
)

// PreferIndexes is for a transaction that reaches all its rows by key. PostgreSQL would
// read a table whole whenever it has grown faster than its statistics.
func (t *Tx) PreferIndexes() error {
	if t.dialect != postgres {
		return nil
	}
	// Reading the log's one head row now seems costly, and must not be compiled for that.
	return t.Exec(`SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0`)
}

// Commit makes the transaction durable.
func (t *Tx) Commit() error {
	if err := t.tx.Commit(); err != nil {
		return fmt.Errorf("cannot write to the ledger: %w", err)
	}
	return nil
}

// Rollback does nothing after a commit.
func (t *Tx) Rollback() { _ = t.tx.Rollback() }
