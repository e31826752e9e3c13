package db

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"runtime"
	"sync"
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
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if d.path != "" {
		digest := sha256.Sum256([]byte(name))
		unlock, err = tryLockFile(fmt.Sprintf("%s-%x.lock", d.path, digest[:16]))
	} else {
		unlock, err = d.locks.try(ctx, name)
	}
	if unlock == nil {
		return nil, err
	}
	return sync.OnceFunc(unlock), nil
}

// tryLockFile locks a file that lasts only as long as the lock.
func tryLockFile(path string) (unlock func(), err error) {
	lock := flock.New(path, flock.SetPermissions(0o600))
	if held, err := lock.TryLock(); !held {
		return nil, err
	}
	locked, err := lock.Stat()
	if err != nil {
		lock.Close()
		return nil, err
	}
	// The last holder may have removed the file after we opened it.
	if current, _ := os.Stat(path); !os.SameFile(locked, current) {
		lock.Close()
		return tryLockFile(path)
	}
	return func() {
		// Windows removes no file that is open, which also keeps it from removing the next holder's.
		if runtime.GOOS == "windows" {
			lock.Close()
		}
		os.Remove(path)
		lock.Close()
	}, nil
}

// Serialize makes the transactions that give the same name take turns from here to their end.
func (s Session) Serialize(name string) error {
	if s.dialect == sqlite {
		return nil // It has one writer at a time.
	}
	return s.Exec(`SELECT pg_advisory_xact_lock(hashtextextended(current_schema() || ?, 0))`, " "+name)
}
