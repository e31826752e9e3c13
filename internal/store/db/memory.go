package db

import (
	"context"
	"database/sql/driver"
	"sync/atomic"
	"time"

	engine "modernc.org/sqlite"
)

// SQLiteMemory returns the bytes that SQLite's connections held for pages, statements
// and the schema when each was last measured. They are outside Go's heap and its profiles.
func (d *DB) SQLiteMemory() int64 { return d.sqliteMemory.Load() }

// A meteredConnector opens connections that add their memory to a total.
type meteredConnector struct {
	sqliteConnector
	total *atomic.Int64
}

func (c meteredConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.sqliteConnector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &meteredConn{preparedConn: conn.(*preparedConn), total: c.total}, nil
}

type meteredConn struct {
	*preparedConn
	total    *atomic.Int64
	counted  int64
	measured time.Time
}

// IsValid is called as the connection goes back to its pool, when nothing else is using it.
func (c *meteredConn) IsValid() bool {
	valid := c.preparedConn.IsValid()
	// A measurement walks through every prepared statement.
	if valid && time.Since(c.measured) > time.Second {
		c.measure()
	}
	return valid
}

func (c *meteredConn) measure() {
	var used int64
	for _, part := range []engine.DBStatusOp{engine.DBStatusCacheUsed, engine.DBStatusStmtUsed, engine.DBStatusSchemaUsed} {
		bytes, _, _ := c.sqliteConn.(engine.DBStatus).Status(part, false) // Only an unknown part fails.
		used += int64(bytes)
	}
	c.total.Add(used - c.counted)
	c.counted, c.measured = used, time.Now()
}

func (c *meteredConn) Close() error {
	c.total.Add(-c.counted)
	return c.preparedConn.Close()
}
