// Package database reads a database's own description of itself as a catalog: from PostgreSQL,
// MySQL, MariaDB or SQLite, or from a CSV of information_schema.columns. It never writes, and
// reads no table's rows.
package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
)

const (
	connectTimeout = 10 * time.Second
	readTimeout    = 2 * time.Minute
)

var scheme = lazy.Regexp(`^[a-zA-Z][a-zA-Z0-9+.:-]*://`)

// IsURL reports whether a value is a URL of any kind.
func IsURL(value string) bool { return scheme.MatchString(value) }

// parseURL's errors quote nothing, as any part of a malformed URL may be the password.
func parseURL(value string) (*url.URL, error) {
	u, err := url.Parse(value)
	if err != nil || u.Opaque != "" || strings.Contains(u.EscapedPath()+u.RawQuery, "@") || strings.Contains(value, "#") {
		return nil, errors.New("the URL is malformed; write it as scheme://user:password@host:port/database, " +
			"with %40 for @, %2F for /, %3F for ?, %23 for # and %25 for % inside a part")
	}
	return u, nil
}

// Redact returns a URL with no user, password or options.
func Redact(value string) string {
	u, err := parseURL(value)
	if err != nil {
		return scheme.FindString(value) + "…"
	}
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}

// ReadURL reads the database at a postgres://, mysql:// or mariadb:// URL. No error holds the password.
func ReadURL(ctx context.Context, value string, settings catalog.Settings) (*catalog.Snapshot, error) {
	u, err := parseURL(value)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	switch u.Scheme {
	case "postgres", "postgresql":
		return readPostgres(ctx, u, settings)
	case "mysql", "mariadb":
		return readMySQL(ctx, u, settings)
	}
	return nil, errors.New("only postgres://, mysql:// and mariadb:// URLs can be read; " +
		"for SQLite name the file, and for any other database save information_schema.columns as CSV")
}

// readOnly runs read in one transaction that cannot write, and closes the database.
func readOnly(ctx context.Context, db *sql.DB, level sql.IsolationLevel, read func(*sql.Tx) error) error {
	defer db.Close()
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: level, ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // There is nothing to lose.
	return read(tx)
}

// eachRow scans each row of a query into targets, and calls visit.
func eachRow(ctx context.Context, tx *sql.Tx, query string, targets []any, visit func(), args ...any) error {
	rows, err := tx.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return fmt.Errorf("the database describes itself in an unexpected way: %w", err)
		}
		visit()
	}
	return rows.Err()
}

// A builder gathers assets and their columns.
type builder struct {
	assets map[string]*catalog.Asset
	fields map[*catalog.Asset][]catalog.Field
}

func newBuilder() *builder {
	return &builder{map[string]*catalog.Asset{}, map[*catalog.Asset][]catalog.Field{}}
}

func (b *builder) dataset(entity, name string) *catalog.Asset {
	if b.assets[entity] == nil {
		b.assets[entity] = &catalog.Asset{URN: entity, Type: "dataset", Name: name}
	}
	return b.assets[entity]
}

// define gives a view its SQL, which a database hides from those who may not see it.
func define(view *catalog.Asset, sql string) {
	view.Inputs = catalog.InputsHidden
	if sql != "" {
		view.Inputs, view.Definition = catalog.InputsListed, &catalog.Definition{SQL: sql}
	}
}

func (b *builder) addField(asset *catalog.Asset, field catalog.Field) {
	b.fields[asset] = append(b.fields[asset], field)
}

func (b *builder) snapshot() *catalog.Snapshot {
	for asset, fields := range b.fields {
		asset.Schema = catalog.NewSchema(fields, time.Time{})
	}
	return catalog.NewSnapshot(b.assets)
}
