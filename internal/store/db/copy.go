package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// A storedTable is found by asking SQLite, so that no migration can be forgotten.
type storedTable struct {
	name    string
	columns []string
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// storedTables lists them in the order of their creation.
func storedTables(sqlite Session) (tables []storedTable, err error) {
	var name, column string
	err = sqlite.Each(`SELECT m.name, c.name FROM sqlite_master m JOIN pragma_table_info(m.name) c
		WHERE m.type = 'table' AND m.name NOT LIKE 'sqlite\_%' ESCAPE '\' AND m.name <> 'schema_versions' ORDER BY m.rowid, c.cid`, nil, func() error {
		if len(tables) == 0 || tables[len(tables)-1].name != name {
			tables = append(tables, storedTable{name: name})
		}
		last := &tables[len(tables)-1]
		last.columns = append(last.columns, quoteName(column))
		return nil
	}, &name, &column)
	return tables, err
}

// copyTables replaces the rows of tables, and reports each receipt to progress.
func copyTables(tables []storedTable, from, to Session, progress func(int)) error {
	for _, t := range tables {
		if err := t.copyRows(from, to, progress); err != nil {
			return fmt.Errorf("copying the table %s: %w", t.name, err)
		}
	}
	return nil
}

func (t storedTable) copyRows(from, to Session, progress func(int)) error {
	name := quoteName(t.name)
	columns := strings.Join(t.columns, ", ")
	if err := to.Exec(`DELETE FROM ` + name); err != nil {
		return err
	}
	row, dest := make([]any, len(t.columns)), make([]any, len(t.columns))
	for i := range row {
		dest[i] = &row[i]
	}
	var values []any
	size := 0
	flush := func() error {
		if t.name == "receipts" {
			progress(len(values) / len(row))
		}
		err := to.Insert(`INSERT INTO `+name+` (`+columns+`) VALUES (*)`, values)
		values, size = values[:0], 0
		return err
	}
	err := from.Each(`SELECT `+columns+` FROM `+name, nil, func() error {
		for _, value := range row {
			if data, ok := value.([]byte); ok {
				size += len(data)
				if data == nil {
					value = []byte{} // SQLite's driver gives this for empty, and nil would be NULL.
				}
			}
			values = append(values, value)
		}
		if size < copyBytes && len(values) < copyRows*len(row) {
			return nil
		}
		return flush()
	}, dest...)
	if err != nil {
		return err
	}
	return flush()
}

// CopyTo writes the ledger as it is at one moment to an empty file, as a SQLite
// ledger, while others go on writing. It leaves syncing the file to the caller.
func (d *DB) CopyTo(ctx context.Context, path string, progress func(int)) (err error) {
	target, err := OpenSQLite(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	options := &sql.TxOptions{ReadOnly: true}
	if d.path == "" {
		options.Isolation = sql.LevelRepeatableRead
	}
	snapshot, err := d.reader.BeginTx(ctx, options)
	if err != nil {
		return fmt.Errorf("cannot read the ledger: %w", err)
	}
	defer snapshot.Rollback() //nolint:errcheck // It only read.
	from, to := Session{ctx, snapshot, d.dialect}, Session{ctx, target.writer, sqlite}
	tables, err := storedTables(to)
	if err != nil {
		return err
	}
	if err := to.Exec(`PRAGMA synchronous = OFF`); err != nil {
		return err
	}
	if err := copyTables(tables, from, to, progress); err != nil {
		return err
	}
	// Closing would do this too, but would not say if the disk is full.
	return to.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
}

// ErrNotEmpty means that the target of a move is in use.
var ErrNotEmpty = errors.New("the target is not empty")

// MoveTo copies every table of a SQLite ledger into an empty PostgreSQL one, all
// or nothing. If accept then returns nil, the source refuses writes for good, so
// that a process which was left running cannot fork the log.
func (d *DB) MoveTo(ctx context.Context, target *DB, progress func(int), accept func() error) error {
	if d.path == "" || target.path != "" {
		return errors.New("a ledger moves from SQLite to PostgreSQL; for any other way, use counterfoil backup")
	}
	return d.Write(ctx, func(from Session) error {
		var moved bool
		if _, err := from.Row(`SELECT EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'moved_INSERT_receipts')`, nil, &moved); err != nil {
			return err
		}
		if moved {
			return fmt.Errorf("%s has been moved already, and a second copy would fork the log; see docs/operating/ledger.md for the way back", d.path)
		}
		tables, err := storedTables(from)
		if err != nil {
			return err
		}
		err = target.Write(ctx, func(to Session) error { return fillTarget(tables, from, to, progress) })
		if err != nil {
			return err
		}
		if err := accept(); err != nil {
			return err
		}
		return refuseWrites(from, tables)
	})
}

func fillTarget(tables []storedTable, from, to Session, progress func(int)) error {
	for _, t := range tables {
		// A new ledger has its heads, and gets a setting from the first look at it.
		var where string
		if strings.HasSuffix(t.name, "_head") {
			where = ` WHERE size <> 0`
		} else if t.name == "settings" {
			where = ` WHERE name <> 'commitment key' AND name NOT LIKE 'version of %'`
		}
		if err := to.Exec(`LOCK TABLE ` + quoteName(t.name) + ` IN EXCLUSIVE MODE`); err != nil {
			return err
		}
		var used bool
		if _, err := to.Row(`SELECT EXISTS (SELECT 1 FROM `+quoteName(t.name)+where+`)`, nil, &used); err != nil {
			return err
		}
		if used {
			return fmt.Errorf("%w: its table %s has rows; move into a new database, or add receipts to this one with export and import", ErrNotEmpty, t.name)
		}
	}
	var size int64
	if _, err := from.Row(`SELECT size FROM log_head`, nil, &size); err != nil {
		return err
	}
	if _, err := extendPartitions(to, size+partitionLead); err != nil {
		return err
	}
	if err := copyTables(tables, from, to, progress); err != nil {
		return err
	}
	for _, t := range tables {
		if err := t.continueIdentities(from, to); err != nil {
			return err
		}
		if err := to.Exec(`ANALYZE ` + quoteName(t.name)); err != nil {
			return err
		}
	}
	return nil
}

// continueIdentities makes PostgreSQL count on from where SQLite had got to.
func (t storedTable) continueIdentities(from, to Session) error {
	var column string
	found, err := to.Row(`SELECT column_name FROM information_schema.columns WHERE table_schema = current_schema() AND table_name = ? AND is_identity = 'YES'`,
		[]any{t.name}, &column)
	if !found {
		return err
	}
	var last int64
	if _, err := from.Row(`SELECT seq FROM sqlite_sequence WHERE name = ?`, []any{t.name}, &last); err != nil {
		return err
	}
	return to.Exec(`SELECT setval(pg_get_serial_sequence(?, ?), ?, false)`, quoteName(t.name), column, last+1)
}

func refuseWrites(sqlite Session, tables []storedTable) error {
	for _, t := range tables {
		for _, change := range []string{"INSERT", "UPDATE", "DELETE"} {
			err := sqlite.Exec(`CREATE TRIGGER ` + quoteName("moved_"+change+"_"+t.name) + ` BEFORE ` + change + ` ON ` + quoteName(t.name) +
				` BEGIN SELECT RAISE(ABORT, 'this ledger has moved to PostgreSQL; set database in config.yaml, or give --database'); END`)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// These bound what a copy holds in memory.
const copyRows, copyBytes = 2048, 8 << 20
