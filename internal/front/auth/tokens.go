// Package auth decides which HTTP requests get in: by their token, and without
// one by their Origin and Host.
package auth

import (
	"context"
	"crypto/sha256"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// patience is short enough that a client hears from us before it gives up.
const patience = 8 * time.Second

// A Denial is an HTTP status with its reason.
type Denial struct {
	Status int
	Reason string
}

// Tokens checks secrets against the ledger. It makes at most one query at a time,
// however many clients guess.
type Tokens struct {
	ledger  *ledger.Ledger
	fresh   time.Duration
	current atomic.Pointer[tokenSet]
	loading chan struct{}
}

type tokenSet struct {
	byHash map[[sha256.Size]byte]ledger.Token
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

// AnyUsable reports whether some token would pass [Tokens.Check].
func (t *Tokens) AnyUsable(ctx context.Context, writes bool) (bool, error) {
	tokens, err := t.ledger.Tokens(ctx)
	return slices.ContainsFunc(tokens, func(token ledger.Token) bool { return refuse(token, writes) == nil }), err
}

// Check returns the name of the token that has a secret, or why it will not do.
// The error is the ledger's.
func (t *Tokens) Check(ctx context.Context, secret string, writes bool) (name string, d *Denial, err error) {
	token, known, err := t.find(ctx, secret)
	if err != nil {
		return "", nil, err
	}
	if !known {
		return "", &Denial{http.StatusUnauthorized, "the token is not one of this ledger's; see counterfoil token list"}, nil
	}
	if d := refuse(token, writes); d != nil {
		return "", d, nil
	}
	return token.Name, nil, nil
}

func refuse(token ledger.Token, writes bool) *Denial {
	switch {
	case !token.Revoked.IsZero():
		return &Denial{http.StatusUnauthorized, "the token has been revoked; make another with counterfoil token create NAME"}
	case writes && token.ReadOnly:
		return &Denial{http.StatusForbidden, "the token is read-only; use one that was made without --read-only"}
	}
	return nil
}

// find reads the ledger again before it calls a token unknown, so a new one works at once.
func (t *Tokens) find(ctx context.Context, secret string) (token ledger.Token, known bool, err error) {
	// The set is taken first, so that it is never newer than the question.
	hash := ledger.HashToken(secret)
	set := t.current.Load()
	asked := time.Now()
	if token, known = set.byHash[hash]; known && asked.Sub(set.asOf) < t.fresh {
		return token, true, nil
	}
	if set, err = t.newerThan(ctx, asked); err != nil {
		return token, false, err
	}
	token, known = set.byHash[hash]
	return token, known, nil
}

func (t *Tokens) newerThan(ctx context.Context, moment time.Time) (*tokenSet, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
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
	set := &tokenSet{byHash: map[[sha256.Size]byte]ledger.Token{}, asOf: time.Now()}
	tokens, err := t.ledger.Tokens(ctx)
	if err != nil {
		return nil, err
	}
	for _, token := range tokens {
		set.byHash[token.Hash] = token
	}
	t.current.Store(set)
	return set, nil
}
