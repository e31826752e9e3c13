//go:build integration

package sources

import (
	"database/sql"
	"net/url"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
)

type server struct {
	*sql.DB
	t   *testing.T
	url string
}

func connect(t *testing.T, driver, dsn, url string) server {
	db, err := sql.Open(driver, dsn)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return server{db, t, url}
}

func newPostgres(t *testing.T) server {
	url := dbtest.Postgres(t)
	return connect(t, "pgx", url, url)
}

func (s server) run(script string) {
	s.t.Helper()
	_, err := s.Exec(script)
	require.NoError(s.t, err, script)
}

func (s server) database() string {
	u, err := url.Parse(s.url)
	require.NoError(s.t, err)
	return path.Base(u.Path)
}

func (s server) table(name string) string {
	return none.Dataset("postgres", s.database(), "public", name)
}

func TestPostgres(t *testing.T) {
	db := newPostgres(t)
	_, err := Open(t.Context(), none, db.url)
	require.ErrorIs(t, err, ErrEmpty)
	db.run(`CREATE TABLE prices (sku text, price numeric(10,2), note text);
		CREATE TABLE rates (rate numeric, kind text DEFAULT 'rate', percent numeric GENERATED ALWAYS AS (rate * 100) STORED);
		CREATE TABLE events (day date) PARTITION BY RANGE (day);
		CREATE TABLE old_events PARTITION OF events DEFAULT;
		CREATE FUNCTION rate() RETURNS numeric LANGUAGE sql RETURN (SELECT max(rate) FROM rates);
		CREATE FUNCTION price_of(s text) RETURNS numeric LANGUAGE plpgsql AS $$ DECLARE p numeric; BEGIN
			SELECT price INTO p FROM prices WHERE sku = s; RETURN p * rate(); END $$;
		CREATE FUNCTION dynamic(s text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE s; END $$;
		CREATE VIEW mart AS SELECT sku, price FROM prices;
		CREATE MATERIALIZED VIEW stored AS SELECT price FROM mart;
		CREATE VIEW converted AS SELECT sku, price_of(sku) FROM prices`)
	s, prices := open(t, db.url), db.table("prices")
	require.Equal(t, "sku text; price numeric(10,2); note text", columns(s.Asset(prices)))
	require.Equal(t, []string{"percent", "rate"}, effect(t, s, db.table("rates"), "rate", db.table("rates")).Columns)
	require.Equal(t, catalog.View, s.Asset(db.table("mart")).Storage)
	require.Equal(t, catalog.Stored, s.Asset(db.table("stored")).Storage)
	require.Equal(t, catalog.Effect{Columns: []string{"price"}}, effect(t, s, prices, "price", db.table("stored")))
	require.Equal(t, catalog.Effect{}, effect(t, s, prices, "sku", db.table("stored")))
	require.False(t, effect(t, s, prices, "price", db.table("converted")).Clears("price_of"))
	require.False(t, effect(t, s, db.table("rates"), "rate", db.table("converted")).Clears("price_of"))
	require.False(t, effect(t, s, db.table("old_events"), "day", db.table("events")).Clears("day"))
	require.Equal(t, []string{prices, db.table("rates")}, unknownOrigins(t, s, db.table("converted")))

	for name, known := range map[string]bool{"price_of": true, "public.PRICE_OF": true, "other.price_of": false, "dynamic": false} {
		f, err := s.Catalog().Function(t.Context(), "postgresql", name)
		require.NoError(t, err)
		require.Equal(t, known, f.Known, name)
		if known {
			require.Equal(t, []string{prices, db.table("rates")}, f.Reads)
		}
	}

	db.run(`CREATE OR REPLACE VIEW mart AS SELECT sku, (price * 100)::numeric(10,2) AS price FROM prices;
		ALTER TABLE prices ALTER note TYPE varchar(5);
		CREATE OR REPLACE FUNCTION rate() RETURNS numeric LANGUAGE sql RETURN 1`)
	require.Equal(t, []string{"definition-changed ", "definition-changed price", "field-retyped note"}, changed(s, open(t, db.url)))
}

func changed(old, next *catalog.Snapshot) (changes []string) {
	for _, c := range catalog.Compare(old, next, time.Now()).Changes {
		changes = append(changes, string(c.Kind)+" "+c.Field)
	}
	return changes
}
