package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/counterfoil-dev/counterfoil/internal/ledger"
)

const (
	path    = "/mcp"
	maxBody = 1 << 20
)

// ServeHTTPAt answers at an address until ctx ends, and first tells ready its
// URL. Beyond loopback, clients need a token whatever requireToken says.
func (s *Server) ServeHTTPAt(ctx context.Context, address string, requireToken bool, ready func(url string)) error {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return fmt.Errorf("--http: %.80q is not an address such as localhost:8471", address)
	}
	if requireToken = requireToken || !resolved.IP.IsLoopback(); requireToken {
		tokens, err := s.service.Ledger.Tokens(ctx)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(tokens, func(t ledger.Token) bool { return t.Revoked.IsZero() }) {
			return fmt.Errorf("clients of --http %s need a token, and there is none; make one with counterfoil token create NAME --read-only", address)
		}
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return fmt.Errorf("%w; stop what holds the port, or give --http another address", err)
	}
	if !resolved.IP.IsLoopback() {
		s.log.Warn("tokens and answers cross the network unencrypted; put a TLS proxy in front")
	}
	server := &http.Server{
		Handler: s.Handler(requireToken), ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		ReadTimeout: patience, WriteTimeout: 2 * patience, IdleTimeout: 10 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	ready("http://" + listener.Addr().String() + path)
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Handler speaks Streamable HTTP at /mcp. It keeps no session, so any replica
// can take any request.
func (s *Server) Handler(requireToken bool) http.Handler {
	// The library's check of Host would also refuse a proxy's requests that have a token.
	answer := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.mcp },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: maxBody})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		status, why := s.admit(r, requireToken)
		switch {
		case status == http.StatusUnauthorized:
			w.Header().Set("WWW-Authenticate", `Bearer realm="counterfoil"`)
			fallthrough
		case status != http.StatusOK:
			http.Error(w, why, status)
		case strings.TrimSuffix(r.URL.Path, "/") != path:
			http.Error(w, "the MCP server is at "+path, http.StatusNotFound)
		default:
			answer.ServeHTTP(w, r)
		}
	})
}

// admit keeps out web pages, also those that point a name of theirs at loopback.
func (s *Server) admit(r *http.Request, requireToken bool) (status int, why string) {
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host {
		return http.StatusForbidden, "requests from other sites' pages are refused"
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); strings.EqualFold(scheme, "Bearer") && secret != "" {
		tokens, err := s.service.Ledger.Tokens(r.Context())
		if err != nil {
			s.log.Error("cannot read the tokens", "error", err)
			return http.StatusServiceUnavailable, "the ledger is unavailable, and the server's log says why"
		}
		hash := ledger.HashToken(secret)
		if !slices.ContainsFunc(tokens, func(t ledger.Token) bool { return t.Hash == hash && t.Revoked.IsZero() }) {
			return http.StatusUnauthorized, "the token is revoked or not one of this ledger's; see counterfoil token list"
		}
		return http.StatusOK, ""
	}
	if requireToken {
		return http.StatusUnauthorized, "a token is needed; make one with counterfoil token create NAME --read-only and send it as Authorization: Bearer"
	}
	if host := (&url.URL{Host: r.Host}).Hostname(); !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
		return http.StatusForbidden, "the Host header does not name this machine; use localhost, or send a token"
	}
	return http.StatusOK, ""
}
