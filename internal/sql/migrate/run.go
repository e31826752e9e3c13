package migrate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A Database is where migrations run.
type Database struct {
	URL string
	// LockTimeout bounds the wait for a table, during which its other users wait too.
	LockTimeout time.Duration
}

// A Failure is one that trying again would not cure. Nothing was changed.
type Failure struct{ error }

// turn is the advisory lock under which one migration runs at a time.
const turn = 0x636f756e746572

func (d Database) connect(ctx context.Context) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig(d.URL)
	if err != nil {
		return nil, errors.New("the URL under migrations.databases is not one of PostgreSQL") // The error can hold the password.
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the database to migrate: %w", err)
	}
	return conn, nil
}

// Ping checks that the database can be reached.
func (d Database) Ping(ctx context.Context) error {
	conn, err := d.connect(ctx)
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

// Run brings the database to the end of a phase, and then looks that it is there.
// If it was there already, nothing is changed.
func (d Database) Run(ctx context.Context, phase Phase) (changed bool, err error) {
	conn, err := d.connect(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close(ctx)
	err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		prepare := fmt.Sprintf("SET LOCAL lock_timeout = %d; SELECT pg_advisory_xact_lock(%d)", max(d.LockTimeout.Milliseconds(), 1), int64(turn))
		if _, err := tx.Exec(ctx, prepare); err != nil {
			return err
		}
		if done, err := holds(ctx, conn, phase.done); done || err != nil {
			return err
		}
		if ready, err := holds(ctx, conn, phase.ready); err != nil {
			return err
		} else if !ready {
			return Failure{errors.New("the database does not have what the expand phase made")}
		}
		for _, statement := range phase.Statements {
			// The extended protocol takes one statement and no more.
			if _, err := conn.PgConn().ExecParams(ctx, statement, nil, nil, nil, nil).Close(); err != nil {
				return err
			}
		}
		changed = true
		return nil
	})
	if err != nil {
		return false, classify(err)
	}
	done, err := holds(ctx, conn, phase.done)
	if err != nil || done {
		return changed, err
	}
	return changed, errors.New("the statements were committed, but the database does not show their effect; look for an event trigger or another migration")
}

func holds(ctx context.Context, conn *pgx.Conn, conditions []string) (all bool, err error) {
	if len(conditions) == 0 {
		return true, nil
	}
	err = conn.QueryRow(ctx, "SELECT coalesce(("+strings.Join(conditions, ") AND (")+"), false)", pgx.QueryExecModeExec).Scan(&all)
	return all, err
}

func classify(err error) error {
	refused, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || len(refused.Code) != 5 {
		return err
	}
	switch refused.Code[:2] {
	case "55":
		if refused.Code == "55P03" {
			return errors.New("another session held a lock for longer than migrations.lock_timeout, and nothing was changed")
		}
	case "08", "40", "53", "57", "58": // connection, deadlock, resources, shutdown, system
		return err
	case "22", "23": // The message would quote a row.
		return Failure{fmt.Errorf("a value in the column does not fit the new type (SQLSTATE %s)", refused.Code)}
	case "2B":
		return Failure{fmt.Errorf("%s: %s", refused.Message, refused.Detail)}
	}
	return Failure{refused}
}
