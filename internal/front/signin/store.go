package signin

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A session is a person's sign-in in the console.
type session struct {
	Hash       [sha256.Size]byte
	Name, Role string
	Expires    time.Time
}

// addSession stores a session, and forgets those that have expired.
func addSession(ctx context.Context, l *ledger.Ledger, s session) error {
	return l.Write(ctx, func(tx db.Session) error {
		if err := tx.Exec(`DELETE FROM sign_ins WHERE expires <= ?`, time.Now().UnixMicro()); err != nil {
			return err
		}
		return tx.Exec(`INSERT INTO sign_ins (hash, name, role, expires) VALUES (?, ?, ?, ?)`, s.Hash[:], s.Name, s.Role, s.Expires.UnixMicro())
	})
}

// findSession returns a session, or nil if it has ended.
func findSession(ctx context.Context, l *ledger.Ledger, hash [sha256.Size]byte) (*session, error) {
	s := session{Hash: hash}
	var expires int64
	found, err := l.Read(ctx).Row(`SELECT name, role, expires FROM sign_ins WHERE hash = ? AND expires > ?`,
		[]any{hash[:], time.Now().UnixMicro()}, &s.Name, &s.Role, &expires)
	if !found || err != nil {
		return nil, err
	}
	s.Expires = time.UnixMicro(expires).UTC()
	return &s, nil
}

// endSession ends a session.
func endSession(ctx context.Context, l *ledger.Ledger, hash [sha256.Size]byte) error {
	return l.Write(ctx, func(tx db.Session) error { return tx.Exec(`DELETE FROM sign_ins WHERE hash = ?`, hash[:]) })
}
