package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/home"
	"github.com/counterfoil-dev/counterfoil/internal/ledger"
)

// Listen serves streamable HTTP on an address until ctx ends. Of serve it takes
// the settings for tokens and TLS.
func (p *Proxy) Listen(ctx context.Context, address string, serve home.Serve) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("cannot listen on %s: %w; give --listen a free address such as localhost:8471", address, err)
	}
	defer listener.Close()
	loopback := listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	f := &front{Proxy: p, needsToken: serve.RequireToken || !loopback, links: map[string]*link{}}
	if tokens, err := p.Desk.Ledger.Tokens(ctx); err != nil {
		return err
	} else if f.needsToken && !slices.ContainsFunc(tokens, func(t ledger.Token) bool { return t.Revoked.IsZero() && !t.ReadOnly }) {
		return fmt.Errorf("clients of %s need a token, and there is none that they could use; make one for each agent with counterfoil token create NAME", address)
	}
	scheme := "http"
	if serve.TLSCert != "" {
		pair, err := tls.LoadX509KeyPair(serve.TLSCert, serve.TLSKey)
		if err != nil {
			return fmt.Errorf("cannot use the TLS certificate: %w", err)
		}
		scheme, listener = "https", tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}})
	} else if !loopback {
		p.Log.Warn("tokens and calls cross the network unencrypted; set --tls-cert and --tls-key, or put a TLS proxy in front")
	}
	defer p.start(ctx)()
	defer f.closeAll()
	f.stopping = ctx.Done()
	server := &http.Server{
		Handler: f, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 10 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(p.Log.Handler(), slog.LevelDebug),
	}
	defer server.Close()
	broken := make(chan error, 1)
	go func() { broken <- server.Serve(listener) }()
	p.Log.Info("listening", "url", fmt.Sprintf("%s://%s%s", scheme, listener.Addr(), endpoint), "token_needed", f.needsToken)
	for {
		select {
		case err := <-broken:
			return fmt.Errorf("stopped listening: %w", err)
		case <-time.After(time.Minute):
			f.closeIdle()
		case <-ctx.Done():
			patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
			defer cancel()
			if server.Shutdown(patience) != nil {
				p.Log.Warn("cut off requests that did not finish")
			}
			return nil
		}
	}
}

// A denial is an HTTP status with its reason.
type denial struct {
	status int
	reason string
}

// admit returns who a request is from.
func (f *front) admit(r *http.Request) (actor string, d *denial) {
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host {
		return "", &denial{http.StatusForbidden, "requests from other sites' pages are refused"}
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); strings.EqualFold(scheme, "Bearer") && strings.HasPrefix(secret, ledger.TokenPrefix) {
		return f.bearer(r.Context(), secret)
	}
	if f.needsToken {
		return "", &denial{http.StatusUnauthorized, "a token is needed; make one with counterfoil token create NAME and send it as Authorization: Bearer"}
	}
	// A page can point a name of its own at loopback.
	if host := (&url.URL{Host: r.Host}).Hostname(); !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
		return "", &denial{http.StatusForbidden, "the Host header does not name this machine; use localhost, or send a token"}
	}
	return f.Settings.Actor, nil
}

// bearer reads the ledger each time, so that a revocation holds at once.
func (f *front) bearer(ctx context.Context, secret string) (string, *denial) {
	tokens, err := f.Desk.Ledger.Tokens(ctx)
	hash := ledger.HashToken(secret)
	switch i := slices.IndexFunc(tokens, func(t ledger.Token) bool { return t.Hash == hash }); {
	case err != nil:
		if !errors.Is(err, context.Canceled) {
			f.Log.Error("cannot read the tokens", "error", err)
		}
		return "", &denial{http.StatusServiceUnavailable, "the ledger is unavailable; try again shortly"}
	case i < 0 || !tokens[i].Revoked.IsZero():
		return "", &denial{http.StatusUnauthorized, "the token is unknown or revoked; see counterfoil token list"}
	case tokens[i].ReadOnly:
		return "", &denial{http.StatusForbidden, "the token is read-only, and a call writes a receipt; use one that was made without --read-only"}
	default:
		return tokens[i].Name, nil
	}
}
