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
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
)

// SQLiteHeader starts every SQLite file.
const SQLiteHeader = "SQLite format 3\x00"

const (
	sqliteTables  = `SELECT name, type = 'view', sql FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'`
	sqliteColumns = `SELECT name, type, NOT "notnull", cid, hidden > 1 FROM pragma_table_xinfo(?) WHERE hidden <> 1 ORDER BY cid`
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
	b, statements := newBuilder(), map[*catalog.Asset]string{}
	err = readOnly(ctx, sql.OpenDB(connector), sql.LevelDefault, func(tx *sql.Tx) error {
		var table, definition string
		var isView bool
		err := eachRow(ctx, tx, sqliteTables, []any{&table, &isView, &definition}, func() {
			asset := b.dataset(settings.Dataset("sqlite", table), table)
			asset.Storage, statements[asset] = catalog.Stored, definition
			if isView {
				asset.Storage = catalog.View
				define(asset, definition)
			}
		})
		if err != nil {
			return err
		}
		return readSQLiteColumns(ctx, tx, b, statements)
	})
	if err != nil {
		return nil, err
	}
	return b.snapshot(), nil
}

func readSQLiteColumns(ctx context.Context, tx *sql.Tx, b *builder, statements map[*catalog.Asset]string) error {
	for asset, statement := range statements {
		var name, nativeType string
		var nullable, generated bool
		var position int
		err := eachRow(ctx, tx, sqliteColumns, []any{&name, &nativeType, &nullable, &position, &generated}, func() {
			field := catalog.NewField(name, nativeType, nullable)
			if generated {
				field.GeneratedFrom = catalog.NamesIn(sqliteExpression(statement, position), "sqlite")
			}
			b.addField(asset, field)
		}, asset.Name)
		// A view can outlive its table, and a virtual table can need an extension. Their columns are unknown.
		var failure *sqlite.Error
		if err != nil && (!errors.As(err, &failure) || failure.Code() != codes.SQLITE_ERROR) {
			return err
		}
	}
	return nil
}

// sqliteExpression returns what follows AS in the definition of a table's column, or "".
// SQLite keeps it only in the text of CREATE TABLE.
func sqliteExpression(statement string, position int) string {
	depth, column, start := 0, 0, 0
	for _, token := range sqlscan.Tokens(statement, "sqlite") {
		symbol := ""
		if token.Kind == sqlscan.Symbol {
			symbol = token.Text
		}
		switch {
		case token.Kind == sqlscan.Doubt:
			return ""
		case symbol == "(":
			depth++
		case symbol == ")" && depth == 2 && start > 0:
			return statement[start:token.End]
		case symbol == ")":
			depth--
		case depth == 1 && symbol == ",":
			column++
		case depth == 1 && column == position && token.Kind == sqlscan.Word && strings.EqualFold(token.Text, "as"):
			start = token.End
		}
	}
	return ""
}
