package ledger

import (
	"context"
	"crypto/sha256"
	"time"
)

// A SignIn is a person's session in the console.
type SignIn struct {
	Hash       [sha256.Size]byte
	Name, Role string
	Expires    time.Time
}

// AddSignIn stores a session, and forgets those that have expired.
func (l *Ledger) AddSignIn(ctx context.Context, s SignIn) error {
	return l.write(ctx, func(tx session) error {
		if err := tx.exec(`DELETE FROM sign_ins WHERE expires <= ?`, time.Now().UnixMicro()); err != nil {
			return err
		}
		return tx.exec(`INSERT INTO sign_ins (hash, name, role, expires) VALUES (?, ?, ?, ?)`, s.Hash[:], s.Name, s.Role, s.Expires.UnixMicro())
	})
}

// FindSignIn returns a session, or nil if it has ended.
func (l *Ledger) FindSignIn(ctx context.Context, hash [sha256.Size]byte) (*SignIn, error) {
	s := SignIn{Hash: hash}
	var expires int64
	found, err := l.read(ctx).row(`SELECT name, role, expires FROM sign_ins WHERE hash = ? AND expires > ?`,
		[]any{hash[:], time.Now().UnixMicro()}, &s.Name, &s.Role, &expires)
	if !found || err != nil {
		return nil, err
	}
	s.Expires = time.UnixMicro(expires).UTC()
	return &s, nil
}

// EndSignIn ends a session.
func (l *Ledger) EndSignIn(ctx context.Context, hash [sha256.Size]byte) error {
	return l.write(ctx, func(tx session) error { return tx.exec(`DELETE FROM sign_ins WHERE hash = ?`, hash[:]) })
}
