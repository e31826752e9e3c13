package server

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
	"github.com/counterfoil-dev/counterfoil/internal/front/console"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
)

// contentPolicy allows our own style sheet and icon, and no script at all.
const contentPolicy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// forwardAuthPath answers reverse proxies, which pass on their own clients'
// method, Host and credentials.
const forwardAuthPath = "/v1/forward-auth"

const gatePath = "/v1/gate"

// A gateway is the one way to the routes of --listen, so none can go unguarded.
type gateway struct {
	*server
	mux *http.ServeMux
	// calls and pages are by pattern. A call takes a token or a session, and a
	// page only a session.
	calls map[string]http.Handler
	pages map[string]console.Route
}

func (s *server) newGateway() *gateway {
	g := &gateway{server: s, mux: http.NewServeMux(), pages: s.console.Routes(), calls: map[string]http.Handler{
		"GET /metrics":   s.metrics.handler,
		"GET /v1/status": http.HandlerFunc(s.status),
	}}
	maps.Copy(g.calls, s.parts.Routes)
	for pattern, handler := range g.calls {
		g.mux.Handle(pattern, handler)
	}
	for pattern, page := range g.pages {
		g.mux.Handle(pattern, page.Handler)
	}
	return g
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	if g.probe(w, r) {
		return
	}
	_, pattern := g.mux.Handler(r)
	if pattern == forwardAuthPath {
		g.mux.ServeHTTP(w, r)
		return
	}
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	switch page, isPage := g.pages[pattern]; {
	case isPage:
		g.servePage(w, r, page.Needs, g.mux)
	case r.URL.Path == "/v1/traces":
		g.refuseCall(w, r, notFound.because("this is the API; send traces to the address of --otlp-http"))
	case pattern != "" || !reads(r) || strings.HasPrefix(r.URL.Path, "/v1/"):
		ctx, p := g.admitCall(r)
		if p != nil {
			g.refuseCall(w, r, p)
			return
		}
		g.mux.ServeHTTP(w, r.WithContext(ctx))
	default:
		g.servePage(w, r, signin.Viewer, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			g.console.Refuse(w, r, http.StatusNotFound, "There is no page at this address.")
		}))
	}
}

// scopeOf returns what a call needs. Apart from the gate, all that write report changes or recalls.
func scopeOf(r *http.Request) auth.Scope {
	if r.URL.Path == gatePath || strings.HasPrefix(r.URL.Path, gatePath+"/") {
		return auth.Gate
	}
	if reads(r) {
		return auth.Read
	}
	return auth.Changes
}

// admitCall returns a context with the token or the person that lets a call in.
func (g *gateway) admitCall(r *http.Request) (context.Context, *problem) {
	scope := scopeOf(r)
	// The gate knows an agent by its token, so no session can stand in for one.
	if token, p := g.authenticate(r, scope, scope == auth.Gate || r.Header.Get("Cookie") == ""); token != "" || p != nil {
		return auth.WithTokenName(r.Context(), token), p
	}
	if p := g.checkSite(r); p != nil {
		return nil, p
	}
	person, p := g.who(r)
	switch {
	case p != nil:
		return nil, p
	case person == nil:
		token, p := g.authenticate(r, scope, true)
		return auth.WithTokenName(r.Context(), token), p
	case !reads(r) && person.Role < signin.Admin:
		return nil, forbidden.because("this needs a token with the scope changes, or the role admin")
	}
	return signin.With(r.Context(), person), nil
}

func (g *gateway) servePage(w http.ResponseWriter, r *http.Request, needs signin.Role, page http.Handler) {
	if p := g.checkSite(r); p != nil {
		g.refuseCall(w, r, p)
		return
	}
	if needs == signin.Anyone {
		page.ServeHTTP(w, r)
		return
	}
	person, p := g.who(r)
	r = r.WithContext(signin.With(r.Context(), person))
	switch {
	case p != nil:
		g.logProblem(r, p)
		g.console.Refuse(w, r, p.http, "The ledger is unavailable, and the server's log says why. Try again shortly.")
	case person == nil && reads(r):
		http.Redirect(w, r, "/sign-in?next="+url.QueryEscape(r.URL.RequestURI()), http.StatusSeeOther)
	case person == nil:
		g.console.Refuse(w, r, http.StatusUnauthorized, "You are not signed in, or your session has ended. Nothing was changed.")
	case person.Role < needs:
		g.console.Refuse(w, r, http.StatusForbidden, "This needs the role "+needs.String()+", and yours is "+person.Role.String()+".")
	default:
		page.ServeHTTP(w, r)
	}
}

func (g *gateway) who(r *http.Request) (*signin.Person, *problem) {
	ctx, cancel := context.WithTimeout(r.Context(), ledgerTimeout)
	defer cancel()
	person, err := g.sessions.Who(r.WithContext(ctx))
	if err != nil {
		return nil, ledgerFailed(err)
	}
	return person, nil
}

var crossOrigin http.CrossOriginProtection

// checkSite keeps other sites' pages from using a session, directly or by
// pointing a name of theirs at this server.
func (g *gateway) checkSite(r *http.Request) *problem {
	host := strings.ToLower(strings.TrimSuffix((&url.URL{Host: r.Host}).Hostname(), "."))
	public := g.sessions.Public()
	if !auth.IsLocal(host) && (public == nil || host != public.Hostname()) {
		return forbidden.because("the Host header does not name this server; use localhost or the address in console.url, or send a token")
	}
	if public != nil && r.Header.Get("Origin") == public.String() {
		return nil // A proxy may have changed the Host header.
	}
	if auth.FromAnotherSite(r) || crossOrigin.Check(r) != nil {
		return fromWebPage
	}
	return nil
}
