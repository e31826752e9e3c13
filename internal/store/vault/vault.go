// Package vault encrypts what the ledger must keep readable and no receipt may hold,
// such as a held call's arguments or SQL under review. Its keys are derived from the
// commitment key, so a copy of the database alone reveals nothing.
package vault

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

// A Box encrypts the content of one row, with AES-256-GCM.
type Box struct{ aead cipher.AEAD }

// New returns the box for a row. Each purpose and id has a key of its own, so that one
// row cannot stand in for another. What is stored depends on both: never change them.
func New(key *dbom.CommitmentKey, purpose, id string) Box {
	derived := key.Tag(purpose, id)
	block, _ := aes.NewCipher(derived[:]) // Neither can fail with a key of 32 bytes.
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return Box{aead}
}

// Seal encrypts content. The result differs each time.
func (b Box) Seal(content []byte) []byte { return b.aead.Seal(nil, nil, content, nil) }

// ErrDamaged is the error of [Box.Open].
var ErrDamaged = errors.New("it is damaged, or keys/commitment.key is not the one that it was stored with")

// Open decrypts what Seal returned.
func (b Box) Open(sealed []byte) ([]byte, error) {
	content, err := b.aead.Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, ErrDamaged
	}
	return content, nil
}
