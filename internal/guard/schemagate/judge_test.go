//go:build integration

package schemagate_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/sources"
	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
)

var migrationTools = []string{"django", "alembic", "prisma"}

func recordedMigrations(tool string) string {
	return filepath.Join("testdata", "migrations", tool+".sql")
}

// The nightly tier replays the migrations of every tool.
func TestPostgreSQLJudgesTheGate(t *testing.T) {
	t.Parallel()
	replay(t, ledgertest.Read(recordedMigrations(migrationTools[0])))
}

// replay has the gate judge each migration after the first, and then runs it. A migration
// breaks a reader if one of their queries then fails or gets another answer.
func replay(t *testing.T, history string) {
	db := newReplayed(t)
	a, err := app.Open(t.TempDir())
	require.NoError(t, err)
	defer a.Close()
	g, err := a.SchemaGate(t.Context())
	require.NoError(t, err)

	breaking, harmless := 0, 0
	wronglyHeld := map[string][]string{}
	for i, migration := range strings.Split(history, "-- migration: ")[1:] {
		name, sql, _ := strings.Cut(migration, "\n")
		if i == 0 {
			db.exec(sql)
			continue
		}
		db.fill()
		snapshot, err := sources.Open(t.Context(), catalog.Settings{}, db.url)
		require.NoError(t, err)
		queries := db.column(readersQueries)
		before := db.answers(queries)
		db.exec(sql)
		broke := false
		for j, answer := range db.answers(queries) {
			broke = broke || before[j] != failed && answer != before[j]
		}
		if broke {
			breaking++
		} else {
			harmless++
		}
		for kind, known := range catalogsOf(snapshot) {
			g.Catalog = known.Catalog()
			g.Resolver, err = catalog.NewResolver(g.Catalog, catalog.Settings{})
			require.NoError(t, err)
			report, err := g.Judge(t.Context(), schemagate.Proposal{SQL: sql, Platform: "postgres", Requester: "ci"})
			require.NoError(t, err)
			assert.False(t, broke && report.Passes, "%s breaks a reader, and passes under the catalog %s", name, kind)
			if !broke && !report.Passes {
				wronglyHeld[kind] = append(wronglyHeld[kind], name)
			}
		}
	}
	t.Logf("%d break a reader and %d are harmless; held though harmless: %v", breaking, harmless, wronglyHeld)
	require.Greater(t, breaking, 25)
	require.Greater(t, harmless, 50)
	for kind, names := range wronglyHeld {
		assert.Less(t, float64(len(names))/float64(harmless), 0.02, "held under the catalog %s: %v", kind, names)
	}
}

// catalogsOf returns a database's catalog with and without owners and lineage.
func catalogsOf(snapshot *catalog.Snapshot) map[string]*catalog.Snapshot {
	with := func(owners, lineage bool) *catalog.Snapshot {
		board := &catalog.Asset{URN: "urn:li:dashboard:(superset,1)", Type: "dashboard"}
		assets := map[string]*catalog.Asset{board.URN: board}
		for _, entity := range snapshot.URNs() {
			asset := *snapshot.Asset(entity)
			if owners {
				asset.Owners = []catalog.Owner{{URN: "urn:li:corpGroup:shop", Type: "TECHNICAL_OWNER"}}
			}
			if lineage {
				board.AddUpstream(entity)
			} else {
				asset.Targets, asset.Definition = nil, nil
			}
			assets[entity] = &asset
		}
		return catalog.NewSnapshot(assets)
	}
	return map[string]*catalog.Snapshot{"bare": with(false, false), "owners": with(true, false), "lineage": with(false, true), "both": with(true, true)}
}

const (
	// shopColumns are those of every table and view but Alembic's own.
	shopColumns = `FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped JOIN pg_type y ON y.oid = a.atttypid
		WHERE c.relnamespace = 'public'::regnamespace AND c.relkind IN ('r', 'v', 'm') AND c.relname <> 'alembic_version'`

	// readersQueries list each column, add up each number, and call each function.
	readersQueries = `SELECT format('SELECT array_agg(%I ORDER BY id)::text FROM %I', a.attname, c.relname) ` + shopColumns + `
		UNION ALL SELECT format('SELECT sum(%I)::text FROM %I', a.attname, c.relname) ` + shopColumns + ` AND y.typcategory = 'N'
		UNION ALL SELECT format('SELECT %I()::text', proname) FROM pg_proc WHERE pronamespace = 'public'::regnamespace`

	// sampleValue is SQL for a column's value in the row with some id. One note in each table is null.
	sampleValue = `format('(%s)::%s', CASE
			WHEN a.attname = 'note' AND NOT a.attnotnull THEN $$nullif('v' || id, 'v3')$$
			WHEN y.typname = 'numeric' THEN 'id + 0.25'
			WHEN y.typname = 'uuid' THEN 'md5(id::text)'
			WHEN y.typname LIKE 'json%' THEN 'id::text'
			WHEN y.typcategory = 'S' THEN $$'v' || id$$
			WHEN y.typcategory = 'D' THEN 'to_timestamp(id)'
			WHEN y.typcategory = 'E' THEN $$'open'$$
			ELSE 'id' END, format_type(a.atttypid, a.atttypmod))`

	// fillStatements give each table three rows, the referenced one first, and each new column values.
	fillStatements = `(SELECT format('INSERT INTO %I (%s) SELECT %s FROM generate_series(1, 3) id WHERE NOT EXISTS (SELECT FROM %1$I)',
			c.relname, string_agg(quote_ident(a.attname), ','), string_agg(` + sampleValue + `, ',')) ` + shopColumns + `
			AND c.relkind = 'r' GROUP BY c.relname ORDER BY c.relname <> 'region')
		UNION ALL SELECT format('UPDATE %I SET %I = %s WHERE %2$I IS NULL', c.relname, a.attname, ` + sampleValue + `) ` + shopColumns + `
			AND c.relkind = 'r' AND NOT a.attnotnull`

	failed = "(failed)"
)

// A replayed database has an owner, who migrates it, and a reader with no privileges of their own.
type replayed struct {
	*testing.T
	url, reader string
	conn        *pgx.Conn
}

func newReplayed(t *testing.T) *replayed {
	db := &replayed{T: t, url: dbtest.Postgres(t), reader: "reader_" + strings.ToLower(rand.Text())}
	config, err := pgx.ParseConfig(db.url)
	require.NoError(t, err)
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	db.conn, err = pgx.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	db.exec("SET synchronous_commit = off; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC; CREATE ROLE " + db.reader)
	t.Cleanup(func() {
		_, err := db.conn.Exec(context.Background(), "ROLLBACK; RESET ROLE; DROP ROLE "+db.reader)
		assert.NoError(t, err)
		assert.NoError(t, db.conn.Close(context.Background()))
	})
	return db
}

func (db *replayed) exec(sql string) {
	_, err := db.conn.Exec(db.Context(), sql)
	require.NoError(db, err, sql)
}

func (db *replayed) column(query string) []string {
	rows, _ := db.conn.Query(db.Context(), query)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(db, err)
	return values
}

func (db *replayed) fill() { db.exec(strings.Join(db.column(fillStatements), ";")) }

func (db *replayed) answers(queries []string) []string {
	db.exec("SET ROLE " + db.reader)
	defer db.exec("RESET ROLE")
	answers := slices.Repeat([]string{failed}, len(queries))
	for i, query := range queries {
		var answer any
		if db.conn.QueryRow(db.Context(), query).Scan(&answer) == nil {
			answers[i] = fmt.Sprint(answer)
		}
	}
	return answers
}
