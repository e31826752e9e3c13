package db

import (
	"context"
	"database/sql/driver"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// minCopy is the number of rows from which COPY repays its extra round trip.
const minCopy = 32

// A bulkInsert is the one argument of a statement that a [bulkConn] runs as COPY.
type bulkInsert struct {
	table   string
	columns []string
	values  []any
}

// asBulkInsert returns nil for a statement that does more than COPY can, such as ON CONFLICT.
func asBulkInsert(statement string, values []any) *bulkInsert {
	target, isInsert := strings.CutPrefix(statement, "INSERT INTO ")
	target, isPlain := strings.CutSuffix(target, ") VALUES (*)")
	if !isInsert || !isPlain {
		return nil
	}
	names := strings.FieldsFunc(target, func(r rune) bool { return strings.ContainsRune("\"(, \t\n", r) })
	return &bulkInsert{names[0], names[1:], values}
}

// A postgresConnector opens connections that can COPY, for which package sql has no call.
type postgresConnector struct{ driver.Connector }

func (c postgresConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return bulkConn{conn.(*stdlib.Conn)}, nil
}

type (
	postgresConn = stdlib.Conn
	bulkConn     struct{ *postgresConn }
)

func (c bulkConn) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	if len(args) == 1 {
		if rows, ok := args[0].Value.(*bulkInsert); ok {
			return c.copyIn(ctx, rows)
		}
	}
	return c.postgresConn.ExecContext(ctx, statement, args)
}

func (c bulkConn) copyIn(ctx context.Context, rows *bulkInsert) (driver.Result, error) {
	width := len(rows.columns)
	source := pgx.CopyFromSlice(len(rows.values)/width, func(i int) ([]any, error) { return rows.values[i*width : (i+1)*width], nil })
	n, err := c.Conn().CopyFrom(ctx, pgx.Identifier{rows.table}, rows.columns, source)
	return driver.RowsAffected(n), err
}
