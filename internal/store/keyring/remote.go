package keyring

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
)

// A Service holds Ed25519 keys that never leave it. Each call has a time limit of its own.
type Service interface {
	// Find returns the key that a user's URL means now. It may create one.
	Find(ctx context.Context, url string) (keyfile.Reference, error)
	// Successor makes a key to follow the one at a reference's location.
	Successor(ctx context.Context, location string) (keyfile.Reference, error)
	// Sign may be called from many goroutines. Its failure is [retry.Permanent] only if
	// the message is to blame.
	Sign(location string, message []byte) ([]byte, error)
}

// The schemes of the URLs of keys.
const (
	SchemeVault = "vault"
	SchemeAWS   = "awskms"
)

// MaxAWSMessage is the most bytes that AWS KMS signs. Plain Ed25519 signs the message itself,
// so no digest can stand in.
const MaxAWSMessage = 4096

// ErrUnavailable marks the failures of a key service that another attempt may not meet.
var ErrUnavailable = errors.New("the key service did not sign")

func (f *Files) service(url string) (Service, error) {
	scheme, _, _ := strings.Cut(url, "://")
	if service := f.Services[scheme]; service != nil {
		return service, nil
	}
	if scheme == SchemeAWS {
		return nil, errors.New("this program cannot reach AWS KMS; send the spans to counterfoil serve, or keep the keys in Vault")
	}
	return nil, errors.New("a key in a key service is named as vault://MOUNT/NAME, awskms://alias/NAME or awskms://ARN")
}

// A remoteSigner asks nothing of its service until it signs, so a process can start
// and take in spans during an outage.
type remoteSigner struct {
	reference keyfile.Reference
	service   Service
}

func (s *remoteSigner) Public() crypto.PublicKey { return s.reference.Public }

func (s *remoteSigner) Sign(_ io.Reader, message []byte, _ crypto.SignerOpts) ([]byte, error) {
	signature, err := s.service.Sign(s.reference.Location, message)
	switch {
	case retry.IsPermanent(err):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return signature, nil
}

// Location returns the URL of a key that a service holds, and "" for any other.
func Location(signer crypto.Signer) string {
	if remote, ok := signer.(*remoteSigner); ok {
		return remote.reference.Location
	}
	return ""
}

// Probe has a key sign a message that can be neither a receipt nor a checkpoint.
func Probe(signer crypto.Signer) error {
	message := []byte("counterfoil key check")
	signature, err := signer.Sign(nil, message, crypto.Hash(0))
	if err != nil {
		return err
	}
	if public, _ := signer.Public().(ed25519.PublicKey); !ed25519.Verify(public, message, signature) {
		return fmt.Errorf("%s is another key than the one that this home has on record; check that the settings name the right server", Location(signer))
	}
	return nil
}

// OnDisk is the place of a new key that no service holds.
const OnDisk = "file"

// NewKey returns a key at a place, which is a URL or [OnDisk], and the text of its file.
func (f *Files) NewKey(ctx context.Context, place string) (crypto.Signer, []byte, error) {
	if place == OnDisk {
		return keyfile.NewSigner()
	}
	return f.remoteKey(ctx, place, Service.Find)
}

// NextKey is [Files.NewKey] for the place in which the key in a file is kept.
func (f *Files) NextKey(ctx context.Context, path string) (crypto.Signer, []byte, error) {
	_, err := keyfile.ReadSigner(path)
	if remote, ok := errors.AsType[*keyfile.RemoteError](err); ok {
		return f.remoteKey(ctx, remote.Location, Service.Successor)
	}
	return keyfile.NewSigner()
}

func (f *Files) remoteKey(ctx context.Context, url string, get func(Service, context.Context, string) (keyfile.Reference, error)) (crypto.Signer, []byte, error) {
	service, err := f.service(url)
	if err != nil {
		return nil, nil, err
	}
	reference, err := get(service, ctx, url)
	if err != nil {
		return nil, nil, err
	}
	signer := &remoteSigner{reference, service}
	if err := Probe(signer); err != nil {
		return nil, nil, err
	}
	text, err := reference.Marshal()
	return signer, text, err
}

// CreateHeadKey makes the secret that a log key in a service needs, unless it exists.
func (f *Files) CreateHeadKey() error {
	err := keyfile.CreateCommitmentKey(filepath.Join(f.Keys, keyfile.Head))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// readHeadKey returns nil for a home whose log key has always been on disk.
func (f *Files) readHeadKey(log crypto.Signer) (*dbom.CommitmentKey, error) {
	path := filepath.Join(f.Keys, keyfile.Head)
	key, err := keyfile.ReadCommitmentKey(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && Location(log) == "":
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("a log key in a key service needs %s, which is missing or damaged; copy it from another host or from your backup", path)
	}
	return key, nil
}

// DefersSigning reports whether a service holds the log key.
func (k *Keys) DefersSigning() bool { return Location(k.log) != "" }

// TagHead authenticates a head that is not signed yet.
func (k *Keys) TagHead(size int64, root [32]byte) string {
	if k.headKey == nil {
		return ""
	}
	tag := k.headKey.Tag("log head", fmt.Sprintf("%s %d %x", k.origin, size, root))
	return hex.EncodeToString(tag[:])
}

// Remote returns those of the keys that a service holds.
func (k *Keys) Remote() (signers []crypto.Signer) {
	for _, signer := range append([]crypto.Signer{k.Issuer, k.log}, k.Cosigners...) {
		if Location(signer) != "" {
			signers = append(signers, signer)
		}
	}
	return signers
}

// LimitsHeaders reports whether a receipt's header must fit in [MaxAWSMessage].
func (k *Keys) LimitsHeaders() bool {
	return slices.ContainsFunc(append([]crypto.Signer{k.Issuer}, k.Cosigners...), func(signer crypto.Signer) bool {
		return strings.HasPrefix(Location(signer), SchemeAWS+"://")
	})
}

// remoteConcurrency is enough waiting signatures to fill a service's batches.
const remoteConcurrency = 128

// Concurrency returns how many documents are best sealed at once.
func (k *Keys) Concurrency() int {
	for _, signer := range k.Remote() {
		if Location(signer) != Location(k.log) {
			return remoteConcurrency
		}
	}
	return runtime.GOMAXPROCS(0)
}

// sealingError blames the document for any failure but an outage.
func sealingError(err error) error {
	if errors.Is(err, ErrUnavailable) {
		return err
	}
	return retry.Permanent(err)
}
