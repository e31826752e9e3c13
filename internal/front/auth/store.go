package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// TokenPrefix starts every token, so that scanners and people know one.
const TokenPrefix = "cft_"

// A Token lets a client in. Only the hash of its secret is stored.
type Token struct {
	Name     string `json:"name"`
	Scopes   Scopes `json:"scopes"`
	ReadOnly bool   `json:"read_only"`
	// Unscoped is set for a token that was made before there were scopes. It has those
	// that cover what it could do then.
	Unscoped bool      `json:"unscoped,omitzero"`
	Created  time.Time `json:"created"`
	// Maker is empty for a token from before makers were recorded.
	Maker string `json:"maker,omitempty"`
	// Used is when it last let a request in, to within [useInterval].
	Used time.Time `json:"last_used,omitzero"`
	// Revoked is zero while the token works.
	Revoked time.Time         `json:"revoked,omitzero"`
	Hash    [sha256.Size]byte `json:"-"`
}

// hashToken returns the stored form of a secret. Secrets are random, so a plain
// hash is enough.
func hashToken(secret string) [sha256.Size]byte { return sha256.Sum256([]byte(secret)) }

var tokenName = lazy.Regexp(`^[\pL\pN][\pL\pN_.@/-]*$`)

// CheckTokenName says why no token can have a name, if so.
func CheckTokenName(name string) error {
	if !tokenName.MatchString(name) || utf8.RuneCountInString(name) > 64 {
		return fmt.Errorf("%.80q cannot name a token; use up to 64 letters, digits and _.@/-", name)
	}
	return nil
}

// ErrNameTaken is the error of [CreateToken] for a name that was ever used.
var ErrNameTaken = errors.New("the ledger records senders by name; choose another")

// CreateToken returns the secret of a new token, which is never shown again.
func CreateToken(ctx context.Context, l *ledger.Ledger, name string, scopes Scopes, maker string) (secret string, err error) {
	if err := CheckTokenName(name); err != nil {
		return "", err
	}
	// With none stored, it would pass for an unscoped token, which has them all.
	if len(scopes) == 0 {
		return "", errNoScope
	}
	secret = TokenPrefix + rand.Text() + rand.Text()
	hash := hashToken(secret)
	return secret, l.Write(ctx, func(tx db.Session) error {
		added, err := tx.Count(`INSERT INTO tokens (hash, name, scopes, read_only, created, maker, revoked) VALUES (?, ?, ?, ?, ?, ?, 0) ON CONFLICT DO NOTHING`,
			hash[:], name, scopes.String(), db.Flag(scopes.ReadOnly()), time.Now().UnixMicro(), db.Text(maker))
		if err != nil || added > 0 {
			return err
		}
		return fmt.Errorf("a token has been named %s before, and %w", name, ErrNameTaken)
	})
}

// RevokeToken ends a token for good.
func RevokeToken(ctx context.Context, l *ledger.Ledger, name string) error {
	return l.Write(ctx, func(tx db.Session) error {
		found, err := tx.Count(`UPDATE tokens SET revoked = CASE WHEN revoked = 0 THEN ? ELSE revoked END WHERE name = ?`, time.Now().UnixMicro(), name)
		if err != nil || found > 0 {
			return err
		}
		return fmt.Errorf("there is no token named %.80q; see counterfoil token list", name)
	})
}

func recordUse(ctx context.Context, l *ledger.Ledger, name string, at time.Time) error {
	return l.Write(ctx, func(tx db.Session) error {
		return tx.Exec(`UPDATE tokens SET used = ? WHERE name = ? AND used < ?`, at.UnixMicro(), name, at.UnixMicro())
	})
}

// ListTokens returns all tokens, revoked ones too, by name.
func ListTokens(ctx context.Context, l *ledger.Ledger) (tokens []Token, err error) {
	var hash []byte
	var name, scopes, maker string
	var readOnly, created, used, revoked int64
	err = l.Read(ctx).Each(`SELECT hash, name, scopes, read_only, created, maker, used, revoked FROM tokens ORDER BY name`, nil, func() error {
		token := Token{Name: name, Maker: maker, Scopes: storedScopes(scopes, readOnly != 0), Unscoped: scopes == "", Created: time.UnixMicro(created).UTC()}
		token.ReadOnly = token.Scopes.ReadOnly()
		copy(token.Hash[:], hash)
		if used != 0 {
			token.Used = time.UnixMicro(used).UTC()
		}
		if revoked != 0 {
			token.Revoked = time.UnixMicro(revoked).UTC()
		}
		tokens = append(tokens, token)
		return nil
	}, &hash, &name, &scopes, &readOnly, &created, &maker, &used, &revoked)
	return tokens, err
}

func storedScopes(text string, readOnly bool) (scopes Scopes) {
	switch {
	case text == "" && readOnly:
		return Scopes{Read}
	case text == "":
		return Scopes{Traces, Changes, Read, Gate}
	}
	for name := range strings.SplitSeq(text, ", ") {
		scopes = append(scopes, Scope(name))
	}
	return scopes
}
