// Package oidctest runs an OIDC provider on loopback, and signs people in with it.
package oidctest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

// A Provider is for one sign-in at a time.
type Provider struct {
	*mockoidc.MockOIDC
	asks atomic.Bool
}

// Start runs a provider until the test ends.
func Start(t testing.TB) *Provider {
	t.Helper()
	m, err := mockoidc.NewServer(nil)
	require.NoError(t, err)
	p := &Provider{MockOIDC: m}
	require.NoError(t, m.AddMiddleware(p.pause))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, m.Start(listener, nil))
	t.Cleanup(func() { _ = m.Server.Close() })
	return p
}

// AskToContinue has the provider wait for a click on #continue, as a real one does for a password.
func (p *Provider) AskToContinue(asks bool) { p.asks.Store(asks) }

func (p *Provider) pause(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !p.asks.Load() || r.URL.Path != mockoidc.AuthorizationEndpoint || r.URL.Query().Has("continue") {
			next.ServeHTTP(w, r)
			return
		}
		fmt.Fprintf(w, `<!doctype html><a id="continue" href="?%s&amp;continue">Continue</a>`, html.EscapeString(r.URL.RawQuery))
	})
}

// Configure writes a home's config.yaml. The groups viewers, approvers and admins
// get those roles. More is YAML that goes on where console.oidc leaves off.
func (p *Provider) Configure(t testing.TB, home, more string) {
	t.Helper()
	config := fmt.Sprintf(`console:
  oidc:
    issuer: %s
    client_id: %q
    client_secret_file: oidc.secret
    viewers: [viewers]
    approvers: [approvers]
    admins: [admins]
%s`, p.Issuer(), p.ClientID, more)
	for name, text := range map[string]string{"config.yaml": config, "oidc.secret": p.ClientSecret + "\n"} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// Claims are laid over those that any ID token has. Those under the name [UserInfo] are
// given by that endpoint instead.
type Claims map[string]any

// UserInfo names the Claims within Claims that the ID token lacks.
const UserInfo = "userinfo"

type user struct {
	*mockoidc.MockUser
	claims Claims
}

func (u user) Claims(_ []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	claims := jwt.MapClaims{"iss": base.Issuer, "aud": base.Audience, "sub": base.Subject, "exp": base.ExpiresAt, "iat": base.IssuedAt, "nonce": base.Nonce}
	maps.Copy(claims, u.claims)
	delete(claims, UserInfo)
	return claims, nil
}

func (u user) Userinfo([]string) ([]byte, error) {
	info := Claims{"sub": cmp.Or(u.claims["sub"], any(u.Subject))}
	more, _ := u.claims[UserInfo].(Claims)
	maps.Copy(info, more)
	return json.Marshal(info)
}

// Expect says who signs in next.
func (p *Provider) Expect(claims Claims) { p.QueueUser(user{mockoidc.DefaultUser(), claims}) }

// Begin goes as far as the provider's answer. It returns the address that the
// browser is sent back to, and the cookie that it has by then.
func (p *Provider) Begin(t testing.TB, start string, claims Claims) (callback, cookie string) {
	t.Helper()
	begun := servetest.Do(t, http.MethodGet, start, nil)
	if begun.Status != http.StatusSeeOther {
		t.Fatalf("the sign-in did not begin: %d %s", begun.Status, begun.Body)
	}
	p.Expect(claims)
	return servetest.Do(t, http.MethodGet, begun.Header.Get("Location"), nil).Header.Get("Location"), begun.Cookies()
}

// SignIn returns the Cookie header of someone in a group.
func (p *Provider) SignIn(t testing.TB, server, email, group string) string {
	t.Helper()
	callback, cookie := p.Begin(t, server+"/sign-in/start", Claims{"sub": fmt.Sprintf("%x", strings.ToLower(email)), "email": email, "groups": []string{"others", group}})
	finished := servetest.Do(t, http.MethodGet, callback, nil, "Cookie", cookie)
	if finished.Status != http.StatusSeeOther {
		t.Fatalf("%s was not signed in: %d %s", email, finished.Status, finished.Body)
	}
	return finished.Cookies()
}
