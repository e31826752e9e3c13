package proxy

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// A Denial is an HTTP status with its reason.
type Denial struct {
	Status int
	Reason string
}

// An Authenticator returns the name of a request's token, which is empty if it needs none.
type Authenticator func(*http.Request) (token string, d *Denial)

// Serve speaks streamable HTTP at [Endpoint] until ctx ends.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener, authenticate Authenticator) error {
	f := &front{Proxy: p, authenticate: authenticate, links: map[string]*link{}}
	defer p.start(ctx)()
	defer f.closing.Wait()
	defer f.dropIf(func(*link) bool { return true })
	f.stopping = ctx.Done()
	server := &http.Server{
		Handler: f, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 10 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(p.Log.Handler(), slog.LevelDebug),
	}
	defer server.Close()
	broken := make(chan error, 1)
	go func() { broken <- server.Serve(listener) }()
	for {
		select {
		case err := <-broken:
			return fmt.Errorf("stopped listening: %w", err)
		case <-time.After(time.Minute):
			f.dropIf((*link).expired)
		case <-ctx.Done():
			limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
			defer cancel()
			if server.Shutdown(limited) != nil {
				p.Log.Warn("cut off requests that did not finish")
			}
			return nil
		}
	}
}
