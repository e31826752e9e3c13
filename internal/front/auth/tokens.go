// Package auth decides which HTTP requests get in: by their token, and without
// one by their Origin and Host.
package auth

import (
	"context"
	"crypto/sha256"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// timeout is short enough that a client hears from us before it gives up.
const timeout = 8 * time.Second

// A Denial is an HTTP status with its reason.
type Denial struct {
	Status int
	Reason string
	// Cause is the ledger's error, which is for the log alone.
	Cause error
}

// Tokens checks secrets against the ledger. It makes at most one query at a time,
// however many clients guess.
type Tokens struct {
	ledger  *ledger.Ledger
	fresh   time.Duration
	current atomic.Pointer[tokenSet]
	loading chan struct{}
	// recorded has, by name, when this process last wrote down a token's use.
	recorded sync.Map
}

type tokenSet struct {
	byHash map[[sha256.Size]byte]Token
	// asOf is when the query began.
	asOf time.Time
}

// NewTokens remembers what it has read for as long as fresh, which is therefore
// how late a revocation can hold. With zero it holds at once.
func NewTokens(l *ledger.Ledger, fresh time.Duration) *Tokens {
	t := &Tokens{ledger: l, fresh: fresh, loading: make(chan struct{}, 1)}
	t.current.Store(new(tokenSet))
	return t
}

// check returns the name of the token that has a secret, or why it will not do. It reads
// the ledger again before it calls a token unknown, so a new one works at once.
func (t *Tokens) check(ctx context.Context, secret string, scope Scope) (name string, d *Denial) {
	hash, set := hashToken(secret), t.current.Load()
	token, known := set.byHash[hash]
	if !known || time.Since(set.asOf) >= t.fresh {
		set, err := t.newerThan(ctx, time.Now())
		if err != nil {
			return "", &Denial{http.StatusServiceUnavailable, "the ledger is unavailable, and the server's log says why; send the request again shortly", err}
		}
		token, known = set.byHash[hash]
	}
	if !known {
		return "", &Denial{Status: http.StatusUnauthorized, Reason: "the token is not one of this ledger's; see counterfoil token list"}
	}
	if d := refuse(token, scope); d != nil {
		return "", d
	}
	t.noteUse(token.Name)
	return token.Name, nil
}

// useInterval is how often a process writes down that a token is in use.
const useInterval = time.Minute

// noteUse writes in the background, so that no request waits for it or fails by it.
func (t *Tokens) noteUse(name string) {
	now := time.Now()
	last, known := t.recorded.LoadOrStore(name, now)
	if known && (now.Sub(last.(time.Time)) < useInterval || !t.recorded.CompareAndSwap(name, last, now)) {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		_ = recordUse(ctx, t.ledger, name, now) // A later request writes it again.
	}()
}

func refuse(token Token, scope Scope) *Denial {
	switch {
	case !token.Revoked.IsZero():
		return &Denial{Status: http.StatusUnauthorized, Reason: "the token has been revoked; make another with " + createCommand(scope)}
	case !token.Scopes.Has(scope):
		return &Denial{Status: http.StatusForbidden, Reason: "the token lacks the scope " + string(scope) + "; make one that has it with " + createCommand(scope)}
	}
	return nil
}

func (t *Tokens) newerThan(ctx context.Context, moment time.Time) (*tokenSet, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	select {
	case t.loading <- struct{}{}:
		defer func() { <-t.loading }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if set := t.current.Load(); set.asOf.After(moment) {
		return set, nil
	}
	set := &tokenSet{byHash: map[[sha256.Size]byte]Token{}, asOf: time.Now()}
	tokens, err := ListTokens(ctx, t.ledger)
	if err != nil {
		return nil, err
	}
	for _, token := range tokens {
		set.byHash[token.Hash] = token
	}
	t.current.Store(set)
	return set, nil
}
