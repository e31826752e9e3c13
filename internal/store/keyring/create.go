package keyring

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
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

// Exists reports whether the home has been set up. The policy is written last,
// so it stands for the rest.
func (f *Files) Exists() bool {
	_, err := os.Lstat(f.Trust)
	return !errors.Is(err, fs.ErrNotExist)
}

func (f *Files) newPolicy() ([]byte, error) {
	_, issuer, issuerErr := f.ReadSigner(keyfile.Issuer)
	_, console, consoleErr := f.ReadSigner(keyfile.Console)
	log, _, logErr := f.ReadSigner(keyfile.Log)
	if err := cmp.Or(issuerErr, consoleErr, logErr); err != nil {
		return nil, err
	}
	logKey, err := receipt.LogKey("counterfoil/"+strings.ToLower(rand.Text()[:12]), log)
	if err != nil {
		return nil, err
	}
	policy := trust.Policy{Logs: []trust.Log{{Key: logKey}}, Keys: []trust.Signer{
		{Key: issuer, Name: "issuer", Roles: []trust.Role{trust.RoleIssuer}, Status: trust.StatusActive},
		{Key: console, Name: "console", Roles: []trust.Role{trust.RoleAttester}, Status: trust.StatusActive},
	}}
	return policy.Marshal()
}

// CreateRemote has a home that is about to be created use keys in a service, for the
// issuer and for the log. An empty URL leaves that key on disk.
func (f *Files) CreateRemote(ctx context.Context, issuerURL, logURL string) error {
	if issuerURL == logURL && logURL != "" {
		return errors.New("the issuer and the log each need a key of their own")
	}
	texts := map[string][]byte{}
	for file, url := range map[string]string{keyfile.Issuer: issuerURL, keyfile.Log: logURL} {
		if url == "" {
			continue
		}
		_, text, err := f.remoteKey(ctx, url, Service.Find)
		if err != nil {
			return err
		}
		texts[filepath.Join(f.Keys, file)] = text
	}
	if err := os.MkdirAll(f.Keys, 0o700); err != nil {
		return err
	}
	for path, text := range texts {
		// An earlier attempt may have got this far.
		if existing, _ := os.ReadFile(path); bytes.Equal(existing, text) {
			continue
		}
		if err := atomicfile.WriteNew(path, text, 0o600); err != nil {
			return fmt.Errorf("%w; a key is never overwritten", err)
		}
	}
	if logURL == "" {
		return nil
	}
	return f.CreateHeadKey()
}

// Create makes the keys that are missing and then a policy for them, and reports whether
// it made the policy. Several processes may race to it.
func (f *Files) Create() (created bool, err error) {
	if err := os.MkdirAll(f.Keys, 0o700); err != nil {
		return false, err
	}
	for _, err := range []error{
		keyfile.CreateSigner(filepath.Join(f.Keys, keyfile.Issuer)),
		keyfile.CreateSigner(filepath.Join(f.Keys, keyfile.Log)),
		keyfile.CreateSigner(filepath.Join(f.Keys, keyfile.Console)),
		keyfile.CreateCommitmentKey(filepath.Join(f.Keys, keyfile.Commitment)),
	} {
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return false, err
		}
	}
	policy, err := f.newPolicy()
	if err != nil {
		return false, err
	}
	err = atomicfile.WriteNew(f.Trust, policy, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	return err == nil, err
}
