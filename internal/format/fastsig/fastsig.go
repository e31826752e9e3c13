// Package fastsig checks many Ed25519 signatures by one key, in less time than
// crypto/ed25519 and with exactly its answers.
//
// Libraries disagree about signatures that are made from points of small or mixed order.
// A receipt that one verifier accepts and another refuses would let its issuer choose
// whom to convince, so each signature is checked alone, by the cofactorless equation.
// A batch would be faster still, and would accept more.
package fastsig

import (
	"crypto/fips140"
	"sync"

	std "crypto/ed25519"

	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

var likeStandardLibrary = &ed25519.Options{Verify: ed25519.VerifyOptionsStdLib}

// Verifier returns [std.Verify] for one key. It is safe for concurrent use, and costs
// next to nothing until it is first called.
func Verifier(key [ed25519.PublicKeySize]byte) func(message, sig []byte) bool {
	// Whoever asks for the validated module must get no other code.
	if fips140.Enabled() {
		return func(message, sig []byte) bool { return std.Verify(key[:], message, sig) }
	}
	expand := sync.OnceValues(func() (*ed25519.ExpandedPublicKey, error) { return ed25519.NewExpandedPublicKey(key[:]) })
	return func(message, sig []byte) bool {
		expanded, notAPoint := expand()
		return notAPoint == nil && ed25519.VerifyExpandedWithOptions(expanded, message, sig, likeStandardLibrary)
	}
}
