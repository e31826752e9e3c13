package mcp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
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
		return fmt.Errorf("--listen: %.80q is not an address such as localhost:8471", address)
	}
	requireToken = requireToken || !resolved.IP.IsLoopback()
	if requireToken {
		if usable, err := s.tokens().AnyUsable(ctx, false); err != nil {
			return err
		} else if !usable {
			return fmt.Errorf("clients of --listen %s need a token, and there is none; make one with counterfoil token create NAME --read-only", address)
		}
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return fmt.Errorf("%w; stop what holds the port, or give --listen another address", err)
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
	door := &auth.Guard{Tokens: s.tokens(), Log: s.log, NeedsToken: requireToken}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		switch _, d := door.Admit(r); {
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

// tokens remembers none, so that a revocation holds at once.
func (s *Server) tokens() *auth.Tokens { return auth.NewTokens(s.service.Ledger, 0) }
