package compiler

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

// encryptedMark begins an encrypted text. No name that is copied can hold it.
const encryptedMark = "\x00"

func newCipher(key *dbom.CommitmentKey) (cipher.AEAD, error) {
	secret := key.Tag("fact key", "")
	block, err := aes.NewCipher(secret[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(block)
}

// encrypt hides text in a fact. The nonce comes from the text, since one span
// must always give the same fact.
func (c *Compiler) encrypt(text string) string {
	if text == "" {
		return ""
	}
	sum := c.key.Tag("fact nonce", text)
	nonce := sum[:c.cipher.NonceSize()]
	return encryptedMark + hex.EncodeToString(nonce) + hex.EncodeToString(c.cipher.Seal(nil, nonce, []byte(text), nil))
}

// decrypt returns what encrypt hid, or any other text as it is. It fails for a
// fact that was made under another key.
func (c *Compiler) decrypt(text string) (plainText string, ok bool) {
	encoded, encrypted := strings.CutPrefix(text, encryptedMark)
	if !encrypted {
		return text, true
	}
	data, err := hex.DecodeString(encoded)
	size := c.cipher.NonceSize()
	if err != nil || len(data) < size {
		return "", false
	}
	plain, err := c.cipher.Open(nil, data[:size], data[size:], nil)
	return string(plain), err == nil
}

// Label returns the application's display text for a run: the dbom.label nearest
// to its top span. It is content, so it must reach no receipt and no log.
func (c *Compiler) Label(run *Run) string {
	for _, nodes := range [][]*node{run.members, run.above} {
		for _, n := range nodes {
			if label, _ := c.decrypt(n.own.label); label != "" {
				return label
			}
		}
	}
	return ""
}
