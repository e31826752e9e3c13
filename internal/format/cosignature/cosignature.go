// Package cosignature checks the signatures that witnesses add to a checkpoint, as
// c2sp.org/tlog-cosignature specifies them for Ed25519.
package cosignature

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"golang.org/x/mod/sumdb/note"
)

// algorithm is the byte before the public key of a witness.
const algorithm = 4

// lastSecond is the end of the year 9999, beyond which no time can be written.
const lastSecond = 253402300799

// A Key is a witness's verifier key.
type Key struct {
	Name   string
	Public ed25519.PublicKey
	hash   uint32
}

// ParseKey reads "name+hash+base64".
func ParseKey(text string) (Key, error) {
	parts := strings.SplitN(text, "+", 3)
	if len(parts) != 3 || parts[0] == "" || strings.ContainsFunc(parts[0], unicode.IsSpace) {
		return Key{}, errors.New(`a witness's key has the form "name+hash+base64"`)
	}
	typed, err := base64.StdEncoding.DecodeString(parts[2])
	if err != nil || len(typed) != 1+ed25519.PublicKeySize || typed[0] != algorithm || base64.StdEncoding.EncodeToString(typed) != parts[2] {
		return Key{}, errors.New("it is not an Ed25519 key for cosignatures, whose base64 starts with B; ask the witness's operator for that one")
	}
	sum := sha256.Sum256(append([]byte(parts[0]+"\n"), typed...))
	if !strings.EqualFold(parts[1], fmt.Sprintf("%x", sum[:4])) {
		return Key{}, errors.New("the key's hash is not its own, so it was mistyped")
	}
	return Key{parts[0], typed[1:], binary.BigEndian.Uint32(sum[:])}, nil
}

// A Cosignature is a witness's word that a checkpoint extends all that it has seen.
type Cosignature struct {
	Witness string
	// Time is zero if the witness gave none.
	Time time.Time
	// Line is the signature's line in the note, with its newline.
	Line string
}

// Split returns the text of a signed note, and its signatures unchecked.
func Split(signed []byte) (text string, signatures []note.Signature, err error) {
	_, err = note.Open(signed, nil)
	unverified, ok := errors.AsType[*note.UnverifiedNoteError](err)
	if !ok {
		return "", nil, errors.New("it is not a signed note")
	}
	return unverified.Note.Text, unverified.Note.UnverifiedSigs, nil
}

// Find returns the key's cosignature of a text, or nil if no signature names the key.
// It fails if the first that does is not genuine.
func (k Key) Find(text string, signatures []note.Signature) (*Cosignature, error) {
	for _, s := range signatures {
		if s.Name == k.Name && s.Hash == k.hash {
			return k.check(text, s.Base64)
		}
	}
	return nil, nil
}

func (k Key) check(text, encoded string) (*Cosignature, error) {
	forged := fmt.Errorf("the witness %.80q did not make the cosignature that bears its name", k.Name)
	// It is the key's hash, the time and the signature.
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(raw) != 4+8+ed25519.SignatureSize {
		return nil, forged
	}
	seconds := binary.BigEndian.Uint64(raw[4:])
	if !ed25519.Verify(k.Public, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", seconds, text), raw[12:]) {
		return nil, forged
	}
	c := &Cosignature{Witness: k.Name, Line: "— " + k.Name + " " + encoded + "\n"}
	if seconds > 0 && seconds <= lastSecond {
		c.Time = time.Unix(int64(seconds), 0).UTC()
	}
	return c, nil
}
