//go:build integration

package db_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
)

func TestLocksBehindPgBouncer(t *testing.T) {
	manyLocks(t, dbtest.PgBouncer(t, dbtest.Postgres(t)))
	oneHolder(t, dbtest.PgBouncer(t, dbtest.Postgres(t)))
}

// setDefault changes a setting for the database's new connections.
func setDefault(t *testing.T, database, setting string) {
	require.NoError(t, dbtest.Ledger(t, "", database).Read(t.Context()).Exec(
		`DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET `+setting+`', current_database()); END $$`))
}

func TestWritesBehindPgBouncerAreDurable(t *testing.T) {
	database := dbtest.Postgres(t)
	setDefault(t, database, "synchronous_commit = off")
	l := dbtest.Ledger(t, "", dbtest.PgBouncer(t, database))
	var writers sync.WaitGroup
	for i := range 3 * dbtest.PoolSize {
		writers.Go(func() {
			for j := range 10 {
				var mode string
				assert.NoError(t, l.Write(t.Context(), func(tx db.Session) error {
					if _, err := tx.Row(`SHOW synchronous_commit`, nil, &mode); err != nil {
						return err
					}
					return tx.Exec(`INSERT INTO cursors VALUES (?, ?)`, fmt.Sprint(i, "-", j), j)
				}))
				assert.Equal(t, "on", mode)
				var seq int
				_, err := l.Read(t.Context()).Row(`SELECT seq FROM cursors WHERE name = ?`, []any{fmt.Sprint(i, "-", j)}, &seq)
				assert.NoError(t, err)
				assert.Equal(t, j, seq)
			}
		})
	}
	writers.Wait()
}

func TestLocksEndWithTheirHolderAndNoSooner(t *testing.T) {
	database := dbtest.Postgres(t)
	setDefault(t, database, "idle_in_transaction_session_timeout = 500")
	pooled := dbtest.PgBouncer(t, database)
	holder, other := dbtest.Ledger(t, "", pooled), dbtest.Ledger(t, "", database)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()

	short, end := context.WithCancel(ctx)
	lost, err := holder.Lock(short, "work")
	require.NoError(t, err)
	end()
	time.Sleep(time.Second)
	second, err := other.TryLock(ctx, "work")
	require.NoError(t, err)
	require.Nil(t, second)
	var holdsBackVacuum bool
	_, err = other.Read(ctx).Row(`SELECT bool_or(backend_xmin IS NOT NULL) FROM pg_stat_activity JOIN pg_locks USING (pid)
		WHERE locktype = 'advisory' AND datname = current_database()`, nil, &holdsBackVacuum)
	require.NoError(t, err)
	require.False(t, holdsBackVacuum)

	require.NoError(t, other.Read(ctx).Exec(`SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity JOIN pg_locks USING (pid)
		WHERE locktype = 'advisory' AND datname = current_database()`))
	_, err = holder.Lock(ctx, "more")
	require.NoError(t, err, "a lost connection is replaced")
	lost()
	second, err = other.TryLock(ctx, "more")
	require.NoError(t, err)
	require.Nil(t, second)

	require.NoError(t, holder.Close())
	_, err = other.Lock(ctx, "more")
	require.NoError(t, err, "the lock stayed on PgBouncer's connection")
}
