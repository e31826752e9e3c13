package db

import (
	"context"
	"database/sql/driver"
	"strings"
)

// A sqliteConnector opens connections that keep their statements prepared.
// Parsing an insert of many rows costs half as much as running it.
type sqliteConnector struct{ driver.Connector }

func (c sqliteConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &preparedConn{conn.(sqliteConn), statements{}, statements{}}, nil
}

// sqliteConn is all that package sql looks for in the driver's connection.
type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	driver.Validator
}

// maxPrepared is several times the number of shapes that sealing writes with.
const maxPrepared = 256

// A preparedConn keeps queries apart, so that their many shapes push out no write.
type preparedConn struct {
	sqliteConn
	writes, queries statements
}

// statements are those that are prepared and not in use, by their text.
type statements map[string]driver.Stmt

// take removes a statement until it is put back, since the rows of two equal queries can be open at once.
func (s statements) take(ctx context.Context, conn sqliteConn, text string) (driver.Stmt, error) {
	prepared, ok := s[text]
	if !ok {
		return conn.PrepareContext(ctx, text)
	}
	delete(s, text)
	return prepared, nil
}

func (s statements) put(text string, prepared driver.Stmt) {
	if len(s) == maxPrepared {
		s.close()
	}
	if twin, ok := s[text]; ok {
		twin.Close()
	}
	s[text] = prepared
}

func (s statements) close() {
	for _, prepared := range s {
		prepared.Close()
	}
	clear(s)
}

func (c *preparedConn) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	if len(args) == 0 {
		return c.sqliteConn.ExecContext(ctx, statement, args)
	}
	prepared, err := c.writes.take(ctx, c, statement)
	if err != nil {
		return nil, err
	}
	defer c.writes.put(statement, prepared)
	return prepared.(driver.StmtExecContext).ExecContext(ctx, args)
}

// maxKeptArguments leaves out queries for long lists, which take much memory and seldom come twice.
const maxKeptArguments = 16

func (c *preparedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	// A pragma may do its work as it is prepared.
	if len(args) > maxKeptArguments || !strings.HasPrefix(query, "SELECT") {
		return c.sqliteConn.QueryContext(ctx, query, args)
	}
	prepared, err := c.queries.take(ctx, c, query)
	if err != nil {
		return nil, err
	}
	rows, err := prepared.(driver.StmtQueryContext).QueryContext(ctx, args)
	if err != nil {
		prepared.Close()
		return nil, err
	}
	return preparedRows{rows, func() { c.queries.put(query, prepared) }}, nil
}

// preparedRows give their statement back when they are closed.
type preparedRows struct {
	driver.Rows
	release func()
}

func (r preparedRows) Close() error {
	defer r.release()
	return r.Rows.Close()
}

func (c *preparedConn) Close() error {
	c.writes.close()
	c.queries.close()
	return c.sqliteConn.Close()
}
