package keyfile

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
)

const referenceType = "COUNTERFOIL KEY REFERENCE"

// A Reference stands in a key's file for a private key that a key service holds.
type Reference struct {
	// Location is a URL that names one key, in one version.
	Location string
	Public   ed25519.PublicKey
}

// Marshal returns the text of the file.
func (r Reference) Marshal() ([]byte, error) {
	der, err := x509.MarshalPKIXPublicKey(r.Public)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: referenceType, Headers: map[string]string{"Location": r.Location}, Bytes: der}), nil
}

// A RemoteError is what [ReadSigner] gives for a file that holds a reference.
type RemoteError struct {
	Path string
	Reference
}

func (e *RemoteError) Error() string {
	return fmt.Sprintf("%s only names a key in a key service, and a private key is needed here; make one with counterfoil key add --generate", e.Path)
}

// remoteError reads the reference in a block.
func remoteError(path string, block *pem.Block) error {
	parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
	public, ok := parsed.(ed25519.PublicKey)
	if !ok || block.Headers["Location"] == "" {
		return fmt.Errorf("%s names a key in a key service, and is damaged; restore it from your backup", path)
	}
	return &RemoteError{path, Reference{block.Headers["Location"], public}}
}
