//go:build integration

package db

import (
	"crypto/rand"
	"database/sql"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"
)

func TestAnOldLedgersTablesAreAttachedAsTheyAre(t *testing.T) {
	ctx, schema := t.Context(), "test_"+strings.ToLower(rand.Text())
	config, err := pgx.ParseConfig(os.Getenv("COUNTERFOIL_TEST_DATABASE_URL"))
	require.NoError(t, err)
	config.RuntimeParams["search_path"] = schema
	pool := sql.OpenDB(postgresConnector{stdlib.GetConnector(*config)})
	defer pool.Close()
	d := &DB{dialect: postgres, reader: pool, writer: pool}
	s := d.Read(ctx)
	require.NoError(t, s.Exec(`CREATE SCHEMA `+schema))
	defer func() { require.NoError(t, s.Exec(`DROP SCHEMA `+schema+` CASCADE`)) }()
	migrate := func(file string) {
		script, err := fs.ReadFile(migrations, "migrations/"+file)
		require.NoError(t, err)
		require.NoError(t, s.Exec(postgres.types.Replace(string(script))))
	}
	storage := func() (files string) {
		_, err := s.Row(`SELECT string_agg(relfilenode::text, ' ' ORDER BY oid) FROM pg_class
			WHERE relnamespace = current_schema()::regnamespace AND relname ~ '^(receipts|terms)' AND relfilenode <> 0`, nil, &files)
		require.NoError(t, err)
		return files
	}
	const add = `INSERT INTO receipts (seq, id, kind, started, recorded, token, body) VALUES (?, ?, 'run', 0, 0, '', '')`
	migrate("001_ledger.sql")
	require.NoError(t, s.Exec(add, 0, []byte("old")))
	// The second is a stray, which must not keep the ledger from opening.
	require.NoError(t, s.Exec(`UPDATE log_head SET size = 1; INSERT INTO terms VALUES (1, 'a', 0), (1, 'a', 1)`))
	before := storage()

	migrate("019_partitions.postgres.sql")
	require.Equal(t, before, storage(), "a table or an index was rewritten")
	require.NoError(t, d.TendPartitions(1))
	require.NoError(t, s.Exec(add, 1, []byte("in the first partition")))
	require.NoError(t, s.Exec(add, 2, []byte("new")))
	require.ErrorContains(t, s.Exec(add, 3, []byte("old")), "already has a receipt")
	require.NoError(t, s.Exec(`DELETE FROM receipts WHERE seq = 2`))
	require.NoError(t, s.Exec(add, 2, []byte("new")), "a lost row can be put back")
}
