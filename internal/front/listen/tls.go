package listen

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
)

// A certificate follows its files. It reads them rather than their times, which
// a swapped symbolic link need not change.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	read    time.Time
	failing bool
}

// CheckEncrypted refuses the address of a flag if tokens and prompts would cross a
// network to it in clear.
func (s Settings) CheckEncrypted(flag string, address net.IP) error {
	if address.IsLoopback() || s.TLSCert != "" || s.Plaintext {
		return nil
	}
	return fmt.Errorf("--%s reaches beyond loopback without TLS; give --tls-cert and --tls-key, or --plaintext if a proxy or a mesh encrypts its traffic", flag)
}

// TLS returns nil if the settings name no certificate.
func (s Settings) TLS(log *slog.Logger) (*tls.Config, error) {
	if s.TLSCert == "" {
		return nil, nil
	}
	c := &certificate{certFile: s.TLSCert, keyFile: s.TLSKey, log: log}
	if err := c.load(); err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: c.get}, nil
}

func (c *certificate) load() error {
	c.read = time.Now()
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("cannot use %s and %s as a PEM certificate and its key: %w", c.certFile, c.keyFile, err)
	}
	c.current = &pair
	return nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) >= keyring.Reload {
		// The two files are seldom replaced at the same instant.
		err := c.load()
		if err != nil && !c.failing {
			c.log.Warn("keeping the previous certificate", "error", err)
		}
		c.failing = err != nil
	}
	return c.current, nil
}
