package mcp

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
	"github.com/counterfoil-dev/counterfoil/internal/front/listen"
)

const (
	path    = "/mcp"
	maxBody = 1 << 20
)

// ServeHTTPAt answers at an address until ctx ends, and first tells ready its URL.
func (s *Server) ServeHTTPAt(ctx context.Context, address string, settings listen.Settings, ready func(url string)) error {
	listener, url, err := listen.Guarded(ctx, address, settings, s.guard())
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: s.Handler(), ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		ReadTimeout: timeout, WriteTimeout: 2 * timeout, IdleTimeout: 10 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	ready(url + path)
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Handler speaks Streamable HTTP at /mcp, to clients whose token has the scope read.
// It keeps no session, so any replica can take any request.
func (s *Server) Handler() http.Handler {
	// The library's check of Host would also refuse a proxy's requests that have a token.
	answer := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.mcp },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: maxBody})
	guard := s.guard()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		switch _, d := guard.Admit(r); {
		case d != nil:
			if d.Status == http.StatusUnauthorized {
				w.Header().Set("WWW-Authenticate", `Bearer realm="counterfoil"`)
			}
			http.Error(w, d.Reason, d.Status)
		case strings.TrimSuffix(r.URL.Path, "/") != path:
			http.Error(w, "the MCP server is at "+path, http.StatusNotFound)
		default:
			answer.ServeHTTP(w, r)
		}
	})
}

// guard remembers no token, so that a revocation holds at once.
func (s *Server) guard() *auth.Guard {
	return &auth.Guard{Tokens: auth.NewTokens(s.service.Ledger, 0), Log: s.log, Scope: auth.Read, NeedsToken: true}
}
