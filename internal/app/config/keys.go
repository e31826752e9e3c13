package config

import (
	"crypto"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// Keys are a home's private keys with a policy that accepts them.
type Keys struct {
	Policy *trust.Policy
	// Admission is the policy for receipts that are about to enter the log, and
	// so cannot be asked to be in it.
	Admission  *trust.Policy
	Issuer     crypto.Signer
	Cosigners  []crypto.Signer
	Commitment *dbom.CommitmentKey
	issuer     *trust.Signer
	log        crypto.Signer
	origin     string
}

// ReadPolicy reads the trust policy.
func (c *Config) ReadPolicy() (*trust.Policy, error) {
	data, err := os.ReadFile(c.Trust)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no trust policy at %s; run counterfoil init, or name the home with --home", c.Trust)
	}
	if err != nil {
		return nil, err
	}
	policy, err := trust.ParsePolicy(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Trust, err)
	}
	return policy, nil
}

// ReadCommitmentKey reads the one key that lookups and openings need.
func (c *Config) ReadCommitmentKey() (*dbom.CommitmentKey, error) {
	key, err := keyfile.ReadCommitmentKey(filepath.Join(c.Keys, keyfile.Commitment))
	return key, explainMissing(err)
}

func explainMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; keys are never made anew for a home in use, so restore the file from your backup", err)
	}
	return err
}

// ReadKeys reads the keys, and refuses any with which nothing valid could be
// signed.
func (c *Config) ReadKeys() (*Keys, error) {
	k := new(Keys)
	var err error
	if k.Policy, err = c.ReadPolicy(); err != nil {
		return nil, err
	}
	admission := *k.Policy
	admission.RequireLog, k.Admission = false, &admission
	if k.Commitment, err = c.ReadCommitmentKey(); err != nil {
		return nil, err
	}
	if err := k.readSigners(c); err != nil {
		return nil, err
	}
	path := filepath.Join(c.Keys, keyfile.Log)
	if k.log, err = keyfile.ReadSigner(path); err != nil {
		return nil, explainMissing(err)
	}
	for _, log := range k.Policy.Logs {
		origin, _, _ := strings.Cut(log.Key, "+")
		if ours, err := receipt.LogKey(origin, k.log); err == nil && ours == log.Key && log.Status != trust.StatusRevoked {
			k.origin = origin
			return k, nil
		}
	}
	return nil, fmt.Errorf("%s is not an active log key in %s; restore the key or the policy that belong together", path, c.Trust)
}

func (k *Keys) readSigners(c *Config) error {
	cosigners, _ := fs.Glob(os.DirFS(c.Keys), keyfile.Cosigners)
	names := map[string]bool{}
	for _, file := range append([]string{keyfile.Issuer}, cosigners...) {
		path := filepath.Join(c.Keys, file)
		signer, err := keyfile.ReadSigner(path)
		if err != nil {
			return explainMissing(err)
		}
		key, err := trust.KeyOf(signer)
		if err == nil {
			err = k.Policy.MayIssue(key, time.Now())
		}
		if err != nil {
			return fmt.Errorf("%s does not accept %s: %w; see counterfoil key list", c.Trust, path, err)
		}
		names[k.Policy.Signer(key).Name] = true
		if k.Issuer == nil {
			k.Issuer, k.issuer = signer, k.Policy.Signer(key)
		} else {
			k.Cosigners = append(k.Cosigners, signer)
		}
	}
	if len(names) < k.Policy.MinSignatures {
		return fmt.Errorf("%s asks for %d signatures and %s has keys under %d of its names; add one with counterfoil key add --cosigner",
			c.Trust, k.Policy.MinSignatures, c.Keys, len(names))
	}
	return nil
}

// Covers reports whether the issuer may sign a receipt that ends at a time.
func (k *Keys) Covers(ended time.Time) bool { return k.issuer.Covers(ended) }

// CommitmentCheck identifies a commitment key without revealing it.
func CommitmentCheck(key *dbom.CommitmentKey) string {
	tag := key.Tag("key check", "")
	return hex.EncodeToString(tag[:16])
}

// SignHead signs the head of the log.
func (k *Keys) SignHead(size int64, root [32]byte) ([]byte, error) {
	return receipt.Checkpoint{Origin: k.origin, Size: size, Root: root}.Sign(k.log)
}

// CheckHead checks that an active log key in the policy signed a checkpoint.
// Building on a revoked key's head would sign whatever its thief had written.
func (k *Keys) CheckHead(signed []byte) (receipt.Checkpoint, error) {
	active := slices.DeleteFunc(slices.Clone(k.Policy.Logs), func(l trust.Log) bool { return l.Status == trust.StatusRevoked })
	head, err := verify.Checkpoint(signed, &trust.Policy{Logs: active})
	if err != nil {
		if _, anyKey := verify.Checkpoint(signed, k.Policy); anyKey == nil {
			err = errors.New("a revoked log key signed it; if it is from your own backup, run counterfoil key revoke on that key again")
		}
	}
	return head, err
}

// A Keyring gives the current keys to a process that outlives them.
type Keyring struct {
	config *Config
	mu     sync.Mutex
	keys   *Keys
	err    error
	check  string
	read   time.Time
}

// KeyReload is how long a process may go on with keys that have been replaced.
const KeyReload = time.Second

// NewKeyring reads the keys for the first time.
func (c *Config) NewKeyring() (*Keyring, error) {
	keys, err := c.ReadKeys()
	if err != nil {
		return nil, err
	}
	return &Keyring{config: c, keys: keys, check: CommitmentCheck(keys.Commitment), read: time.Now()}, nil
}

// Keys returns the keys as the files now have them. While the files are not
// usable it fails, since the keys before them may have been revoked.
func (r *Keyring) Keys() (*Keys, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.read) >= KeyReload || r.err != nil {
		r.read = time.Now()
		if r.keys, r.err = r.config.ReadKeys(); r.err == nil && CommitmentCheck(r.keys.Commitment) != r.check {
			r.keys = nil
			r.err = fmt.Errorf("the commitment key in %s has changed; put the original back", r.config.Keys)
		}
	}
	return r.keys, r.err
}
