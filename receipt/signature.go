package receipt

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// payloadType is the DSSE payload type under which headers are signed.
const payloadType = "application/vnd.dbom.header.v1+json"

type signature struct {
	key trust.Key
	sig [ed25519.SignatureSize]byte
}

// Signers returns the keys that the receipt carries signatures from, unchecked.
func (r *Receipt) Signers() []trust.Key {
	keys := make([]trust.Key, len(r.signatures))
	for i, s := range r.signatures {
		keys[i] = s.key
	}
	return keys
}

// CheckSignatures returns an [*Error] unless every signature is its key's. It
// does not say whether any of the keys deserves trust.
func (r *Receipt) CheckSignatures() error { return r.CheckSignaturesWith(trust.Key.Verify) }

// CheckSignaturesWith is [Receipt.CheckSignatures] with a function that gives the
// answers of [trust.Key.Verify], such as one that has prepared its keys.
func (r *Receipt) CheckSignaturesWith(signed func(key trust.Key, message, sig []byte) bool) error {
	message := signedBytes(r.headerJSON)
	for i, s := range r.signatures {
		if !signed(s.key, message, r.signatures[i].sig[:]) {
			return &Error{"bad-signature", fmt.Sprintf("signatures[%d] was not made by %s over this header", i, s.key), r.id}
		}
	}
	return nil
}

// Cosign returns the receipt with one more signature. Verify the receipt first.
func (r *Receipt) Cosign(signer crypto.Signer) (*Receipt, error) {
	signed := *r
	signed.signatures = slices.Clone(r.signatures)
	if err := signed.sign(signedBytes(r.headerJSON), signer); err != nil {
		return nil, err
	}
	return signed.assemble()
}

// DSSE returns the header and its signatures as a DSSE envelope, for tools that
// know nothing of receipts. The id of each signature is its key, as a policy
// spells it.
func (r *Receipt) DSSE() []byte {
	out := base64.StdEncoding.AppendEncode([]byte(`{"payload":"`), r.headerJSON)
	out = append(out, `","payloadType":"`+payloadType+`","signatures":[`...)
	for _, s := range r.signatures {
		out = append(out, `{"keyid":"`+s.key.String()+`","sig":"`...)
		out = base64.StdEncoding.AppendEncode(out, s.sig[:])
		out = append(out, `"},`...)
	}
	return append(out[:len(out)-1], "]}"...)
}

// signedBytes is DSSE's pre-authentication encoding.
func signedBytes(header []byte) []byte {
	message := append(make([]byte, 0, 64+len(header)), "DSSEv1 "...)
	message = strconv.AppendInt(message, int64(len(payloadType)), 10)
	message = strconv.AppendInt(append(message, " "+payloadType+" "...), int64(len(header)), 10)
	return append(append(message, ' '), header...)
}

func (r *Receipt) signedBy(key trust.Key) bool {
	return slices.ContainsFunc(r.signatures, func(s signature) bool { return s.key == key })
}

func (r *Receipt) sign(message []byte, signer crypto.Signer) error {
	key, err := trust.KeyOf(signer)
	switch {
	case err != nil:
		return err
	case r.signedBy(key):
		return errorf("repeated-signer", "%s has signed already", key)
	case len(r.signatures) == maxSignatures:
		return errorf("too-large", "a receipt has at most %d signatures", maxSignatures)
	}
	sig, err := signWith(signer, key, message)
	if err != nil {
		return err
	}
	r.signatures = append(r.signatures, signature{key, [ed25519.SignatureSize]byte(sig)})
	return nil
}

func signWith(signer crypto.Signer, key trust.Key, message []byte) ([]byte, error) {
	sig, err := signer.Sign(rand.Reader, message, crypto.Hash(0))
	if err != nil {
		return nil, fmt.Errorf("signing with %s: %w", key, err)
	}
	// A key service that prehashes, or picks another key, must not go unnoticed
	// until an audit.
	if _, local := signer.(ed25519.PrivateKey); !local && !key.Verify(message, sig) {
		return nil, fmt.Errorf("the signer for %s did not return a plain Ed25519 signature by that key", key)
	}
	return sig, nil
}

const signatureBytes = len(`{"key":"ed25519:","sig":""},`) + 2*ed25519.PublicKeySize + 2*ed25519.SignatureSize

func appendSignatures(dst []byte, signatures []signature) []byte {
	separator := byte('[')
	for _, s := range signatures {
		dst = append(append(append(dst, separator), `{"key":"`...), s.key.String()...)
		dst = append(hex.AppendEncode(append(dst, `","sig":"`...), s.sig[:]), `"}`...)
		separator = ','
	}
	return append(dst, ']')
}

func (r *Receipt) parseSignatures(list strictjson.Value) *Error {
	for element := range list.Elements() {
		var s signature
		i := len(r.signatures)
		if i == maxSignatures {
			return errorf("too-large", "there are more signatures than the limit of %d", maxSignatures)
		}
		if !element.Has("key", "sig") || !element.Get("sig").Hex(s.sig[:]) {
			return errorf("malformed-signature", `signatures[%d] must have exactly "key" and "sig", the latter in 128 lower-case hex digits`, i)
		}
		var err error
		if s.key, err = trust.ParseKey(element.Get("key").Text()); err != nil {
			return errorf("bad-key", "signatures[%d]: %v", i, err)
		}
		if r.signedBy(s.key) {
			return errorf("repeated-signer", "signatures[%d] is by a key that has signed already", i)
		}
		r.signatures = append(r.signatures, s)
	}
	if !slices.ContainsFunc(r.signatures, func(s signature) bool { return s.key.String() == r.header.Issuer }) {
		return errorf("unsigned", "the issuer that the header names has not signed")
	}
	return nil
}
