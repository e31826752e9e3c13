package signin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

const linkPath = "/sign-in?key="

// LinkLifetime is how long a link works unless its maker says otherwise.
const LinkLifetime = 30 * 24 * time.Hour

// A Link signs one person in, as often as they open it, where there is no identity provider.
type Link struct {
	Name    string    `json:"name"`
	Role    string    `json:"role"`
	Maker   string    `json:"maker"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	Used    time.Time `json:"last_used,omitzero"`
	Revoked time.Time `json:"revoked,omitzero"`
}

// State is active, revoked or expired.
func (k Link) State() string {
	switch {
	case !k.Revoked.IsZero():
		return "revoked"
	case time.Now().After(k.Expires):
		return "expired"
	}
	return "active"
}

func hashKey(key string) []byte {
	sum := sha256.Sum256([]byte(key))
	return sum[:]
}

// personOf gives the same for names that approvals take for the same.
func personOf(name string) string { return strings.ToLower(strings.ToUpper(strings.TrimSpace(name))) }

// CreateLink returns the path and query of a new link, which are never shown again. What
// is wrong with the request is a [Refusal].
func CreateLink(ctx context.Context, l *ledger.Ledger, name, role, maker string, lifetime time.Duration) (path string, err error) {
	name = usableName(name)
	switch {
	case name == "":
		return "", Refusal("give the person's name or email address, in up to 256 ordinary characters")
	case personOf(name) == Operator:
		return "", Refusal("the name operator belongs to the link that serve prints; give the person's own name")
	case roleNamed(role) == Anyone:
		return "", Refusal(fmt.Sprintf("%.40q is not a role; use viewer, approver or admin", role))
	case lifetime <= 0:
		return "", Refusal("say for how long the link works, such as 720h")
	}
	key, now := rand.Text()+rand.Text(), time.Now()
	return linkPath + key, l.Write(ctx, func(tx db.Session) error {
		if err := tx.Exec(`DELETE FROM sign_in_links WHERE person = ? AND (revoked > 0 OR expires <= ?)`, personOf(name), now.UnixMicro()); err != nil {
			return err
		}
		added, err := tx.Count(`INSERT INTO sign_in_links (person, name, role, hash, maker, created, expires, used, revoked)
			VALUES (?, ?, ?, ?, ?, ?, ?, 0, 0) ON CONFLICT DO NOTHING`,
			personOf(name), name, role, hashKey(key), db.Text(maker), now.UnixMicro(), now.Add(lifetime).UnixMicro())
		if err != nil || added > 0 {
			return err
		}
		return Refusal("there is already a link for " + name + "; to replace it or change their role, revoke it first")
	})
}

// RevokeLink ends a person's link, and the sessions that it began.
func RevokeLink(ctx context.Context, l *ledger.Ledger, name string) error {
	return l.Write(ctx, func(tx db.Session) error {
		found, err := tx.Count(`UPDATE sign_in_links SET revoked = CASE WHEN revoked = 0 THEN ? ELSE revoked END WHERE person = ?`,
			time.Now().UnixMicro(), db.Text(personOf(name)))
		if err != nil || found > 0 {
			return err
		}
		return Refusal(fmt.Sprintf("no one named %.80q has a link; check the name in the list of links", name))
	})
}

// ListLinks returns each person's latest link, by name.
func ListLinks(ctx context.Context, l *ledger.Ledger) (links []Link, err error) {
	var k Link
	var created, expires, used, revoked int64
	moment := func(micros int64) time.Time {
		if micros == 0 {
			return time.Time{}
		}
		return time.UnixMicro(micros).UTC()
	}
	err = l.Read(ctx).Each(`SELECT name, role, maker, created, expires, used, revoked FROM sign_in_links ORDER BY person`, nil, func() error {
		k.Created, k.Expires, k.Used, k.Revoked = moment(created), moment(expires), moment(used), moment(revoked)
		links = append(links, k)
		return nil
	}, &k.Name, &k.Role, &k.Maker, &created, &expires, &used, &revoked)
	return links, err
}

// useLink writes to the ledger only for a key that works.
func useLink(ctx context.Context, l *ledger.Ledger, key string) (Person, error) {
	p, now := Person{link: hashKey(key)}, time.Now().UnixMicro()
	var role string
	found, err := l.Read(ctx).Row(`SELECT name, role FROM sign_in_links WHERE hash = ? AND revoked = 0 AND expires > ?`, []any{p.link, now}, &p.Name, &role)
	if err != nil {
		return p, err
	}
	if !found {
		return p, Refusal("That sign-in link does not work. It may be cut short, expired or revoked: ask an admin for a new one. The link that serve prints changes each time that it starts.")
	}
	p.Role = roleNamed(role)
	return p, l.Write(ctx, func(tx db.Session) error {
		return tx.Exec(`UPDATE sign_in_links SET used = ? WHERE hash = ?`, now, p.link)
	})
}
