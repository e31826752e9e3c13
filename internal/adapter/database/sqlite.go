package database

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
)

// SQLiteHeader starts every SQLite file.
const SQLiteHeader = "SQLite format 3\x00"

const (
	sqliteTables  = `SELECT name, type = 'view', sql FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'`
	sqliteColumns = `SELECT name, type, NOT "notnull" FROM pragma_table_xinfo(?) WHERE hidden <> 1 ORDER BY cid`
)

// ReadSQLite reads a SQLite file.
func ReadSQLite(ctx context.Context, file string, settings catalog.Settings) (*catalog.Snapshot, error) {
	path, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	name := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "mode=ro&_pragma=busy_timeout(10000)"}
	connector, err := sqlite.NewConnector(name.String())
	if err != nil {
		return nil, err
	}
	b := newBuilder()
	err = readOnly(ctx, sql.OpenDB(connector), sql.LevelDefault, func(tx *sql.Tx) error {
		var table, definition string
		var isView bool
		err := eachRow(ctx, tx, sqliteTables, []any{&table, &isView, &definition}, func() {
			asset := b.dataset(settings.Dataset("sqlite", table), table)
			asset.Storage = catalog.Stored
			if isView {
				asset.Storage = catalog.View
				define(asset, definition)
			}
		})
		if err != nil {
			return err
		}
		return readSQLiteColumns(ctx, tx, b)
	})
	if err != nil {
		return nil, err
	}
	return b.snapshot(), nil
}

func readSQLiteColumns(ctx context.Context, tx *sql.Tx, b *builder) error {
	for _, asset := range b.assets {
		var name, nativeType string
		var nullable bool
		err := eachRow(ctx, tx, sqliteColumns, []any{&name, &nativeType, &nullable}, func() {
			b.addField(asset, catalog.NewField(name, nativeType, nullable))
		}, asset.Name)
		// A view can outlive its table, and a virtual table can need an extension. Their columns are unknown.
		var failure *sqlite.Error
		if err != nil && (!errors.As(err, &failure) || failure.Code() != codes.SQLITE_ERROR) {
			return err
		}
	}
	return nil
}
