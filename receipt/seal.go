package receipt

import (
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/internal/format/tree"
	"github.com/counterfoil-dev/counterfoil/trust"
)

const saltBytes = 16

var scratchBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Seal signs a document with Ed25519 keys, which may live in a key service. It
// refuses a document that would not verify.
//
// Seal completes doc in place: it fills in the header's Issuer, Size and Root,
// sorts its Gaps, Refs and Amends, and gives a random salt to each item that has
// none. The receipt keeps no reference to doc.
func Seal(doc *dbom.Document, issuer crypto.Signer, cosigners ...crypto.Signer) (*Receipt, error) {
	key, err := trust.KeyOf(issuer)
	if err != nil {
		return nil, err
	}
	if len(doc.Items) > MaxItems {
		return nil, errorf("too-large", "%d items are more than the limit of %d", len(doc.Items), MaxItems)
	}
	scratch := scratchBuffers.Get().(*[]byte)
	defer scratchBuffers.Put(scratch)
	buf, root, err := appendItems((*scratch)[:0], doc.Items)
	if err != nil {
		return nil, err
	}
	itemsEnd := len(buf)

	h := &doc.Header
	h.Issuer = key.String()
	h.Size = len(doc.Items)
	h.Root = hex.EncodeToString(root[:])
	h.Gaps = sortedSet(h.Gaps)
	h.Refs = sortedSet(h.Refs)
	h.Amends = sortedSet(h.Amends)
	if err := checkExtra(h.Extra); err != nil {
		return nil, fmt.Errorf("header: %w", err)
	}
	if buf, err = h.AppendCanonical(buf); err != nil {
		return nil, fmt.Errorf("header: %w", err)
	}
	*scratch = buf

	r := &Receipt{itemsJSON: buf[:itemsEnd], headerJSON: buf[itemsEnd:], shown: len(doc.Items)}
	r.id = idOf(r.headerJSON)
	// The header is short, so it can afford the very checks that a reader makes.
	if err := r.parseHeader(); err != nil {
		return nil, err
	}
	if err := r.CheckUnderstood(); err != nil {
		return nil, err
	}
	message := signedBytes(r.headerJSON)
	for _, signer := range append([]crypto.Signer{issuer}, cosigners...) {
		if err := r.sign(message, signer); err != nil {
			return nil, err
		}
	}
	if r, err = r.assemble(); err != nil {
		return nil, err
	}
	// Only Extra can nest too deeply, and only a reader notes what is unknown.
	if len(h.Extra) > 0 || slices.ContainsFunc(doc.Items, isUnusual) {
		return Parse(r.data)
	}
	return r, nil
}

func isUnusual(item dbom.Item) bool { return len(item.Extra) > 0 || !isItemType(item.Type) }

func appendItems(buf []byte, items []dbom.Item) ([]byte, tree.Hash, error) {
	var leaves tree.Tree
	buf = append(buf, '[')
	for i := range items {
		if i > 0 {
			buf = append(buf, ',')
		}
		start := len(buf)
		var err error
		if buf, err = appendItem(buf, &items[i]); err != nil {
			return nil, tree.Hash{}, fmt.Errorf("item %d: %w", i, err)
		}
		if len(buf) > MaxBytes {
			return nil, tree.Hash{}, errTooLarge()
		}
		leaves.Append(tree.Leaf(buf[start:]), 1)
	}
	return append(buf, ']'), leaves.Root(), nil
}

func appendItem(buf []byte, item *dbom.Item) ([]byte, error) {
	var salt [saltBytes]byte
	switch {
	case item.Type == "":
		return nil, errorf("malformed-item", "it has no type")
	case item.Salt == "":
		item.Salt = randomSalt()
	case !strictjson.DecodeHex(salt[:], item.Salt):
		return nil, errorf("malformed-item", "its salt is not 32 lower-case hex digits")
	}
	if err := checkExtra(item.Extra); err != nil {
		return nil, err
	}
	return item.AppendCanonical(buf)
}

func randomSalt() string {
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // never fails
	return hex.EncodeToString(salt)
}

// checkExtra refuses the numbers that canonicalising would quietly rewrite.
func checkExtra(extra map[string][]byte) error {
	for name, value := range extra {
		if _, err := strictjson.Canonical(value); err != nil {
			return errorf(err.Code, "member %.64q: %s", name, err.Detail)
		}
	}
	return nil
}

func sortedSet(list []string) []string {
	for i := 1; i < len(list); i++ {
		if list[i-1] >= list[i] {
			return slices.Compact(slices.Sorted(slices.Values(list)))
		}
	}
	return list
}

func idOf(header []byte) string {
	sum := sha256.Sum256(header)
	var id [len(hashid.Receipt) + 2*sha256.Size]byte
	return string(hex.AppendEncode(append(id[:0], hashid.Receipt...), sum[:]))
}

func errTooLarge() *Error {
	return errorf("too-large", "the receipt is larger than the limit of %d MiB", MaxBytes>>20)
}

// assemble writes data from the receipt's parts, and points them at it.
func (r *Receipt) assemble() (*Receipt, error) {
	size := len(`{"header":,"id":"","items":,"signatures":[}`) + len(r.headerJSON) + len(r.id) + len(r.itemsJSON) + len(r.signatures)*signatureBytes
	if size > MaxBytes {
		return nil, errTooLarge()
	}
	data := append(append(make([]byte, 0, size), `{"header":`...), r.headerJSON...)
	r.headerJSON = data[len(data)-len(r.headerJSON):]
	data = append(append(append(data, `,"id":"`...), r.id...), `","items":`...)
	data = append(data, r.itemsJSON...)
	r.itemsJSON = data[len(data)-len(r.itemsJSON):]
	r.data = append(appendSignatures(append(data, `,"signatures":`...), r.signatures), '}')
	return r, nil
}
