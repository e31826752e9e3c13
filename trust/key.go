package trust

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

const keyPrefix = "ed25519:"

// A Key is an Ed25519 public key. Keys are compared with ==. The zero Key
// verifies nothing.
type Key struct {
	point [ed25519.PublicKeySize]byte
}

// ParseKey reads a key as [Key.String] writes it. It refuses a key of small
// order, for which anyone can sign, and a second spelling of any key.
func ParseKey(text string) (Key, error) {
	var key Key
	if digits, ok := strings.CutPrefix(text, keyPrefix); !ok || !strictjson.DecodeHex(key.point[:], digits) {
		return Key{}, errors.New(`a key is "ed25519:" and 64 lower-case hex digits`)
	}
	return key.checked()
}

// KeyOf returns the public key of a signer, which must use Ed25519.
func KeyOf(signer crypto.Signer) (Key, error) {
	if private, ok := signer.(ed25519.PrivateKey); signer == nil || ok && len(private) != ed25519.PrivateKeySize {
		return Key{}, errors.New("there is no signing key")
	}
	public, ok := signer.Public().(ed25519.PublicKey)
	if !ok || len(public) != ed25519.PublicKeySize {
		return Key{}, fmt.Errorf("a signing key must be Ed25519, and this is a %T", signer.Public())
	}
	return Key{[ed25519.PublicKeySize]byte(public)}.checked()
}

// smallOrder holds the y coordinates of the eight points of small order.
var smallOrder = func() (ys [5][32]byte) {
	for i, y := range []string{
		"0000000000000000000000000000000000000000000000000000000000000000",
		"0100000000000000000000000000000000000000000000000000000000000000",
		"ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
		"26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
		"c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
	} {
		strictjson.DecodeHex(ys[i][:], y)
	}
	return ys
}()

func (k Key) checked() (Key, error) {
	y := k.point
	y[31] &= 0x7f
	if y[0] >= 0xed && y[31] == 0x7f && bytes.Count(y[1:31], []byte{0xff}) == 30 {
		return Key{}, errors.New("the key's encoding is not canonical")
	}
	for _, weak := range smallOrder {
		if y == weak {
			return Key{}, errors.New("the key has small order, so anyone could sign for it")
		}
	}
	return k, nil
}

// Verify reports whether sig is the key's signature of message.
func (k Key) Verify(message, sig []byte) bool {
	return k != Key{} && ed25519.Verify(k.point[:], message, sig)
}

// String returns "ed25519:" and the key in hex.
func (k Key) String() string {
	var text [len(keyPrefix) + 2*ed25519.PublicKeySize]byte
	return string(hex.AppendEncode(append(text[:0], keyPrefix...), k.point[:]))
}

// MarshalText returns [Key.String].
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText calls [ParseKey].
func (k *Key) UnmarshalText(text []byte) (err error) {
	*k, err = ParseKey(string(text))
	return err
}
