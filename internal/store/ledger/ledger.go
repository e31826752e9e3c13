// Package ledger keeps receipts in a signed, append-only log, with the index by
// which they are found.
//
// It knows none of its readers: they follow the log by cursor, and keep what they
// derive from it in tables of their own, as a [Projection].
package ledger

import (
	"context"
	"errors"
	"sync"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A Ledger is safe for concurrent use.
type Ledger struct {
	*db.DB
	// Memory is optional, and must be set before the first append.
	Memory HeadMemory
	// CommitmentKey, if set, reads the key of the digests in the ledger's own runs.
	CommitmentKey func() (*dbom.CommitmentKey, error)
	// Policy, if set, reads the policy that says which checkpoints can head a bundle.
	Policy func() (*trust.Policy, error)
	// Signer, if set, reads the keys for a head that another process has left pending.
	Signer func() (HeadSigner, error)

	mu sync.Mutex
	// trusted is the last head that this process signed and committed.
	trusted head
}

// Open returns the ledger in a database, whose index it brings up to this version.
// It closes the database if it fails.
func Open(ctx context.Context, database *db.DB) (*Ledger, error) {
	l := &Ledger{DB: database}
	if err := l.Upgrade(ctx, Index); err != nil {
		database.Close()
		return nil, err
	}
	return l, nil
}

// Ping checks that the ledger can be read.
func (l *Ledger) Ping(ctx context.Context) error {
	_, err := l.Size(ctx)
	return err
}

// ErrOtherCommitmentKey means that a ledger was written under another key.
var ErrOtherCommitmentKey = errors.New("this ledger was written with another commitment key; " +
	"every process that shares a ledger needs the same keys/commitment.key")

// BindCommitmentKey ties the ledger to the first commitment key that is used
// with it. Facts made under two keys would contradict each other.
func (l *Ledger) BindCommitmentKey(ctx context.Context, check string) error {
	const name = "commitment key"
	var bound string
	read := func(s db.Session) (bool, error) {
		return s.Row(`SELECT value FROM settings WHERE name = ?`, []any{name}, &bound)
	}
	found, err := read(l.Read(ctx))
	if err != nil {
		return err
	}
	if !found {
		err = l.Write(ctx, func(tx db.Session) error {
			if err := tx.Exec(`INSERT INTO settings (name, value) VALUES (?, ?) ON CONFLICT DO NOTHING`, name, check); err != nil {
				return err
			}
			_, err := read(tx) // Another process may have been first.
			return err
		})
	}
	if err != nil || bound == check {
		return err
	}
	return ErrOtherCommitmentKey
}
