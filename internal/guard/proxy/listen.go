package proxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
)

// Listen serves streamable HTTP on an address until ctx ends. Of serve it takes
// the settings for tokens and TLS.
func (p *Proxy) Listen(ctx context.Context, address string, serve config.Serve) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("cannot listen on %s: %w; give --listen a free address such as localhost:8471", address, err)
	}
	defer listener.Close()
	loopback := listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	// No token is remembered, so that a revocation holds at once.
	door := &auth.Guard{Tokens: auth.NewTokens(p.Desk.Ledger, 0), Log: p.Log, NeedsToken: serve.RequireToken || !loopback, Writes: true, IgnoresForeign: true}
	if usable, err := door.Tokens.AnyUsable(ctx, door.Writes); err != nil {
		return err
	} else if door.NeedsToken && !usable {
		return fmt.Errorf("clients of %s need a token, and there is none that they could use; make one for each agent with counterfoil token create NAME", address)
	}
	f := &front{Proxy: p, door: door, links: map[string]*link{}}
	scheme := "http"
	if serve.TLSCert != "" {
		pair, err := tls.LoadX509KeyPair(serve.TLSCert, serve.TLSKey)
		if err != nil {
			return fmt.Errorf("cannot use the TLS certificate: %w", err)
		}
		scheme = "https"
		listener = tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}})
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
	p.Log.Info("listening", "url", fmt.Sprintf("%s://%s%s", scheme, listener.Addr(), endpoint), "token_needed", door.NeedsToken)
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
