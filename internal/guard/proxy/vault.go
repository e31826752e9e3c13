package proxy

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
)

// secrets are the part of a held call that is encrypted and expires.
type secrets struct {
	// Texts are what the plan commits to.
	Texts       map[string]plan.Held `json:"texts"`
	Traceparent string               `json:"traceparent,omitempty"`
	// Reply is the server's response, not yet scrubbed.
	Reply []byte `json:"reply,omitempty"`
}

// digest can be looked up, and tells nothing to someone who lacks the key.
func (h *Holds) digest(value any) string {
	tag := h.Key.Tag("held call", string(wire.Marshal(value)))
	return hex.EncodeToString(tag[:])
}

// cipherFor has a key for each plan, so that one row cannot stand in for another.
func (h *Holds) cipherFor(row *storedCall) cipher.AEAD {
	key := h.Key.Tag("held call's key", row.Plan)
	block, _ := aes.NewCipher(key[:]) // Neither can fail with a key of 32 bytes.
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func (h *Holds) seal(row *storedCall, held *secrets) {
	row.Sealed = h.cipherFor(row).Seal(nil, nil, wire.Marshal(held), nil)
}

var errDamaged = errors.New("the held call cannot be decrypted: it is damaged, or keys/commitment.key is not the one that it was held with")

// load returns a plan's call, or nil if that has expired.
func (h *Holds) load(ctx context.Context, id string) (*storedCall, *secrets, error) {
	row, err := callOfPlan(ctx, h.Ledger, hashid.Digits(id))
	if row == nil {
		return nil, nil, err
	}
	held := new(secrets)
	if plain, err := h.cipherFor(row).Open(nil, nil, row.Sealed, nil); err != nil || json.Unmarshal(plain, held) != nil {
		return nil, nil, errDamaged
	}
	return row, held, nil
}

// Kept implements [plan.TextStore].
func (h *Holds) Kept(ctx context.Context, id string) (map[string]plan.Held, error) {
	row, held, err := h.load(ctx, id)
	if row != nil {
		return held.Texts, nil
	} else if errors.Is(err, errDamaged) {
		err = nil // Other plans can still be listed, and running this one says why not.
	}
	return nil, err
}
