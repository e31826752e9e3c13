package auth

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// A Guard checks the tokens of the requests to an endpoint.
type Guard struct {
	Tokens *Tokens
	Log    *slog.Logger
	Scope  Scope
	// NeedsToken refuses requests without one, even from this machine.
	NeedsToken bool
}

// Ready fails if clients need a token and there is none with the guard's scope, or with
// one of the others that the endpoint has a use for.
func (g *Guard) Ready(ctx context.Context, others ...Scope) error {
	tokens, err := ListTokens(ctx, g.Tokens.ledger)
	if err != nil || !g.NeedsToken {
		return err
	}
	for _, token := range tokens {
		if token.Revoked.IsZero() && (token.Scopes.Has(g.Scope) || slices.ContainsFunc(others, token.Scopes.Has)) {
			return nil
		}
	}
	return errors.New("its clients need a token, and there is none that they could use; make one with " + createCommand(g.Scope))
}

func createCommand(scope Scope) string {
	return "counterfoil token create NAME --scope " + string(scope)
}

// Token returns the name of the request's token, which is empty if it needs none and has none.
func (g *Guard) Token(r *http.Request) (name string, d *Denial) {
	secret := secretOf(r)
	switch {
	case secret != "":
		return g.Tokens.check(r.Context(), secret, g.Scope)
	case g.NeedsToken:
		return "", &Denial{Status: http.StatusUnauthorized, Reason: "a token is needed; make one with " + createCommand(g.Scope) + " and send it as Authorization: Bearer " + TokenPrefix + "..."}
	}
	return "", nil
}

// secretOf passes over the token of another service, since exporters often send every
// backend the same headers.
func secretOf(r *http.Request) string {
	for _, value := range r.Header.Values("Authorization") {
		// Some exporters do not decode OTEL_EXPORTER_OTLP_HEADERS.
		words := strings.Fields(strings.Replace(value, "%20", " ", 1))
		if len(words) == 2 && strings.EqualFold(words[0], "Bearer") {
			words = words[1:]
		}
		if len(words) == 1 && strings.HasPrefix(words[0], TokenPrefix) {
			return words[0]
		}
	}
	return ""
}

// Admit is [Guard.Token] for an endpoint that is for programs, and for no web page.
func (g *Guard) Admit(r *http.Request) (name string, d *Denial) {
	if FromAnotherSite(r) {
		return "", &Denial{Status: http.StatusForbidden, Reason: "requests from other sites' pages are refused"}
	}
	name, d = g.Token(r)
	if d != nil && d.Cause != nil && r.Context().Err() == nil {
		g.Log.Error("cannot read the tokens", "error", d.Cause)
	}
	// A page can point a name of its own at loopback.
	if name == "" && d == nil && !IsLocal((&url.URL{Host: r.Host}).Hostname()) {
		return "", &Denial{Status: http.StatusForbidden, Reason: "the Host header does not name this machine; use localhost, or send a token"}
	}
	return name, d
}

// FromAnotherSite reports whether a request has an Origin that is not its own Host.
func FromAnotherSite(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host
}

// IsLocal reports whether a host, without its port, can only mean this machine.
func IsLocal(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
