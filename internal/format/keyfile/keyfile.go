// Package keyfile reads and creates the files that hold private keys.
package keyfile

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"os"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/atomicfile"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

// The files in a folder of keys.
const (
	Issuer     = "issuer.pem"
	Log        = "log.pem"
	Commitment = "commitment.key"
	// Head authenticates the head of the log until a key service has signed it.
	Head = "head.key"
	// Console signs the approvals of people who are signed in.
	Console = "console.pem"
	// Cosigners matches further keys that sign every receipt.
	Cosigners = "cosigner*.pem"
)

// ReadSigner reads an Ed25519 key in PKCS#8 PEM. A [Reference] gives a [*RemoteError].
func ReadSigner(path string) (ed25519.PrivateKey, error) {
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	const remedy = "make one with: openssl genpkey -algorithm ed25519"
	block, _ := pem.Decode(data)
	switch {
	case block == nil:
		return nil, fmt.Errorf("%s is not a PEM file; %s", path, remedy)
	case block.Type == referenceType:
		return nil, remoteError(path, block)
	case block.Type != "PRIVATE KEY":
		return nil, fmt.Errorf("%s holds %.40q and not an unencrypted PKCS#8 private key; %s", path, block.Type, remedy)
	}
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	key, ok := parsed.(ed25519.PrivateKey)
	if err != nil || !ok {
		return nil, fmt.Errorf("%s does not hold an Ed25519 key; %s", path, remedy)
	}
	return key, nil
}

// ReadCommitmentKey reads a commitment key written as 64 hex digits.
func ReadCommitmentKey(path string) (*dbom.CommitmentKey, error) {
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	secret, err := hex.DecodeString(string(bytes.TrimSpace(data)))
	if err != nil || len(secret) != 32 {
		return nil, fmt.Errorf("%s does not hold 64 hex digits; restore the commitment key from your backup", path)
	}
	return dbom.NewCommitmentKey(secret)
}

func read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return textfile.Decode(data), nil
}

// NewSigner returns a new Ed25519 key, and the text of its file.
func NewSigner() (ed25519.PrivateKey, []byte, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, nil, err
	}
	return key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}

// CreateSigner writes a new Ed25519 key, and never replaces a file.
func CreateSigner(path string) error {
	_, text, err := NewSigner()
	if err != nil {
		return err
	}
	return atomicfile.WriteNew(path, text, 0o600)
}

// CreateCommitmentKey writes a new commitment key, and never replaces a file.
func CreateCommitmentKey(path string) error {
	secret := make([]byte, 32)
	rand.Read(secret)
	return atomicfile.WriteNew(path, append(hex.AppendEncode(nil, secret), '\n'), 0o600)
}
