package proxy

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
	"github.com/counterfoil-dev/counterfoil/internal/store/vault"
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

func (h *Holds) box(row *storedCall) vault.Box {
	return vault.New(h.Key, "held call's key", row.Plan)
}

func (h *Holds) seal(row *storedCall, held *secrets) {
	row.Sealed = h.box(row).Seal(wire.Marshal(held))
}

var errDamaged = fmt.Errorf("the held call cannot be decrypted: %w", vault.ErrDamaged)

// load returns a plan's call, or nil if that has expired.
func (h *Holds) load(ctx context.Context, id string) (*storedCall, *secrets, error) {
	row, err := callOfPlan(ctx, h.Ledger, hashid.Digits(id))
	if row == nil {
		return nil, nil, err
	}
	held := new(secrets)
	if plain, err := h.box(row).Open(row.Sealed); err != nil || json.Unmarshal(plain, held) != nil {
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
