package config

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/base/atomicfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

//go:embed config.yaml
var sampleConfig []byte

// Exists reports whether the home has been set up. The policy is written last,
// so it stands for the rest.
func (c *Config) Exists() bool {
	_, err := os.Lstat(c.Trust)
	return !errors.Is(err, fs.ErrNotExist)
}

// Create sets up the home unless it exists, and reports whether it did. It
// keeps any keys that are there already, and several processes may race to it.
func (c *Config) Create() (created bool, err error) {
	if c.Exists() {
		return false, nil
	}
	if err := c.createFiles(); err != nil {
		return false, fmt.Errorf("cannot create a home in %s: %w; name another folder with --home", c.Dir, err)
	}
	policy, err := c.newPolicy()
	if err != nil {
		return false, err
	}
	err = atomicfile.WriteNew(c.Trust, policy, 0o644)
	return err == nil, keepExisting(err)
}

func keepExisting(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (c *Config) createFiles() error {
	for _, dir := range []string{c.Dir, c.Keys} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	return errors.Join(
		keepExisting(keyfile.CreateSigner(filepath.Join(c.Keys, keyfile.Issuer))),
		keepExisting(keyfile.CreateSigner(filepath.Join(c.Keys, keyfile.Log))),
		keepExisting(keyfile.CreateSigner(filepath.Join(c.Keys, keyfile.Console))),
		keepExisting(keyfile.CreateCommitmentKey(filepath.Join(c.Keys, keyfile.Commitment))),
		keepExisting(atomicfile.WriteNew(c.ConfigFile(), sampleConfig, 0o600)),
	)
}

func (c *Config) newPolicy() ([]byte, error) {
	issuer, err := c.newSigner(keyfile.Issuer, "issuer", trust.RoleIssuer)
	if err != nil {
		return nil, err
	}
	console, err := c.newSigner(keyfile.Console, "console", trust.RoleAttester)
	if err != nil {
		return nil, err
	}
	log, err := keyfile.ReadSigner(filepath.Join(c.Keys, keyfile.Log))
	if err != nil {
		return nil, err
	}
	logKey, err := receipt.LogKey("counterfoil/"+strings.ToLower(rand.Text()[:12]), log)
	if err != nil {
		return nil, err
	}
	policy := trust.Policy{
		MinSignatures: 1,
		Keys:          []trust.Signer{issuer, console},
		Logs:          []trust.Log{{Key: logKey}},
	}
	return policy.Marshal()
}

func (c *Config) newSigner(file, name string, role trust.Role) (trust.Signer, error) {
	private, err := keyfile.ReadSigner(filepath.Join(c.Keys, file))
	if err != nil {
		return trust.Signer{}, err
	}
	key, err := trust.KeyOf(private)
	return trust.Signer{Key: key, Name: name, Roles: []trust.Role{role}, Status: trust.StatusActive}, err
}
