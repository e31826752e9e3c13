package signin

import (
	"cmp"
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
	"unicode/utf8"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/oauth2"
)

// CallbackPath is where the provider sends the browser back to.
const CallbackPath = "/sign-in/callback"

// An attempt waits in a cookie, so that no one who is not signed in writes to the ledger.
// The cookie's name ends in the attempt's state, so that each tab has its own.
const (
	attemptCookie   = "counterfoil-sign-in-"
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
func (s *Sessions) Begin(w http.ResponseWriter, r *http.Request, next string) (string, error) {
	if s.provider == nil {
		return "", Refusal("No identity provider is set up.")
	}
	config, err := s.provider.config(r.Context(), s.origin(r))
	if err != nil {
		return "", err
	}
	state := rand.Text()
	nonce := rand.Text()
	verifier := oauth2.GenerateVerifier()
	attempt := url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}, "next": {LocalPath(next)}}
	s.setCookie(w, r, attemptCookie+state, attempt.Encode(), attemptLifetime)
	return config.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), nil
}

// Finish takes the provider's answer and starts a session. Even if it fails, it returns
// the page that was wanted.
func (s *Sessions) Finish(w http.ResponseWriter, r *http.Request) (next string, err error) {
	state := r.URL.Query().Get("state")
	attempt, _ := url.ParseQuery(s.cookie(r, attemptCookie+state)) // What is damaged then fails to match.
	if s.provider == nil || !same(attempt.Get("state"), state) {
		return "/", Refusal("This browser did not begin that sign-in, or it took too long. Try again.")
	}
	s.setCookie(w, r, attemptCookie+state, "", -time.Second)
	return LocalPath(attempt.Get("next")), s.finish(w, r, attempt)
}

func (s *Sessions) finish(w http.ResponseWriter, r *http.Request, attempt url.Values) error {
	code := r.URL.Query().Get("code")
	if code == "" {
		return Refusal("The identity provider did not sign you in. Try again, or ask its administrator to give you this application.")
	}
	claims, tokens, err := s.provider.redeem(r.Context(), s.origin(r), code, attempt)
	if err != nil {
		return err
	}
	// An ID token that says enough still serves while UserInfo fails.
	unanswered := s.provider.addUserInfo(r.Context(), claims, tokens)
	name, role, err := s.provider.identify(claims)
	if err != nil {
		return cmp.Or(unanswered, err)
	}
	var aliases []string
	for _, each := range nameClaims {
		if alias := nameIn(claims, each); alias != "" && alias != name {
			aliases = append(aliases, alias)
		}
	}
	return s.start(w, r, Person{Name: name, Role: role, Subject: nameIn(claims, "sub")}, aliases)
}

// nameClaims are those in which providers put a name that a person goes by elsewhere.
var nameClaims = []string{"sub", "email", "preferred_username", "nickname", "username", "upn", "unique_name", "cognito:username"}

// nameIn returns "" for a claim that is absent or cannot serve as a name.
func nameIn(claims map[string]any, path string) string {
	name, _ := claim(claims, path).(string)
	return usableName(name)
}

func usableName(name string) string {
	name = strings.TrimSpace(name)
	if len(name) > 256 || !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return ""
	}
	return name
}

func same(a, b string) bool { return a != "" && subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (p *provider) redeem(ctx context.Context, origin, code string, attempt url.Values) (claims map[string]any, tokens *oauth2.Token, err error) {
	config, err := p.config(ctx, origin)
	if err != nil {
		return nil, nil, err
	}
	ctx = oidc.ClientContext(ctx, p.client)
	tokens, err = config.Exchange(ctx, code, oauth2.VerifierOption(attempt.Get("verifier")))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Some providers repeat the code or the client's secret in their description.
		return nil, nil, fmt.Errorf("the OIDC provider refused the code with %s and %.40q; check the client's id, secret and redirect address", refused.Response.Status, refused.ErrorCode)
	} else if err != nil {
		return nil, nil, fmt.Errorf("cannot redeem the code: %w", err)
	}
	signed, _ := tokens.Extra("id_token").(string)
	token, err := p.discovered.Load().Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, signed)
	if err != nil {
		return nil, nil, fmt.Errorf("the ID token is not valid: %w", err)
	}
	if !same(attempt.Get("nonce"), token.Nonce) {
		return nil, nil, Refusal("The identity provider answered for another sign-in. Try again.")
	}
	var payload jsontext.Value
	if err := token.Claims(&payload); err != nil {
		return nil, nil, err
	}
	err = json.Unmarshal(payload, &claims)
	return claims, tokens, err
}

// errUserInfo leaves out the provider's answer, which can repeat the access token.
var errUserInfo = errors.New("the ID token does not say enough, and the provider's UserInfo endpoint gave no answer about the same subject")

// addUserInfo adds the claims that the ID token lacks. Many providers put only sub there.
// It asks even when the token names the person, since their other names count too.
func (p *provider) addUserInfo(ctx context.Context, claims map[string]any, tokens *oauth2.Token) error {
	discovered := p.discovered.Load()
	if discovered.UserInfoEndpoint() == "" {
		return nil
	}
	info, err := discovered.UserInfo(oidc.ClientContext(ctx, p.client), oauth2.StaticTokenSource(tokens))
	if err != nil || info.Subject != claims["sub"] {
		return errUserInfo
	}
	var payload jsontext.Value
	var more map[string]any
	if info.Claims(&payload) != nil || json.Unmarshal(payload, &more) != nil {
		return errUserInfo
	}
	// Whether an address is verified is said of that address alone.
	switch email := nameIn(claims, "email"); {
	case email == "" && more["email_verified"] != nil:
		delete(claims, "email_verified")
	case email != "" && email != nameIn(more, "email"):
		delete(more, "email_verified")
	}
	addMissing(claims, more)
	return nil
}

// addMissing goes into objects, since a claim can be a path.
func addMissing(claims, more map[string]any) {
	for name, value := range more {
		have, isObject := claims[name].(map[string]any)
		given, _ := value.(map[string]any)
		if isObject {
			addMissing(have, given)
		} else if claims[name] == nil || claims[name] == "" {
			claims[name] = value
		}
	}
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
