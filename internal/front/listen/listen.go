// Package listen binds the addresses of the servers.
package listen

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
)

// Settings say where serve listens, and how all servers are protected.
type Settings struct {
	OTLPHTTP     string `yaml:"otlp_http" flag:"otlp-http" help:"{address} for OTLP over HTTP"`
	OTLPGRPC     string `yaml:"otlp_grpc" flag:"otlp-grpc" help:"{address} for OTLP over gRPC"`
	Listen       string `yaml:"listen" flag:"listen" help:"{address} for the console, the API, health checks and metrics"`
	TLSCert      string `yaml:"tls_cert" flag:"tls-cert" path:"file" help:"PEM {file} with the certificate chain, for every address"`
	TLSKey       string `yaml:"tls_key" flag:"tls-key" path:"file" help:"PEM {file} with the certificate's key"`
	Plaintext    bool   `yaml:"plaintext" flag:"plaintext" help:"listen beyond loopback without TLS, because a proxy or a mesh encrypts"`
	RequireToken bool   `yaml:"require_token" flag:"require-token" help:"ask for a token on loopback too"`
}

// Guarded binds an address for programs, and returns its URL. Beyond loopback it
// makes the guard ask for a token, whatever the settings say.
func Guarded(ctx context.Context, address string, s Settings, guard *auth.Guard) (_ net.Listener, url string, err error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, "", fmt.Errorf("cannot listen on %.80q: it is not an address such as localhost:8471", address)
	}
	if s.RequireToken || !resolved.IP.IsLoopback() {
		guard.NeedsToken = true
		err = guard.Ready(ctx)
	}
	if err != nil {
		err = fmt.Errorf("--listen %s: %w", address, err)
	}
	if err := errors.Join(s.CheckEncrypted("listen", resolved.IP), err); err != nil {
		return nil, "", err
	}
	secure, err := s.TLS(guard.Log)
	if err != nil {
		return nil, "", err
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, "", fmt.Errorf("cannot listen on %s: %w; stop what holds the port, or give --listen another address", address, err)
	}
	if secure != nil {
		return tls.NewListener(listener, secure), "https://" + listener.Addr().String(), nil
	}
	return listener, "http://" + listener.Addr().String(), nil
}
