package db

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	engine "modernc.org/sqlite"
)

// Migrations are numbered by their order, and never change once released. SQLite
// passes over those named *.postgres.sql.
//
//go:embed migrations/*.sql
var migrations embed.FS

// OpenSQLite opens the ledger in a file, and creates it if need be.
func OpenSQLite(ctx context.Context, path string) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// SQLite gives its journal the mode of the file. Closing a file drops the
	// process's locks on it, so only a new one is opened here.
	if file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("cannot create the ledger: %w", err)
	}
	d := &DB{dialect: sqlite, path: path}
	if d.reader, err = d.openSQLitePool(8, url.Values{"_pragma": {"query_only(1)"}}); err != nil {
		return nil, err
	}
	d.writer, err = d.openSQLitePool(1, url.Values{"_txlock": {"immediate"}, "_pragma": {
		"synchronous(FULL)", "fullfsync(1)", "cache_size(-16000)", "temp_store(MEMORY)",
		"wal_autocheckpoint(8000)", "journal_size_limit(67108864)",
	}})
	if err != nil {
		d.reader.Close()
		return nil, err
	}
	return d.migrated(ctx, path)
}

func (d *DB) openSQLitePool(connections int, options url.Values) (*sql.DB, error) {
	options.Add("_pragma", "busy_timeout(30000)")
	name := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(d.path), "/"), RawQuery: options.Encode()}
	connector, err := engine.NewConnector(name.String())
	if err != nil {
		return nil, fmt.Errorf("cannot open the ledger in %s: %w", d.path, err)
	}
	db := sql.OpenDB(meteredConnector{sqliteConnector{connector}, &d.sqliteMemory})
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db, nil
}

// OpenPostgres opens the ledger in a PostgreSQL database, and creates its tables
// if need be. It asks for the URL at each new connection, for its password.
func OpenPostgres(ctx context.Context, currentURL func() (string, error)) (*DB, error) {
	parse := func() (*pgx.ConnConfig, error) {
		address, err := currentURL()
		if err != nil {
			return nil, fmt.Errorf("cannot read the database's URL: %w", err)
		}
		config, err := pgx.ParseConfig(address)
		if err != nil || address == "" {
			// The library's error can quote the password.
			return nil, errors.New("the database is not a PostgreSQL URL such as postgres://user:password@host/name")
		}
		if config.ConnectTimeout == 0 {
			config.ConnectTimeout = 10 * time.Second
		}
		// A named statement belongs to one of the server's connections, and a pooler changes those.
		if !strings.Contains(address, "default_query_exec_mode") {
			config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
		}
		return config, nil
	}
	config, err := parse()
	if err != nil {
		return nil, err
	}
	refresh := func(_ context.Context, next *pgx.ConnConfig) error {
		current, err := parse()
		if err != nil {
			return err
		}
		next.User, next.Password = current.User, current.Password
		return nil
	}
	connect := func(ctx context.Context) (*pgx.Conn, error) {
		next := config.Copy()
		if err := refresh(ctx, next); err != nil {
			return nil, err
		}
		return pgx.ConnectConfig(ctx, next)
	}
	db := sql.OpenDB(postgresConnector{stdlib.GetConnector(*config, stdlib.OptionBeforeConnect(refresh))})
	db.SetMaxOpenConns(12)
	db.SetMaxIdleConns(12)
	d := &DB{dialect: postgres, reader: db, writer: db, locks: newAdvisoryLocks(connect)}
	return d.migrated(ctx, fmt.Sprintf("database %s at %s", config.Database, config.Host))
}

func (d *DB) migrated(ctx context.Context, name string) (*DB, error) {
	if err := d.migrate(ctx); err != nil {
		d.Close()
		return nil, fmt.Errorf("cannot open the ledger in %s: %w", name, err)
	}
	return d, nil
}

func (d *DB) migrate(ctx context.Context) error {
	files, _ := fs.Glob(migrations, "migrations/*.sql")
	current := func() (bool, error) {
		var version int
		if _, err := d.Read(ctx).Row(`SELECT max(version_id) FROM schema_versions`, nil, &version); err != nil {
			return false, nil //nolint:nilerr // A new ledger has no such table, and any other cause will show again.
		}
		if version > len(files) {
			return false, fmt.Errorf("its schema has version %d and this Counterfoil knows up to %d; upgrade Counterfoil", version, len(files))
		}
		return version == len(files), nil
	}
	if done, err := current(); done || err != nil {
		return err
	}
	unlock, err := d.Lock(ctx, "migrate")
	if err != nil {
		return err
	}
	defer unlock()
	if done, err := current(); done || err != nil {
		return err
	}
	if d.path != "" {
		// Smaller pages leave a fifth of the receipts' table empty, and larger ones make each index row
		// dearer to write. A file that has tables keeps its size of page.
		if _, err := d.writer.ExecContext(ctx, `PRAGMA page_size = 8192; PRAGMA journal_mode = WAL`); err != nil {
			return err
		}
	}
	var steps []*goose.Migration
	for i, file := range files {
		steps = append(steps, goose.NewGoMigration(int64(i+1), &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			if d.dialect != postgres && strings.HasSuffix(file, ".postgres.sql") {
				return nil
			}
			script, err := migrations.ReadFile(file)
			if err != nil {
				return err
			}
			_, err = tx.ExecContext(ctx, d.dialect.types.Replace(string(script)))
			return err
		}}, nil))
	}
	provider, err := goose.NewProvider(d.dialect.goose, d.writer, nil,
		goose.WithGoMigrations(steps...), goose.WithTableName("schema_versions"), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}
