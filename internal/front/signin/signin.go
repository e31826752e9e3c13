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
	d := &Sessions{ledger: l, lifetime: settings.Session}
	if settings.URL != "" {
		d.public, _ = url.Parse(strings.ToLower(strings.TrimSuffix(settings.URL, "/"))) // Checked with the settings.
	}
	switch o := settings.OIDC; {
	case o.Issuer != "":
		if d.public == nil && !loopback {
			return nil, Refusal("--listen reaches beyond loopback, so OIDC needs console.url, the address at which browsers reach the console")
		}
		if _, err := o.ClientSecret(); err != nil {
			return nil, fmt.Errorf("cannot read console.oidc.client_secret_file: %w", err)
		}
		d.provider = newProvider(o)
		d.via = o.Issuer
		d.terms = fmt.Sprintf("%q", []any{o.Issuer, o.ClientID, o.NameClaim, o.RolesClaim, o.Viewers, o.Approvers, o.Admins, nameClaims})
	case loopback:
		d.key = rand.Text()
		d.via = "link"
		d.terms = "link"
	default:
		d.terms = "links beyond loopback" // No session of the operator's counts here.
	}
	return d, nil
}

// Public returns the console's address as the settings give it, or nil.
func (d *Sessions) Public() *url.URL { return d.public }

// HasProvider reports whether people sign in with OIDC.
func (d *Sessions) HasProvider() bool { return d.provider != nil }

// Link returns the path and query that sign the operator in, or "".
func (d *Sessions) Link() string {
	if d.key == "" {
		return ""
	}
	return linkPath + d.key
}

// Admit signs in the holder of a link's key.
func (d *Sessions) Admit(w http.ResponseWriter, r *http.Request, key string) error {
	if d.provider != nil {
		return Refusal("Sign-in links do not work here, because an identity provider is set up. Continue with single sign-on.")
	}
	if same(d.key, key) {
		return d.start(w, r, Person{Name: Operator, Role: Admin}, nil)
	}
	person, err := useLink(r.Context(), d.ledger, key)
	if err != nil {
		return err
	}
	return d.start(w, r, person, nil)
}

const wantedCookie = "counterfoil-wanted"

// Remember notes the page that a browser wanted, since a link is opened from elsewhere.
func (d *Sessions) Remember(w http.ResponseWriter, r *http.Request, next string) {
	d.setCookie(w, r, wantedCookie, url.QueryEscape(LocalPath(next)), attemptLifetime)
}

// Wanted returns that page once, or else "/".
func (d *Sessions) Wanted(w http.ResponseWriter, r *http.Request) string {
	next, _ := url.QueryUnescape(d.cookie(r, wantedCookie)) // What is damaged is no path.
	if next != "" {
		d.setCookie(w, r, wantedCookie, "", -time.Second)
	}
	return LocalPath(next)
}

// Address returns the whole address of a path, as the request's browser sees the console.
func (d *Sessions) Address(r *http.Request, path string) string { return d.origin(r) + path }

func (d *Sessions) start(w http.ResponseWriter, r *http.Request, p Person, aliases []string) error {
	secret := rand.Text() + rand.Text()
	if err := addSession(r.Context(), d.ledger, d.hash(secret), p, aliases, time.Now().Add(d.lifetime)); err != nil {
		return err
	}
	d.setCookie(w, r, sessionCookie, secret, d.lifetime)
	return nil
}

func (d *Sessions) hash(secret string) []byte {
	sum := sha256.Sum256([]byte(d.terms + "\x00" + secret))
	return sum[:]
}

// Who returns the person behind a request, or nil.
func (d *Sessions) Who(r *http.Request) (*Person, error) {
	secret := d.cookie(r, sessionCookie)
	if secret == "" {
		return nil, nil
	}
	return findSession(r.Context(), d.ledger, d.hash(secret), d.via)
}

// End ends the request's session, on every replica.
func (d *Sessions) End(w http.ResponseWriter, r *http.Request) error {
	if err := endSession(r.Context(), d.ledger, d.hash(d.cookie(r, sessionCookie))); err != nil {
		return err
	}
	d.setCookie(w, r, sessionCookie, "", -time.Second)
	return nil
}

const sessionCookie = "counterfoil"

// origin is the address at which the request's browser sees the console.
func (d *Sessions) origin(r *http.Request) string {
	switch {
	case d.public != nil:
		return d.public.String()
	case r.TLS != nil:
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

func (d *Sessions) secure(r *http.Request) bool { return strings.HasPrefix(d.origin(r), "https:") }

// cookieName keeps sibling domains from setting the cookie. It names the port,
// because browsers share cookies among the servers of one host.
func (d *Sessions) cookieName(r *http.Request, name string) string {
	if origin, err := url.Parse(d.origin(r)); err == nil && origin.Port() != "" {
		name += "-" + origin.Port()
	}
	if d.secure(r) {
		return "__Host-" + name
	}
	return name
}

func (d *Sessions) cookie(r *http.Request, name string) string {
	cookie, err := r.Cookie(d.cookieName(r, name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (d *Sessions) setCookie(w http.ResponseWriter, r *http.Request, name, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: d.cookieName(r, name), Value: value, Path: "/", MaxAge: int(lifetime / time.Second),
		HttpOnly: true, Secure: d.secure(r), SameSite: http.SameSiteLaxMode,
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
