package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
)

const (
	// With no database in the URL, all are read but the server's own.
	mysqlSchemas = ` WHERE table_schema = DATABASE() OR DATABASE() IS NULL
		AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')`
	mysqlColumns = `SELECT table_schema, table_name, column_name, column_type, is_nullable = 'YES', coalesce(column_comment, ''),
			extra LIKE '%VIRTUAL%' OR extra LIKE '%STORED%', coalesce(generation_expression, '')
		FROM information_schema.columns` + mysqlSchemas + ` ORDER BY ordinal_position`
	mysqlViews = `SELECT table_schema, table_name, coalesce(view_definition, '') FROM information_schema.views` + mysqlSchemas
)

func mysqlConfig(u *url.URL) (*mysql.Config, error) {
	config := mysql.NewConfig()
	password, _ := u.User.Password()
	config.User, config.Passwd = u.User.Username(), cmp.Or(password, os.Getenv("MYSQL_PWD"))
	config.Net, config.Addr = "tcp", net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), "3306"))
	config.DBName, config.Timeout, config.Logger = strings.TrimPrefix(u.Path, "/"), connectTimeout, &mysql.NopLogger{}
	options, err := url.ParseQuery(u.RawQuery)
	config.TLSConfig = cmp.Or(options.Get("tls"), "preferred")
	options.Del("tls")
	// To ignore an option could be to ignore a demand for TLS.
	if err != nil || len(options) > 0 || !slices.Contains([]string{"true", "false", "skip-verify", "preferred"}, config.TLSConfig) {
		return nil, errors.New("the URL's only option is tls, which is true, skip-verify, preferred or false")
	}
	return config, nil
}

func readMySQL(ctx context.Context, u *url.URL, settings catalog.Settings) (*catalog.Snapshot, error) {
	config, err := mysqlConfig(u)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	b := newBuilder()
	var schema, table, column, nativeType, comment, expression, definition string
	var nullable, generated bool
	dataset := func() *catalog.Asset { return b.dataset(settings.Dataset(u.Scheme, schema, table), table) }
	err = readOnly(ctx, sql.OpenDB(connector), sql.LevelDefault, func(tx *sql.Tx) error {
		err := eachRow(ctx, tx, mysqlColumns, []any{&schema, &table, &column, &nativeType, &nullable, &comment, &generated, &expression}, func() {
			asset, field := dataset(), catalog.NewField(column, nativeType, nullable)
			asset.Storage, field.Description = catalog.Stored, comment
			if generated {
				field.GeneratedFrom = catalog.NamesIn(expression, "mysql")
			}
			b.addField(asset, field)
		})
		if err != nil {
			return err
		}
		return eachRow(ctx, tx, mysqlViews, []any{&schema, &table, &definition}, func() {
			view := dataset()
			view.Storage = catalog.View
			define(view, definition)
		})
	})
	if err != nil {
		return nil, err
	}
	return b.snapshot(), nil
}
