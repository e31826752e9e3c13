package auth

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Guard stands before an endpoint that is for programs, and for no web page.
type Guard struct {
	Tokens *Tokens
	Log    *slog.Logger
	// NeedsToken refuses requests without one, even from this machine.
	NeedsToken bool
	// Writes refuses read-only tokens.
	Writes bool
	// IgnoresForeign takes a bearer token of another service for none, and not for a wrong one.
	IgnoresForeign bool
}

// Admit returns the name of the request's token, which is empty if it needs none
// and has none.
func (g *Guard) Admit(r *http.Request) (name string, d *Denial) {
	if FromAnotherSite(r) {
		return "", &Denial{http.StatusForbidden, "requests from other sites' pages are refused"}
	}
	if secret := g.bearer(r); secret != "" {
		return g.check(r.Context(), secret)
	}
	if g.NeedsToken {
		create := "counterfoil token create NAME"
		if !g.Writes {
			create += " --read-only"
		}
		return "", &Denial{http.StatusUnauthorized, "a token is needed; make one with " + create + " and send it as Authorization: Bearer"}
	}
	// A page can point a name of its own at loopback.
	if !IsLocal((&url.URL{Host: r.Host}).Hostname()) {
		return "", &Denial{http.StatusForbidden, "the Host header does not name this machine; use localhost, or send a token"}
	}
	return "", nil
}

func (g *Guard) bearer(r *http.Request) string {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	secret = strings.TrimSpace(secret)
	if !strings.EqualFold(scheme, "Bearer") || g.IgnoresForeign && !strings.HasPrefix(secret, ledger.TokenPrefix) {
		return ""
	}
	return secret
}

func (g *Guard) check(ctx context.Context, secret string) (string, *Denial) {
	name, d, err := g.Tokens.Check(ctx, secret, g.Writes)
	if err == nil {
		return name, d
	}
	if !errors.Is(err, context.Canceled) {
		g.Log.Error("cannot read the tokens", "error", err)
	}
	return "", &Denial{http.StatusServiceUnavailable, "the ledger is unavailable, and the server's log says why; try again shortly"}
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
