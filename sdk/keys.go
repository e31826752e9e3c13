package sdk

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/atomicfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// Keys are what an [Exporter] seals with.
type Keys struct {
	// Issuer and any Cosigners use Ed25519, and may live in a key service.
	Issuer    crypto.Signer
	Cosigners []crypto.Signer

	Commitment *dbom.CommitmentKey
}

// ReadKeys reads a folder like the "keys" folder that "counterfoil init" makes.
func ReadKeys(dir string) (Keys, error) {
	issuer, err := keyfile.ReadSigner(filepath.Join(dir, keyfile.Issuer))
	if err != nil {
		return Keys{}, explainMissing(err)
	}
	keys := Keys{Issuer: issuer}
	if keys.Commitment, err = ReadCommitmentKey(filepath.Join(dir, keyfile.Commitment)); err != nil {
		return Keys{}, err
	}
	names, err := fs.Glob(os.DirFS(dir), keyfile.Cosigners)
	if err != nil {
		return Keys{}, err
	}
	for _, name := range names {
		cosigner, err := keyfile.ReadSigner(filepath.Join(dir, name))
		if err != nil {
			return Keys{}, err
		}
		keys.Cosigners = append(keys.Cosigners, cosigner)
	}
	return keys, nil
}

// ReadCommitmentKey reads a commitment.key file. An agent that sends its spans to
// a server needs no other key.
func ReadCommitmentKey(path string) (*dbom.CommitmentKey, error) {
	key, err := keyfile.ReadCommitmentKey(path)
	return key, explainMissing(err)
}

func explainMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf(`%w; "counterfoil init" makes keys, in the "keys" folder of its home`, err)
	}
	return err
}

// A Sink stores a receipt. An [Exporter] calls it for one receipt at a time, and
// tries again later if it fails, so it can see a receipt more than once.
type Sink func(context.Context, *receipt.Receipt) error

// SaveIn returns a sink that writes each receipt to a file in dir, named by the
// hash in its id. It makes the folder if needed, and never leaves half a file.
func SaveIn(dir string) Sink {
	return func(_ context.Context, r *receipt.Receipt) error {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		name := hashid.Digits(r.ID()) + ".dbom.json"
		return atomicfile.Write(filepath.Join(dir, name), fmt.Appendf(nil, "%s\n", r.Bytes()), 0o644)
	}
}
