package db

import (
	"context"
	"database/sql/driver"
)

// A sqliteConnector opens connections that keep their statements prepared.
// Parsing an insert of many rows costs half as much as running it.
type sqliteConnector struct{ driver.Connector }

func (c sqliteConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &preparedConn{conn.(sqliteConn), map[string]driver.Stmt{}}, nil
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

// A preparedConn leaves queries alone, since the rows of two can be open at once.
type preparedConn struct {
	sqliteConn
	prepared map[string]driver.Stmt
}

func (c *preparedConn) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	if len(args) == 0 {
		return c.sqliteConn.ExecContext(ctx, statement, args)
	}
	prepared, ok := c.prepared[statement]
	if !ok {
		if len(c.prepared) == maxPrepared {
			c.forget()
		}
		var err error
		if prepared, err = c.PrepareContext(ctx, statement); err != nil {
			return nil, err
		}
		c.prepared[statement] = prepared
	}
	return prepared.(driver.StmtExecContext).ExecContext(ctx, args)
}

func (c *preparedConn) forget() {
	for _, prepared := range c.prepared {
		prepared.Close()
	}
	clear(c.prepared)
}

func (c *preparedConn) Close() error {
	c.forget()
	return c.sqliteConn.Close()
}
