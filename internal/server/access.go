package server

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/ledger"
)

func (s *server) checkTokensExist(ctx context.Context, e *endpoint, toSend bool) error {
	if !e.needsToken || !toSend && s.door.HasProvider() {
		return nil
	}
	tokens, err := s.ledger.Tokens(ctx)
	if err != nil || slices.ContainsFunc(tokens, func(t ledger.Token) bool { return t.Revoked.IsZero() && (!toSend || !t.ReadOnly) }) {
		return err
	}
	why := "reaches beyond loopback"
	if e.loopback() {
		why = "is under --require-token"
	}
	return fmt.Errorf("--%s %s, so its clients need a token, and there is none that they could use; make one with counterfoil token create NAME", e.flag, why)
}

// authenticate returns the name of the request's token, which is empty if it
// needs none and has none of ours. Exporters often send every backend the same
// headers, so another's credentials are no error.
func (s *server) authenticate(e *endpoint, r *http.Request, writes bool) (string, *problem) {
	secret := bearerToken(r)
	if secret == "" && !e.needsToken {
		return "", nil
	}
	if secret == "" {
		return "", noToken
	}
	return s.checkToken(r.Context(), secret, writes)
}

var noToken = unauthenticated.because("a token is needed; make one with counterfoil token create NAME and send it as Authorization: Bearer " + ledger.TokenPrefix + "...")

// checkToken returns the name of the token that has a secret.
func (s *server) checkToken(ctx context.Context, secret string, writes bool) (string, *problem) {
	token, known, err := s.tokens.find(ctx, secret)
	switch {
	case err != nil:
		return "", ledgerFailed(err)
	case !known:
		return "", unauthenticated.because("the token is not one of this ledger's; see counterfoil token list")
	case !token.Revoked.IsZero():
		return "", unauthenticated.because("the token has been revoked; make another with counterfoil token create NAME")
	case writes && token.ReadOnly:
		return "", forbidden.because("the token is read-only; use one that was made without --read-only")
	}
	return token.Name, nil
}

func bearerToken(r *http.Request) string {
	for _, value := range r.Header.Values("Authorization") {
		// Some exporters do not decode OTEL_EXPORTER_OTLP_HEADERS.
		words := strings.Fields(strings.Replace(value, "%20", " ", 1))
		if len(words) == 2 && strings.EqualFold(words[0], "Bearer") {
			words = words[1:]
		}
		if len(words) == 1 && strings.HasPrefix(words[0], ledger.TokenPrefix) {
			return words[0]
		}
	}
	return ""
}

var fromWebPage = forbidden.because("requests from web pages are refused unless they carry a token")

// tokensFresh keeps a revocation's delay well within a second.
const tokensFresh = 500 * time.Millisecond

// A tokenCache makes at most one query at a time, however many clients guess.
type tokenCache struct {
	ledger  *ledger.Ledger
	current atomic.Pointer[tokenSet]
	loading chan struct{}
}

type tokenSet struct {
	byHash map[[sha256.Size]byte]ledger.Token
	// asOf is when the query began.
	asOf time.Time
}

func newTokenCache(l *ledger.Ledger) *tokenCache {
	c := &tokenCache{ledger: l, loading: make(chan struct{}, 1)}
	c.current.Store(new(tokenSet))
	return c
}

// find reads the ledger again before it calls a token unknown, so a new one works at once.
func (c *tokenCache) find(ctx context.Context, secret string) (token ledger.Token, known bool, err error) {
	hash, asked, set := ledger.HashToken(secret), time.Now(), c.current.Load()
	if token, known = set.byHash[hash]; known && asked.Sub(set.asOf) < tokensFresh {
		return token, true, nil
	}
	if set, err = c.newerThan(ctx, asked); err != nil {
		return token, false, err
	}
	token, known = set.byHash[hash]
	return token, known, nil
}

func (c *tokenCache) newerThan(ctx context.Context, moment time.Time) (*tokenSet, error) {
	ctx, cancel := context.WithTimeout(ctx, ledgerPatience)
	defer cancel()
	select {
	case c.loading <- struct{}{}:
		defer func() { <-c.loading }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if set := c.current.Load(); set.asOf.After(moment) {
		return set, nil
	}
	set := &tokenSet{byHash: map[[sha256.Size]byte]ledger.Token{}, asOf: time.Now()}
	tokens, err := c.ledger.Tokens(ctx)
	if err != nil {
		return nil, err
	}
	for _, token := range tokens {
		set.byHash[token.Hash] = token
	}
	c.current.Store(set)
	return set, nil
}
