package signin

import (
	"context"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// addSession stores a session and the person's other names, and forgets those that have expired.
func addSession(ctx context.Context, l *ledger.Ledger, hash []byte, p Person, aliases []string, expires time.Time) error {
	return l.Write(ctx, func(tx db.Session) error {
		if err := tx.Exec(`DELETE FROM sign_ins WHERE expires <= ?`, time.Now().UnixMicro()); err != nil {
			return err
		}
		if err := plan.RecordNames(tx, p.Name, aliases); err != nil {
			return err
		}
		return tx.Exec(`INSERT INTO sign_ins (hash, name, role, subject, expires) VALUES (?, ?, ?, ?, ?)`, hash, p.Name, p.Role.String(), p.Subject, expires.UnixMicro())
	})
}

// findSession returns who is signed in with a session, or nil if it has ended.
func findSession(ctx context.Context, l *ledger.Ledger, hash []byte, via string) (*Person, error) {
	var name, role, subject string
	found, err := l.Read(ctx).Row(`SELECT name, role, subject FROM sign_ins WHERE hash = ? AND expires > ?`, []any{hash, time.Now().UnixMicro()}, &name, &role, &subject)
	if !found || err != nil {
		return nil, err
	}
	return &Person{name, Role(max(0, slices.Index(roleNames, role))), via, subject}, nil
}

func endSession(ctx context.Context, l *ledger.Ledger, hash []byte) error {
	return l.Write(ctx, func(tx db.Session) error { return tx.Exec(`DELETE FROM sign_ins WHERE hash = ?`, hash) })
}
