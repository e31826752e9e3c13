package signin

import (
	"context"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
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
		return tx.Exec(`INSERT INTO sign_ins (hash, name, role, subject, link, expires) VALUES (?, ?, ?, ?, ?, ?)`,
			hash, p.Name, p.Role.String(), p.Subject, p.link, expires.UnixMicro())
	})
}

// findSession returns who is signed in with a session, or nil if it has ended.
func findSession(ctx context.Context, l *ledger.Ledger, hash []byte, via string) (*Person, error) {
	p := &Person{Via: via}
	var role, maker string
	now := time.Now().UnixMicro()
	found, err := l.Read(ctx).Row(`SELECT s.name, s.role, s.subject, s.link, coalesce(k.maker, '') FROM sign_ins s LEFT JOIN sign_in_links k ON k.hash = s.link
		WHERE s.hash = ? AND s.expires > ? AND (s.link IS NULL OR k.revoked = 0 AND k.expires > ?)`, []any{hash, now, now}, &p.Name, &role, &p.Subject, &p.link, &maker)
	if !found || err != nil {
		return nil, err
	}
	p.Role = roleNamed(role)
	if len(p.link) > 0 {
		p.Via = "link made by " + maker
	}
	return p, nil
}

// roleNamed returns Anyone for what is not a role.
func roleNamed(name string) Role { return Role(max(0, slices.Index(roleNames, name))) }

func endSession(ctx context.Context, l *ledger.Ledger, hash []byte) error {
	return l.Write(ctx, func(tx db.Session) error { return tx.Exec(`DELETE FROM sign_ins WHERE hash = ?`, hash) })
}
