package db

import (
	"context"
	"database/sql"
	"fmt"
	"hash/fnv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// advisoryLocks holds all of a process's locks in PostgreSQL on one connection outside
// the pool, so that they take nothing from their holders, here or in a pooler.
//
// They are locks of the session, which alone can be given up one by one. While any is
// held a transaction stays open. That makes a pooler keep us on one connection to the
// server, and close that connection if we die.
type advisoryLocks struct {
	connect func(context.Context) (*pgx.Conn, error)

	mu     sync.Mutex
	conn   *pgx.Conn
	closed bool
	// held has the connection that took each key. A session gets its own lock again
	// if it asks, so this is what keeps our own goroutines apart.
	held map[int32]*pgx.Conn
	// onConn counts the locks that conn has.
	onConn int
}

// lockTimeout is for one exchange. The caller's context cannot end one, since that
// would close the connection, and so end the locks of others.
const lockTimeout = 30 * time.Second

// beginLocks opens a transaction that keeps no snapshot, and so does not hold back vacuum.
const beginLocks = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0; ` + quickKeepalive

func newAdvisoryLocks(connect func(context.Context) (*pgx.Conn, error)) *advisoryLocks {
	return &advisoryLocks{connect: connect, held: map[int32]*pgx.Conn{}}
}

func (a *advisoryLocks) try(ctx context.Context, name string) (unlock func(), err error) {
	hash := fnv.New32a()
	hash.Write([]byte("counterfoil " + name))
	key := int32(hash.Sum32())

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil, sql.ErrConnDone
	}
	if a.held[key] != nil {
		return nil, nil
	}
	reused := a.conn != nil
	taken, err := a.take(ctx, key)
	if err != nil && reused {
		// The server may have closed the connection since its last use.
		a.disconnect()
		taken, err = a.take(ctx, key)
	}
	if err != nil {
		a.disconnect()
		return nil, fmt.Errorf("cannot take a lock in the ledger: %w", err)
	}
	if !taken {
		a.unpin()
		return nil, nil
	}
	a.held[key] = a.conn
	a.onConn++
	return func() { a.release(key) }, nil
}

func (a *advisoryLocks) take(ctx context.Context, key int32) (taken bool, err error) {
	if a.conn == nil {
		if a.conn, err = a.connect(ctx); err != nil {
			return false, err
		}
	}
	if a.onConn == 0 {
		if err := a.exec(beginLocks); err != nil {
			return false, err
		}
	}
	return a.call("pg_try_advisory_lock", key)
}

func (a *advisoryLocks) release(key int32) {
	a.mu.Lock()
	defer a.mu.Unlock()
	conn := a.held[key]
	delete(a.held, key)
	if conn != a.conn {
		return // The lock ended with its connection.
	}
	if _, err := a.call("pg_advisory_unlock", key); err != nil {
		a.disconnect()
		return
	}
	a.onConn--
	a.unpin()
}

// unpin gives a pooler its connection back once that has no lock.
func (a *advisoryLocks) unpin() {
	if a.onConn > 0 {
		return
	}
	if err := a.exec(`ROLLBACK`); err != nil {
		a.disconnect()
	}
}

func (a *advisoryLocks) call(function string, key int32) (result bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	// The extended protocol would keep the statement's snapshot until the next one.
	query := fmt.Sprintf(`SELECT %s(hashtext(current_schema()), '%d')`, function, key)
	err = a.conn.QueryRow(ctx, query, pgx.QueryExecModeSimpleProtocol).Scan(&result)
	return result, err
}

func (a *advisoryLocks) exec(statements string) error {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	_, err := a.conn.Exec(ctx, statements)
	return err
}

// disconnect must not roll back first, or a pooler would keep the session with its locks.
func (a *advisoryLocks) disconnect() {
	if a.conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = a.conn.Close(ctx) // The socket is closed either way.
	a.conn, a.onConn = nil, 0
}

func (a *advisoryLocks) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	a.disconnect()
}
