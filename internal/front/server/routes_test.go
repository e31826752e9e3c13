package server_test

import (
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/front/server"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/oidctest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// openPaths are those of docs/guides/console.md, but for the health checks, which are
// answered before any route.
var openPaths = []string{"/sign-in", "/sign-in/start", "/sign-in/callback", "/static/{file}", "/v1/forward-auth"}

var wildcard = regexp.MustCompile(`\{[a-z.]+\}`)

func serveRoutes(t *testing.T, h *clitest.Home, changes ...func(*server.Parts)) (api string, patterns []string) {
	a := must(app.Open(h.Dir, "--otlp-http=off", "--otlp-grpc=off", "--listen=127.0.0.1:0", "--datahub=none"))
	parts := must(a.Server(t.Context(), slog.New(slog.DiscardHandler)))
	for _, change := range changes {
		change(parts)
	}
	run, api, patterns, err := server.OpenRoutes(t.Context(), parts)
	check(t, err)
	ended := make(chan error)
	go func() { ended <- run() }()
	t.Cleanup(func() {
		check(t, <-ended)
		check(t, a.Close())
	})
	return api, patterns
}

func TestReleasedRoutesRemain(t *testing.T) {
	t.Parallel()
	_, patterns := serveRoutes(t, clitest.New(t, ""))
	// Pages are for people, and may be rearranged.
	isPage := func(pattern string) bool { return !strings.Contains(pattern, "/v1/") && pattern != "GET /metrics" }
	testenv.StillOffers(t, "routes.txt", slices.DeleteFunc(patterns, isPage))
}

func TestEveryRouteIsGuarded(t *testing.T) {
	t.Parallel()
	h, provider := clitest.New(t, ""), oidctest.Start(t)
	provider.Configure(t, h.Dir, "")
	api, patterns := serveRoutes(t, h)
	if !slices.Contains(patterns, "POST /v1/changes") || !slices.Contains(patterns, "POST /sign-out") {
		t.Fatalf("the routes are %q", patterns)
	}
	viewer, approver := provider.SignIn(t, api, "v@example.org", "viewers"), provider.SignIn(t, api, "a@example.org", "approvers")
	admin, gone := provider.SignIn(t, api, "b@example.org", "admins"), provider.SignIn(t, api, "c@example.org", "admins")
	wantAnswer(t, servetest.Do(t, "POST", api+"/sign-out", nil, "Cookie", gone), http.StatusSeeOther, "")
	reader, writer := "Bearer "+newToken(t, h, "reader", "--read-only"), "Bearer "+newToken(t, h, "writer", "--scope", "traces,changes,read,gate")
	sender, noReader := "Bearer "+newToken(t, h, "sender", "--scope", "traces,read,gate"), "Bearer "+newToken(t, h, "no-reader", "--scope", "traces,changes,gate")
	agent, noAgent := "Bearer "+newToken(t, h, "agent", "--scope", "gate"), "Bearer "+newToken(t, h, "no-agent", "--scope", "traces,changes,read")
	for _, pattern := range patterns {
		if strings.Contains(pattern, " /v1/") && !strings.HasPrefix(pattern, "GET ") && pattern != "POST /v1/changes" && pattern != "POST /v1/recalls" && pattern != "POST /v1/gate" {
			t.Errorf("%s would be open to the scope changes; give it a scope in scopeOf", pattern)
		}
	}

	for _, pattern := range append(patterns, "/no/such/page", "/v1/no-such-call") {
		methods, path := []string{"GET", "HEAD", "POST", "PUT", "DELETE"}, pattern
		if method, rest, found := strings.Cut(pattern, " "); found {
			methods, path = []string{method}, rest
		}
		if slices.Contains(openPaths, path) {
			continue
		}
		isCall := strings.HasPrefix(path, "/v1/") || path == "/api/v1/lineage" || path == "/metrics"
		for _, method := range methods {
			expect := func(who string, want []int, headers ...string) {
				t.Helper()
				r := servetest.Do(t, method, api+wildcard.ReplaceAllString(strings.TrimSuffix(path, "{$}"), "abcd1234"), nil, headers...)
				if r.Status == http.StatusSeeOther && strings.HasPrefix(r.Header.Get("Location"), "/sign-in?next=") {
					r.Status = http.StatusUnauthorized
				}
				if !slices.Contains(want, r.Status) {
					t.Errorf("%s %s gives %s a %d, want one of %v", method, path, who, r.Status, want)
				}
				if policy := r.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
					t.Errorf("%s %s has the content policy %q", method, path, policy)
				}
			}
			unknown, refused, answered := []int{401}, []int{403}, []int{200, 303, 400, 404}
			expect("a stranger", unknown)
			expect("a made-up session", unknown, "Cookie", viewer+"x")
			expect("an ended session", unknown, "Cookie", gone)
			expect("a made-up token", unknown, authorization, writer+"x")
			if strings.HasPrefix(path, "/v1/gate") {
				expect("an admin", unknown, "Cookie", admin)
				expect("a token with every scope but gate", refused, authorization, noAgent)
				expect("an agent", answered, authorization, agent)
				continue
			}
			expect("another host", refused, "Cookie", admin, "Host", "rebound.example")
			expect("another origin", refused, "Cookie", admin, "Origin", "http://127.0.0.1:1")
			if !isCall && path != "/no/such/page" {
				expect("a token", unknown, authorization, writer)
			}
			changes, forAdmins := method != "GET" && method != "HEAD", strings.HasPrefix(path, "/tokens")
			if changes {
				expect("another site", refused, "Cookie", admin, "Sec-Fetch-Site", "same-site")
			}
			switch {
			case path == "/sign-out":
			case changes && (isCall || forAdmins):
				expect("an approver", refused, "Cookie", approver)
				expect("a read-only token", []int{401, 403}, authorization, reader)
				expect("a token with every scope but changes", []int{401, 403}, authorization, sender)
				fallthrough
			case changes:
				expect("a viewer", refused, "Cookie", viewer)
				expect("an admin", answered, "Cookie", admin)
			case isCall:
				expect("a read-only token", answered, authorization, reader)
				expect("a token with every scope but read", refused, authorization, noReader)
				fallthrough
			default:
				expect("a viewer", answered, "Cookie", viewer)
			}
		}
	}
	for _, method := range []string{"GET", "POST", "PROPFIND"} {
		asset := url.QueryEscape("urn:li:dataset:(urn:li:dataPlatform:postgres,commerce.orders,PROD)")
		if r := servetest.Do(t, method, api+"/v1/forward-auth?urn="+asset, nil, "Host", "shop.example", authorization, writer+"x"); r.Status/100 != 2 {
			t.Errorf("%s /v1/forward-auth gives %d %s", method, r.Status, r.Body)
		}
	}
	for _, path := range []string{"/healthz", "/readyz", "/sign-in", "/static/icon.svg"} {
		wantAnswer(t, servetest.Do(t, "GET", api+path, nil), http.StatusOK, "")
	}
}
