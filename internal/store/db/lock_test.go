package db_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
)

func TestManyLocksLeaveThePoolFree(t *testing.T) { dbtest.Each(t, manyLocks) }

func manyLocks(t *testing.T, database string) {
	dir := t.TempDir()
	holder, other := dbtest.Ledger(t, dir, database), dbtest.Ledger(t, dir, database)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	name := func(i int) string { return fmt.Sprint("apply-plan:a/", strings.Repeat("f", 300), i) }
	var unlocks []func()
	for i := range 100 {
		unlock, err := holder.Lock(ctx, name(i))
		require.NoError(t, err)
		unlocks = append(unlocks, unlock)
	}
	require.NoError(t, holder.Ping(ctx))
	require.NoError(t, holder.Write(ctx, func(tx db.Session) error { return tx.Exec(`INSERT INTO cursors VALUES ('c', ?)`, 1) }))

	for i, unlock := range unlocks {
		for _, l := range []*db.DB{holder.DB, other.DB} {
			second, err := l.TryLock(ctx, name(i))
			require.NoError(t, err)
			require.Nil(t, second, "lock %d has two holders", i)
		}
		unlock()
		next, err := other.TryLock(ctx, name(i))
		require.NoError(t, err)
		require.NotNil(t, next, "lock %d was not given up", i)
		next()
	}
	left, _ := filepath.Glob(filepath.Join(dir, "*.lock"))
	require.Empty(t, left)
}

func TestALockHasOneHolderAtATime(t *testing.T) { dbtest.Each(t, oneHolder) }

func oneHolder(t *testing.T, database string) {
	dir := t.TempDir()
	var inside, overlaps, turns atomic.Int32
	var holders sync.WaitGroup
	for range 4 {
		l := dbtest.Ledger(t, dir, database)
		holders.Go(func() {
			for range 300 {
				unlock, err := l.TryLock(t.Context(), "work")
				if err != nil {
					t.Error(err)
				}
				if unlock == nil {
					continue
				}
				overlaps.Add(inside.Add(1) - 1)
				turns.Add(1)
				time.Sleep(10 * time.Microsecond)
				inside.Add(-1)
				unlock()
			}
		})
	}
	holders.Wait()
	require.Zero(t, overlaps.Load())
	require.Positive(t, turns.Load())
}
