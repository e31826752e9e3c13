package dbom

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strings"
	"sync"
)

// Encodings say which bytes a [Commitment] covers. Any other encoding names a
// foreign digest scheme.
const (
	EncodingText     = "text"      // a string exactly as recorded
	EncodingBytes    = "bytes"     // a bytes attribute
	EncodingOTLPJSON = "otlp-json" // any other attribute, as canonical OTLP/JSON
)

// Labels give the role that a value has on its span.
const (
	LabelInput  = "input"
	LabelOutput = "output"
	LabelText   = "text"
)

// A Commitment binds a value without revealing it. The zero Commitment means
// that the value was not captured.
type Commitment struct {
	Sum      [sha256.Size]byte
	Encoding string
}

// IsZero reports whether there is no commitment.
func (c Commitment) IsZero() bool { return c.Encoding == "" }

// Commit commits to the value whose SHA-256 is digest. The nonce must be
// secret, or a short value can be found by trying every candidate.
func Commit(nonce, digest [sha256.Size]byte, encoding string) Commitment {
	const domain = "dbom.v1 value\x00"
	message := make([]byte, 0, len(domain)+2*sha256.Size)
	message = append(append(append(message, domain...), nonce[:]...), digest[:]...)
	return Commitment{Sum: sha256.Sum256(message), Encoding: encoding}
}

// A CommitmentKey derives nonces and salts, so that the same run always gives
// the same receipt and nothing but the key has to be kept to open one. It is
// safe for concurrent use.
//
// Make one with [NewCommitmentKey]. A nil or zero CommitmentKey is no key: whatever
// can return an error refuses it, and its nonces and tags are random, so that they
// hide a value and never match again.
type CommitmentKey struct {
	macs *sync.Pool
}

// IsZero reports whether there is no key.
func (k *CommitmentKey) IsZero() bool { return k == nil || k.macs == nil }

type mac struct {
	hash.Hash
	scratch []byte
}

// NewCommitmentKey returns the key for a secret of 32 random bytes.
func NewCommitmentKey(secret []byte) (*CommitmentKey, error) {
	if len(secret) != 32 {
		return nil, fmt.Errorf("a commitment key has 32 bytes, and this one has %d", len(secret))
	}
	secret = bytes.Clone(secret)
	return &CommitmentKey{&sync.Pool{New: func() any { return newMAC(secret) }}}, nil
}

func newMAC(secret []byte) *mac { return &mac{Hash: hmac.New(sha256.New, secret)} }

func (k *CommitmentKey) begin(domain string) (m *mac) {
	if k.IsZero() {
		m = newMAC([]byte(rand.Text()))
	} else {
		m = k.macs.Get().(*mac)
	}
	m.scratch = append(m.scratch[:0], domain...)
	return m
}

func (k *CommitmentKey) finish(m *mac) [sha256.Size]byte {
	m.Reset()
	m.Write(m.scratch)
	m.scratch = m.Sum(m.scratch[:0])
	sum := [sha256.Size]byte(m.scratch)
	if !k.IsZero() {
		k.macs.Put(m)
	}
	return sum
}

// Nonce derives the nonce for the value with the given SHA-256 digest and
// label on a span.
func (k *CommitmentKey) Nonce(trace [16]byte, span [8]byte, digest [sha256.Size]byte, label string) [sha256.Size]byte {
	m := k.begin("dbom.v1 nonce\x00")
	m.scratch = append(append(append(append(m.scratch, trace[:]...), span[:]...), digest[:]...), label...)
	return k.finish(m)
}

// Salt sets the salt of an item in the run with the given trace and span.
func (k *CommitmentKey) Salt(trace [16]byte, run [8]byte, item *Item) error {
	return k.salt(trace, run, item, func([]byte, int) {})
}

// AppendSalted is [CommitmentKey.Salt] and then [Item.AppendCanonical], for
// little more than the cost of the first.
func (k *CommitmentKey) AppendSalted(dst []byte, trace [16]byte, run [8]byte, item *Item) ([]byte, error) {
	start, saltAt := len(dst), 0
	err := k.salt(trace, run, item, func(unsalted []byte, at int) { dst, saltAt = append(dst, unsalted...), at })
	switch {
	case err != nil:
		return dst, err
	case saltAt == 0 || len(item.Extra) > 0:
		return item.AppendCanonical(dst[:start])
	}
	member := append(append(append(make([]byte, 0, 64), `,"salt":"`...), item.Salt...), '"')
	return slices.Insert(dst, start+saltAt, member...), nil
}

// salt shows the item's bytes with no salt, and the salt's place in them, to see.
func (k *CommitmentKey) salt(trace [16]byte, run [8]byte, item *Item, see func(unsalted []byte, saltAt int)) error {
	if k.IsZero() {
		return errors.New("there is no commitment key; make one with dbom.NewCommitmentKey")
	}
	m := k.begin("dbom.v1 salt\x00")
	item.Salt = ""
	message := append(append(m.scratch, trace[:]...), run[:]...)
	start := len(message)
	message, saltAt, err := item.appendCanonical(message)
	if err != nil {
		return err
	}
	see(message[start:], saltAt-start)
	m.scratch = message
	sum := k.finish(m)
	item.Salt = hex.EncodeToString(sum[:16])
	return nil
}

// Tag returns a digest of value that only holders of the key can compute.
// Equal values give equal tags, so a tag can be looked up or compared where the
// value itself must not be stored. Tags for different purposes are unrelated.
func (k *CommitmentKey) Tag(purpose, value string) [sha256.Size]byte {
	m := k.begin("dbom.v1 tag\x00")
	m.scratch = append(append(append(m.scratch, purpose...), 0), value...)
	return k.finish(m)
}

// Ref returns the form that an application's own key takes in [Header.Refs].
// Such keys are often customer or order numbers, so they are never copied.
func (k *CommitmentKey) Ref(ref string) string {
	return k.digest("ref", ref, 16)
}

// Conversation returns the form that the id of a conversation, session or thread
// takes in a link's [Item.Keys].
func (k *CommitmentKey) Conversation(id string) string { return k.digest("conversation", id, 16) }

// Subject returns the form that the id of a person, on whose behalf a run was made,
// takes in the [Item.Keys] of its subject item.
func (k *CommitmentKey) Subject(id string) string { return k.digest("subject", id, 16) }

// Document returns the form that a document's id or source takes in a
// retrieval's [Item.Keys].
func (k *CommitmentKey) Document(id string) string { return k.digest("document", id, 16) }

// Instructions returns [Item.Instructions] for a system prompt. If that has
// several parts, text is all of them with a newline between.
func (k *CommitmentKey) Instructions(text string) string {
	return k.digest("instructions", strings.TrimSpace(text), 16)
}

// Call returns the form that the id of a tool call or of a model's response
// takes in [Item.CallID] and in a link's [Item.Keys].
func (k *CommitmentKey) Call(id string) string { return k.digest("call", id, 8) }

// Column returns the form that a column's name takes in a dependency's
// [Item.Keys]. Case does not matter. For a nested field, pass its first segment.
func (k *CommitmentKey) Column(name string) string {
	return k.digest("column", strings.ToLower(name), 8)
}

func (k *CommitmentKey) digest(purpose, value string, size int) string {
	tag := k.Tag(purpose, value)
	return hex.EncodeToString(tag[:size])
}
