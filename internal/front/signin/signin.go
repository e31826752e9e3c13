// Package signin tells who is at a browser: the holder of the link that serve
// prints on loopback or of one that an admin made, or someone whom an OIDC provider
// vouches for. Sessions are kept in the ledger, so every replica knows them.
package signin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Role includes those before it.
type Role int

// The roles. Anyone is someone who has not signed in.
const (
	Anyone Role = iota
	Viewer
	Approver
	Admin
)

var roleNames = []string{"anyone", "viewer", "approver", "admin"}

func (r Role) String() string { return roleNames[r] }

// Operator is the one person whom the link that serve prints signs in.
const Operator = "operator"

// A Person is someone who is signed in.
type Person struct {
	Name string
	Role Role
	// Via is "link" for the operator, "link made by NAME", or the OIDC issuer.
	Via string
	// Subject is the provider's own id for them, if there is a provider.
	Subject string
	// link is the hash of the [Link] that they came by, if any.
	link []byte
}

type personKey struct{}

// With returns a context that carries a person.
func With(ctx context.Context, p *Person) context.Context {
	return context.WithValue(ctx, personKey{}, p)
}

// From returns the person in a context, or nil.
func From(ctx context.Context) *Person {
	p, _ := ctx.Value(personKey{}).(*Person)
	return p
}

// A Refusal tells the person why they were not let in.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Sessions starts, finds and ends the sessions of browsers.
type Sessions struct {
	ledger   *ledger.Ledger
	lifetime time.Duration
	// public is nil unless the settings give the console's address.
	public *url.URL
	// With a provider there is no key and no link works: with both, one person could be two.
	provider *provider
	key      string
	via      string
	// terms goes into every session's hash, so that a change in who may enter
	// ends all sessions.
	terms string
}

// New returns the sessions of a console. With no provider in the settings, people
// sign in by links, and on loopback the operator has one.
func New(settings Settings, l *ledger.Ledger, loopback bool) (*Sessions, error) {
	s := &Sessions{ledger: l, lifetime: settings.Session}
	if settings.URL != "" {
		s.public, _ = url.Parse(strings.ToLower(strings.TrimSuffix(settings.URL, "/"))) // Checked with the settings.
	}
	switch o := settings.OIDC; {
	case o.Issuer != "":
		if s.public == nil && !loopback {
			return nil, Refusal("--listen reaches beyond loopback, so OIDC needs console.url, the address at which browsers reach the console")
		}
		if _, err := o.ClientSecret(); err != nil {
			return nil, fmt.Errorf("cannot read console.oidc.client_secret_file: %w", err)
		}
		s.provider = newProvider(o)
		s.via = o.Issuer
		s.terms = fmt.Sprintf("%q", []any{o.Issuer, o.ClientID, o.NameClaim, o.RolesClaim, o.Viewers, o.Approvers, o.Admins, nameClaims})
	case loopback:
		s.key = rand.Text()
		s.via = "link"
		s.terms = "link"
	default:
		s.terms = "links beyond loopback" // No session of the operator's counts here.
	}
	return s, nil
}

// Public returns the console's address as the settings give it, or nil.
func (s *Sessions) Public() *url.URL { return s.public }

// HasProvider reports whether people sign in with OIDC.
func (s *Sessions) HasProvider() bool { return s.provider != nil }

// Link returns the path and query that sign the operator in, or "".
func (s *Sessions) Link() string {
	if s.key == "" {
		return ""
	}
	return linkPath + s.key
}

// Admit signs in the holder of a link's key.
func (s *Sessions) Admit(w http.ResponseWriter, r *http.Request, key string) error {
	if s.provider != nil {
		return Refusal("Sign-in links do not work here, because an identity provider is set up. Continue with single sign-on.")
	}
	if same(s.key, key) {
		return s.start(w, r, Person{Name: Operator, Role: Admin}, nil)
	}
	person, err := useLink(r.Context(), s.ledger, key)
	if err != nil {
		return err
	}
	return s.start(w, r, person, nil)
}

const wantedCookie = "counterfoil-wanted"

// Remember notes the page that a browser wanted, since a link is opened from elsewhere.
func (s *Sessions) Remember(w http.ResponseWriter, r *http.Request, next string) {
	s.setCookie(w, r, wantedCookie, url.QueryEscape(LocalPath(next)), attemptLifetime)
}

// Wanted returns that page once, or else "/".
func (s *Sessions) Wanted(w http.ResponseWriter, r *http.Request) string {
	next, _ := url.QueryUnescape(s.cookie(r, wantedCookie)) // What is damaged is no path.
	if next != "" {
		s.setCookie(w, r, wantedCookie, "", -time.Second)
	}
	return LocalPath(next)
}

// Address returns the whole address of a path, as the request's browser sees the console.
func (s *Sessions) Address(r *http.Request, path string) string { return s.origin(r) + path }

func (s *Sessions) start(w http.ResponseWriter, r *http.Request, p Person, aliases []string) error {
	secret := rand.Text() + rand.Text()
	if err := addSession(r.Context(), s.ledger, s.hash(secret), p, aliases, time.Now().Add(s.lifetime)); err != nil {
		return err
	}
	s.setCookie(w, r, sessionCookie, secret, s.lifetime)
	return nil
}

func (s *Sessions) hash(secret string) []byte {
	sum := sha256.Sum256([]byte(s.terms + "\x00" + secret))
	return sum[:]
}

// Who returns the person behind a request, or nil.
func (s *Sessions) Who(r *http.Request) (*Person, error) {
	secret := s.cookie(r, sessionCookie)
	if secret == "" {
		return nil, nil
	}
	return findSession(r.Context(), s.ledger, s.hash(secret), s.via)
}

// End ends the request's session, on every replica.
func (s *Sessions) End(w http.ResponseWriter, r *http.Request) error {
	if err := endSession(r.Context(), s.ledger, s.hash(s.cookie(r, sessionCookie))); err != nil {
		return err
	}
	s.setCookie(w, r, sessionCookie, "", -time.Second)
	return nil
}

const sessionCookie = "counterfoil"

// origin is the address at which the request's browser sees the console.
func (s *Sessions) origin(r *http.Request) string {
	switch {
	case s.public != nil:
		return s.public.String()
	case r.TLS != nil:
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

func (s *Sessions) secure(r *http.Request) bool { return strings.HasPrefix(s.origin(r), "https:") }

// cookieName keeps sibling domains from setting the cookie. It names the port,
// because browsers share cookies among the servers of one host.
func (s *Sessions) cookieName(r *http.Request, name string) string {
	if origin, err := url.Parse(s.origin(r)); err == nil && origin.Port() != "" {
		name += "-" + origin.Port()
	}
	if s.secure(r) {
		return "__Host-" + name
	}
	return name
}

func (s *Sessions) cookie(r *http.Request, name string) string {
	cookie, err := r.Cookie(s.cookieName(r, name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (s *Sessions) setCookie(w http.ResponseWriter, r *http.Request, name, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: s.cookieName(r, name), Value: value, Path: "/", MaxAge: int(lifetime / time.Second),
		HttpOnly: true, Secure: s.secure(r), SameSite: http.SameSiteLaxMode,
	})
}

// LocalPath returns a path to go on to, or "/" if it could lead to another site.
func LocalPath(path string) string {
	u, err := url.Parse(path)
	if err != nil || len(path) > 2000 || !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") || strings.Contains(u.Path, `\`) {
		return "/"
	}
	return path
}
