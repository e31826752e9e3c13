// Package keyring reads a home's keys and trust policy, and seals documents with them.
package keyring

import (
	"context"
	"crypto"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// Files say where the keys and the policy are.
type Files struct {
	Keys  string `yaml:"keys" flag:"keys" path:"file" help:"the {folder} with the private keys"`
	Trust string `yaml:"trust" flag:"trust" path:"file" help:"the trust policy, a JSON {file}"`
	// Services hold the keys whose files are references, by the scheme of their URLs.
	Services map[string]Service `yaml:"-"`
}

// Keys are a home's private keys with a policy that accepts them.
type Keys struct {
	Policy *trust.Policy
	// Admission is the policy for receipts that are about to enter the log, and
	// so cannot be asked to be in it.
	Admission  *trust.Policy
	Issuer     crypto.Signer
	Cosigners  []crypto.Signer
	Commitment *dbom.CommitmentKey
	// Listed is the policy's entry for Issuer.
	Listed *trust.Signer
	// admit verifies under Admission.
	admit  *verify.Bulk
	log    crypto.Signer
	origin string
	// headKey is nil unless a service holds the log key, or once did.
	headKey *dbom.CommitmentKey
}

// ReadPolicy reads the trust policy.
func (f *Files) ReadPolicy() (*trust.Policy, error) {
	data, err := os.ReadFile(f.Trust)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no trust policy at %s; run counterfoil init, or name the home with --home", f.Trust)
	}
	if err != nil {
		return nil, err
	}
	policy, err := trust.ParsePolicy(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Trust, err)
	}
	return policy, nil
}

// ReadCommitmentKey reads the one key that lookups and openings need.
func (f *Files) ReadCommitmentKey() (*dbom.CommitmentKey, error) {
	key, err := keyfile.ReadCommitmentKey(filepath.Join(f.Keys, keyfile.Commitment))
	return key, explainMissing(err)
}

func explainMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; keys are never made anew for a home in use, so restore the file from your backup", err)
	}
	return err
}

// ReadSigner reads one of the private keys, and returns it with its public half.
func (f *Files) ReadSigner(file string) (crypto.Signer, trust.Key, error) {
	signer, err := f.readSigner(filepath.Join(f.Keys, file))
	if err != nil {
		return nil, trust.Key{}, err
	}
	key, err := trust.KeyOf(signer)
	return signer, key, err
}

func (f *Files) readSigner(path string) (crypto.Signer, error) {
	private, err := keyfile.ReadSigner(path)
	remote, isRemote := errors.AsType[*keyfile.RemoteError](err)
	if !isRemote {
		return private, err
	}
	service, err := f.service(remote.Location)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &remoteSigner{remote.Reference, service}, nil
}

// ReadKeys reads the keys, and refuses any with which nothing valid could be
// signed.
func (f *Files) ReadKeys() (*Keys, error) {
	k := new(Keys)
	var err error
	if k.Policy, err = f.ReadPolicy(); err != nil {
		return nil, err
	}
	admission := *k.Policy
	admission.RequireLog, k.Admission = false, &admission
	k.admit = verify.NewBulk(k.Admission)
	if k.Commitment, err = f.ReadCommitmentKey(); err != nil {
		return nil, err
	}
	if err := k.readSigners(f); err != nil {
		return nil, err
	}
	path := filepath.Join(f.Keys, keyfile.Log)
	if k.log, err = f.readSigner(path); err != nil {
		return nil, explainMissing(err)
	}
	if k.headKey, err = f.readHeadKey(k.log); err != nil {
		return nil, err
	}
	for _, log := range k.Policy.Logs {
		origin, _, _ := strings.Cut(log.Key, "+")
		if ours, err := receipt.LogKey(origin, k.log); err == nil && ours == log.Key && log.Status != trust.StatusRevoked {
			k.origin = origin
			return k, nil
		}
	}
	return nil, fmt.Errorf("%s is not an active log key in %s; restore the key or the policy that belong together", path, f.Trust)
}

func (k *Keys) readSigners(f *Files) error {
	cosigners, _ := fs.Glob(os.DirFS(f.Keys), keyfile.Cosigners)
	names := map[string]bool{}
	for _, file := range append([]string{keyfile.Issuer}, cosigners...) {
		signer, key, err := f.ReadSigner(file)
		if err != nil {
			return explainMissing(err)
		}
		if err := k.Policy.MayIssue(key, time.Now()); err != nil {
			return fmt.Errorf("%s does not accept %s: %w; see counterfoil key list", f.Trust, filepath.Join(f.Keys, file), err)
		}
		if !k.Policy.Signer(key).Issues(dbom.KindCampaign) {
			return fmt.Errorf("%s may sign only runs, and a home signs other receipts too; change its role to issuer in %s", filepath.Join(f.Keys, file), f.Trust)
		}
		names[k.Policy.Signer(key).Name] = true
		if k.Issuer == nil {
			k.Issuer, k.Listed = signer, k.Policy.Signer(key)
		} else {
			k.Cosigners = append(k.Cosigners, signer)
		}
	}
	if len(names) < k.Policy.MinSignatures {
		return fmt.Errorf("%s asks for %d signatures and %s has keys under %d of its names; add one with counterfoil key add --cosigner",
			f.Trust, k.Policy.MinSignatures, f.Keys, len(names))
	}
	return nil
}

// Seal signs a document, checks the receipt as a verifier would, and returns its entry
// for the log. What is wrong with the document itself is [retry.Permanent], and
// an outage of a key service is [ErrUnavailable].
func (k *Keys) Seal(ctx context.Context, doc *dbom.Document) (*ledger.Entry, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	sealed, err := receipt.Seal(doc, k.Issuer, k.Cosigners...)
	if err != nil {
		return nil, sealingError(err)
	}
	entry, err := ledger.NewEntry(k.admit.Receipt(sealed.Bytes()))
	return entry, retry.Permanent(err)
}

// Sign is Seal for a receipt that enters no log, and so is spared the second check.
func (k *Keys) Sign(doc *dbom.Document) (*receipt.Receipt, error) {
	sealed, err := receipt.Seal(doc, k.Issuer, k.Cosigners...)
	if err != nil {
		return nil, sealingError(err)
	}
	if !k.Listed.Covers(doc.Header.Ended) {
		return nil, retry.Permanent(errors.New("it ended outside the window in which the trust policy accepts the signing key"))
	}
	return sealed, nil
}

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

// ReadAttester reads the key with which the console signs for people, or says why
// it cannot.
func (f *Files) ReadAttester(policy *trust.Policy) (crypto.Signer, error) {
	private, key, err := f.ReadSigner(keyfile.Console)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the console has no key; make one with counterfoil key add --generate %s --name console --role attester", filepath.Join(f.Keys, keyfile.Console))
	}
	if err != nil {
		return nil, err
	}
	if s := policy.Signer(key); s == nil || s.Status != trust.StatusActive || !s.Covers(time.Now()) || !slices.Contains(s.Roles, trust.RoleAttester) {
		return nil, fmt.Errorf("the trust policy does not list %s as an active attester; see counterfoil key list", keyfile.Console)
	}
	return private, nil
}

// IsFarAhead reports whether a receipt's time is too far in the future to extend a key's
// window. Senders choose that time, so any of them could otherwise keep a key valid for good.
func IsFarAhead(t time.Time) bool { return time.Until(t) > 7*24*time.Hour }
