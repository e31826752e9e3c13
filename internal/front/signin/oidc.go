package signin

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/oauth2"
)

// CallbackPath is where the provider sends the browser back to.
const CallbackPath = "/sign-in/callback"

// An attempt waits in a cookie, so that no one who is not signed in writes to the ledger.
const (
	attemptCookie   = "counterfoil-sign-in"
	attemptLifetime = 10 * time.Minute
)

// A provider is discovered at the first sign-in, so that its outage never keeps
// the server from taking spans.
type provider struct {
	OIDC
	client     *http.Client
	discovered atomic.Pointer[oidc.Provider]
}

func newProvider(settings OIDC) *provider {
	return &provider{OIDC: settings, client: &http.Client{Timeout: 15 * time.Second}}
}

func (p *provider) config(ctx context.Context, origin string) (*oauth2.Config, error) {
	if p.discovered.Load() == nil {
		found, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.Issuer)
		if err != nil {
			return nil, fmt.Errorf("cannot discover the OIDC provider: %w", err)
		}
		p.discovered.Store(found)
	}
	secret, err := p.ClientSecret()
	scopes := slices.DeleteFunc(slices.Clone(p.Scopes), func(scope string) bool { return scope == oidc.ScopeOpenID })
	return &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: secret, Endpoint: p.discovered.Load().Endpoint(),
		RedirectURL: origin + CallbackPath, Scopes: slices.Insert(scopes, 0, oidc.ScopeOpenID),
	}, err
}

// Begin returns the provider's address for a sign-in that then goes on to a path.
func (d *Sessions) Begin(w http.ResponseWriter, r *http.Request, next string) (string, error) {
	if d.provider == nil {
		return "", Refusal("No identity provider is set up.")
	}
	config, err := d.provider.config(r.Context(), d.origin(r))
	if err != nil {
		return "", err
	}
	state := rand.Text()
	nonce := rand.Text()
	verifier := oauth2.GenerateVerifier()
	attempt := url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}, "next": {LocalPath(next)}}
	d.setCookie(w, r, attemptCookie, attempt.Encode(), attemptLifetime)
	return config.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), nil
}

// Finish takes the provider's answer, starts a session, and returns where to go on.
func (d *Sessions) Finish(w http.ResponseWriter, r *http.Request) (next string, err error) {
	attempt, _ := url.ParseQuery(d.cookie(r, attemptCookie)) // What is damaged then fails to match.
	answer := r.URL.Query()
	if d.provider == nil || !same(attempt.Get("state"), answer.Get("state")) {
		return "", Refusal("This browser did not begin that sign-in, or it took too long. Try again.")
	}
	d.setCookie(w, r, attemptCookie, "", -time.Second)
	if answer.Get("code") == "" {
		return "", Refusal("The identity provider did not sign you in.")
	}
	claims, err := d.provider.redeem(r.Context(), d.origin(r), answer.Get("code"), attempt)
	if err != nil {
		return "", err
	}
	name, role, err := d.provider.identify(claims)
	if err != nil {
		return "", err
	}
	var aliases []string
	for _, each := range nameClaims {
		if alias := nameIn(claims, each); alias != "" && alias != name {
			aliases = append(aliases, alias)
		}
	}
	return LocalPath(attempt.Get("next")), d.start(w, r, Person{Name: name, Role: role, Subject: nameIn(claims, "sub")}, aliases)
}

// nameClaims are those in which providers put a name that a person goes by elsewhere.
var nameClaims = []string{"sub", "email", "preferred_username", "nickname", "username", "upn", "unique_name", "cognito:username"}

// nameIn returns "" for a claim that is absent or cannot serve as a name.
func nameIn(claims map[string]any, path string) string {
	name, _ := claim(claims, path).(string)
	name = strings.TrimSpace(name)
	if len(name) > 256 || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return ""
	}
	return name
}

func same(a, b string) bool { return a != "" && subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (p *provider) redeem(ctx context.Context, origin, code string, attempt url.Values) (claims map[string]any, err error) {
	config, err := p.config(ctx, origin)
	if err != nil {
		return nil, err
	}
	ctx = oidc.ClientContext(ctx, p.client)
	tokens, err := config.Exchange(ctx, code, oauth2.VerifierOption(attempt.Get("verifier")))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Some providers repeat the code or the client's secret in their description.
		return nil, fmt.Errorf("the OIDC provider refused the code with %s and %.40q; check the client's id, secret and redirect address", refused.Response.Status, refused.ErrorCode)
	} else if err != nil {
		return nil, fmt.Errorf("cannot redeem the code: %w", err)
	}
	signed, _ := tokens.Extra("id_token").(string)
	token, err := p.discovered.Load().Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, signed)
	if err != nil {
		return nil, fmt.Errorf("the ID token is not valid: %w", err)
	}
	if !same(attempt.Get("nonce"), token.Nonce) {
		return nil, Refusal("The identity provider answered for another sign-in. Try again.")
	}
	var payload jsontext.Value
	if err := token.Claims(&payload); err != nil {
		return nil, err
	}
	err = json.Unmarshal(payload, &claims)
	return claims, err
}

func (p *provider) identify(claims map[string]any) (name string, role Role, err error) {
	name = nameIn(claims, p.NameClaim)
	if name == "" {
		return "", Anyone, Refusal(fmt.Sprintf("The identity provider gave no usable %q. An operator can check console.oidc.scopes and name_claim.", p.NameClaim))
	}
	if verified := claims["email_verified"]; p.NameClaim == "email" && verified != nil && verified != true && verified != "true" {
		return "", Anyone, Refusal("The identity provider has not verified your email address.")
	}
	groups, listed := claim(claims, p.RolesClaim).([]any)
	if !listed {
		groups = []any{claim(claims, p.RolesClaim)}
	}
	member := func(group string) bool { return group == "*" || slices.Contains(groups, any(group)) }
	for i, allowed := range [][]string{p.Admins, p.Approvers, p.Viewers} {
		if slices.ContainsFunc(allowed, member) {
			return name, Admin - Role(i), nil
		}
	}
	return "", Anyone, Refusal(fmt.Sprintf("%s has no role here. An operator can list one of your %q under console.oidc.viewers.", name, p.RolesClaim))
}

// claim finds a claim by its name, or by a path such as realm_access.roles.
func claim(claims map[string]any, name string) any {
	if value, found := claims[name]; found {
		return value
	}
	outer, rest, _ := strings.Cut(name, ".")
	if inner, ok := claims[outer].(map[string]any); ok {
		return claim(inner, rest)
	}
	return nil
}
