package server

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

func (s *server) checkTokensExist(ctx context.Context, e *endpoint, toSend bool) error {
	if !e.needsToken || !toSend && s.door.HasProvider() {
		return nil
	}
	if usable, err := s.tokens.AnyUsable(ctx, toSend); err != nil || usable {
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
	name, d, err := s.tokens.Check(ctx, secret, writes)
	switch {
	case err != nil:
		return "", ledgerFailed(err)
	case d == nil:
		return name, nil
	case d.Status == http.StatusForbidden:
		return "", forbidden.because(d.Reason)
	}
	return "", unauthenticated.because(d.Reason)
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
