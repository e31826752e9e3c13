package server

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
)

// tokensFresh keeps a revocation's delay well within a second.
const tokensFresh = 500 * time.Millisecond

var fromWebPage = forbidden.because("requests from web pages are refused unless they carry a token")

func (s *server) guard(scope auth.Scope, needsToken bool) *auth.Guard {
	return &auth.Guard{Tokens: s.tokens, Scope: scope, NeedsToken: needsToken}
}

func (s *server) checkTokensExist(ctx context.Context, e *endpoint, scope auth.Scope, others ...auth.Scope) error {
	err := s.guard(scope, e.needsToken).Ready(ctx, others...)
	if err == nil {
		return nil
	}
	if e.loopback() {
		return fmt.Errorf("--%s is under --require-token, so %w", e.flag, err)
	}
	return fmt.Errorf("--%s reaches beyond loopback, so %w", e.flag, err)
}

// authenticate returns the name of the request's token, which is empty if it needs none
// and has none of ours.
func (s *server) authenticate(r *http.Request, scope auth.Scope, needsToken bool) (string, *problem) {
	name, d := s.guard(scope, needsToken).Token(r)
	switch {
	case d == nil:
		return name, nil
	case d.Cause != nil:
		return "", ledgerFailed(d.Cause)
	case d.Status == http.StatusForbidden:
		return "", forbidden.because(d.Reason)
	}
	return "", unauthenticated.because(d.Reason)
}
