package server_test

import (
	"bytes"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/oidctest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

func signedIn(t *testing.T, s *servetest.Server, cookie string) bool {
	return servetest.Do(t, "GET", s.API+"/metrics", nil, "Cookie", cookie).Status == http.StatusOK
}

func TestTheLinkSignsIn(t *testing.T) {
	t.Parallel()
	s := servetest.Start(t, "--log-level", "debug")
	for _, key := range []string{"", "WRONG"} {
		if r := servetest.Do(t, "GET", s.API+"/sign-in?key="+key, nil); r.Status != http.StatusForbidden || r.Cookies() != "" {
			t.Errorf("the key %q gets %d and %q", key, r.Status, r.Cookies())
		}
	}
	wantAnswer(t, servetest.Do(t, "GET", s.Link, nil, "Host", "rebound.example"), http.StatusForbidden, "Host")
	r := servetest.Do(t, "GET", s.Link, nil)
	if cookie := r.Header.Get("Set-Cookie"); !signedIn(t, s, r.Cookies()) || !strings.Contains(cookie, "HttpOnly; SameSite=Lax") {
		t.Fatalf("the link gives %d and %q", r.Status, cookie)
	}
	_, secret, _ := strings.Cut(r.Cookies(), "=")
	for place, data := range everythingKept(t, s) {
		if bytes.Contains(data, []byte(secret)) {
			t.Errorf("%s holds the session's secret", place)
		}
	}
	must(s.Home.SQL(t).Exec(`UPDATE sign_ins SET expires = expires - 12 * 3600 * 1000000`))
	if signedIn(t, s, r.Cookies()) {
		t.Error("the session outlives its twelve hours")
	}
}

func TestOIDCRefusals(t *testing.T) {
	t.Parallel()
	h, provider := clitest.New(t, ""), oidctest.Start(t)
	provider.Configure(t, h.Dir, "    roles_claim: realm.roles\n")
	refusesToStart(t, h, "console.url", "--listen", "0.0.0.0:0")
	s := servetest.StartIn(t, h)
	if s.Link != "" {
		t.Error("there is a link beside the provider")
	}
	start := s.API + "/sign-in/start"
	person := func(name string, value any) oidctest.Claims {
		claims := oidctest.Claims{"email": "a@example.org", "realm": map[string]any{"roles": "admins"}}
		claims[name] = value
		return claims
	}
	refused := func(callback, cookie, saying string) {
		t.Helper()
		if r := servetest.Do(t, "GET", callback, nil, "Cookie", cookie); r.Cookies() != "" || !strings.Contains(r.Body, saying) {
			t.Errorf("want %q and no session, got %d, %q and %s", saying, r.Status, r.Cookies(), r.Body)
		}
	}
	for _, c := range []struct {
		name   string
		value  any
		saying string
	}{
		{"nonce", "another", "another sign-in"}, {"aud", "another", "failed"}, {"iss", "https://another.example", "failed"}, {"exp", 1, "failed"},
		{"email_verified", false, "not verified"}, {"email", nil, "no usable"}, {"email", "a\u202eb", "no usable"},
		{"realm", map[string]any{"roles": []any{"Admins", map[string]any{}}}, "no role"}, {"realm", nil, "no role"},
	} {
		callback, cookie := provider.Begin(t, start, person(c.name, c.value))
		refused(callback, cookie, c.saying)
	}

	good := person("email_verified", true)
	callback, cookie := provider.Begin(t, start, good)
	_, otherBrowser := provider.Begin(t, start, good)
	refused(callback, "", "did not begin")
	refused(callback, otherBrowser, "did not begin")
	refused(callback, strings.Replace(cookie, "verifier=", "verifier=x", 1), "failed")

	for next, want := range map[string]string{"/plans?a=b": "/plans?a=b", "//another.example": "/", `/\another.example`: "/", "/\t/another.example": "/", "https://another.example": "/"} {
		callback, cookie = provider.Begin(t, start+"?next="+url.QueryEscape(next), good)
		if r := servetest.Do(t, "GET", callback, nil, "Cookie", cookie); r.Header.Get("Location") != want || !signedIn(t, s, r.Cookies()) {
			t.Errorf("going on to %q gives %d and %q", next, r.Status, r.Header.Get("Location"))
		}
	}
	refused(callback, cookie, "failed") // A code is used once.
	if strings.Contains(s.Logs(), provider.ClientSecret) {
		t.Error("the log has the client's secret")
	}
}

func FuzzLocalPath(f *testing.F) {
	for _, seed := range []string{"/plans?a=b", "//another.example", `/\another.example`, "/\t/another.example", "/%2f/another.example"} {
		f.Add(seed)
	}
	// Browsers drop tabs and line ends, and take a backslash for a slash.
	asABrowser := strings.NewReplacer("\t", "", "\n", "", "\r", "", `\`, "/")
	f.Fuzz(func(t *testing.T, path string) {
		if read := asABrowser.Replace(signin.LocalPath(path)); !strings.HasPrefix(read, "/") || strings.HasPrefix(read, "//") {
			t.Errorf("%q leads to %q", path, read)
		}
	})
}

func TestSessionsSpanReplicasAndEnd(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		const public = "https://counterfoil.example"
		h, provider := clitest.New(t, database), oidctest.Start(t)
		provider.Configure(t, h.Dir, "  url: "+public+"\n")
		first, second := servetest.StartIn(t, h), servetest.StartIn(t, h)
		signIn := func() string {
			callback, cookie := provider.Begin(t, first.API+"/sign-in/start", oidctest.Claims{"email": "a@example.org", "groups": []string{"admins"}})
			path, found := strings.CutPrefix(callback, public)
			if !found {
				t.Fatalf("the browser is sent back to %s", callback)
			}
			r := servetest.Do(t, "GET", second.API+path, nil, "Cookie", cookie, "Host", "counterfoil.example")
			if set := r.Header.Values("Set-Cookie"); len(set) != 2 || !strings.HasPrefix(set[1], "__Host-") || !strings.Contains(set[1], "Secure") {
				t.Fatalf("the cookies are %q", set)
			}
			return r.Cookies()
		}
		leaving, staying := signIn(), signIn()
		if !signedIn(t, first, leaving) {
			t.Error("the other replica does not know the session")
		}
		wantAnswer(t, servetest.Do(t, "POST", first.API+"/sign-out", nil, "Cookie", leaving, "Origin", public), http.StatusSeeOther, "")
		if signedIn(t, second, leaving) || !signedIn(t, second, staying) {
			t.Error("signing out did not end exactly that session")
		}
		config := filepath.Join(h.Dir, "config.yaml")
		check(t, os.WriteFile(config, bytes.Replace(must(os.ReadFile(config)), []byte("[admins]"), []byte("[owners]"), 1), 0o600))
		if signedIn(t, second.Restart(t), staying) {
			t.Error("a session outlives the mapping that gave its role")
		}
	})
}
