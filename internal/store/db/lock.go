package db

import (
	"context"
	"errors"
	"hash/fnv"
	"time"

	"github.com/gofrs/flock"

	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
)

// Lock waits until no other holder of the ledger has the named lock. A process
// that dies gives its locks up at once.
func (d *DB) Lock(ctx context.Context, name string) (unlock func(), err error) {
	for {
		if unlock, err = d.TryLock(ctx, name); unlock != nil || err != nil {
			return unlock, err
		}
		if !retry.After(ctx, 50*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}

// TryLock is Lock that returns nil if the lock is taken. A lost connection also
// loses the lock, so it is for saving work and not for being correct.
func (d *DB) TryLock(ctx context.Context, name string) (unlock func(), err error) {
	if d.path != "" {
		lock := flock.New(d.path+"-"+name+".lock", flock.SetPermissions(0o600))
		if held, err := lock.TryLock(); !held {
			return nil, err
		}
		return func() { lock.Close() }, nil
	}
	// A lock of the transaction, unlike one of the session, survives a pooler.
	tx, err := d.Begin(ctx)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	key, held := fnv.New32a(), false
	key.Write([]byte("counterfoil " + name))
	_, err = tx.Row(`SELECT pg_try_advisory_xact_lock(hashtext(current_schema()), ?)`, []any{int32(key.Sum32())}, &held)
	if !held {
		tx.Rollback()
		return nil, err
	}
	return tx.Rollback, nil
}
