package hold

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/vault"
)

// Secrets are the part of a held call that is encrypted and expires.
type Secrets struct {
	// Texts are what the plan commits to.
	Texts map[string]plan.Held `json:"texts"`
	// Bases are what the call rested on when it was held.
	Bases       []gate.Basis `json:"bases,omitempty"`
	Traceparent string       `json:"traceparent,omitempty"`
	// Reply is the server's response, not yet scrubbed.
	Reply []byte `json:"reply,omitempty"`
}

// Canonical orders the members of a call's arguments and keeps numbers as they are spelt,
// since RFC 8785 would round those that a float cannot hold.
func Canonical(arguments []byte) string {
	value := jsontext.Value(slices.Clone(arguments))
	if value.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)) != nil {
		return "{}" // There are none; others were checked when they came.
	}
	return string(value)
}

func marshal(value any) []byte {
	data, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // Our own types always encode.
	return data
}

// Digest can be looked up, and tells nothing to someone who lacks the key.
func (s Store) Digest(value any) string {
	tag := s.Key.Tag("held call", string(marshal(value)))
	return hex.EncodeToString(tag[:])
}

func (s Store) box(c *Call) vault.Box { return vault.New(s.Key, "held call's key", c.Plan) }

// Seal encrypts secrets into a call.
func (s Store) Seal(c *Call, secrets *Secrets) { c.Sealed = s.box(c).Seal(marshal(secrets)) }

var errDamaged = fmt.Errorf("the held call cannot be decrypted: %w", vault.ErrDamaged)

// Open decrypts the secrets of a call.
func (s Store) Open(c *Call) (*Secrets, error) {
	secrets := new(Secrets)
	if plain, err := s.box(c).Open(c.Sealed); err != nil || json.Unmarshal(plain, secrets) != nil {
		return nil, errDamaged
	}
	return secrets, nil
}

// Load returns a plan's call, or nil if that has expired.
func (s Store) Load(ctx context.Context, id string) (*Call, *Secrets, error) {
	c, err := s.ofPlan(ctx, hashid.Digits(id))
	if c == nil {
		return nil, nil, err
	}
	secrets, err := s.Open(c)
	if err != nil {
		return nil, nil, err
	}
	return c, secrets, nil
}

// Kept implements [plan.TextStore].
func (s Store) Kept(ctx context.Context, id string) (map[string]plan.Held, error) {
	c, secrets, err := s.Load(ctx, id)
	if c != nil {
		return secrets.Texts, nil
	}
	if errors.Is(err, errDamaged) {
		return nil, nil // Other plans can still be listed, and running this one says why not.
	}
	return nil, err
}

// Stating returns the digests of the plans whose calls were asked about with one of some refs.
// Their runs may have no receipt, or none that has the ref.
func (s Store) Stating(ctx context.Context, refs []string) (plans []string, err error) {
	if len(refs) == 0 {
		return nil, nil
	}
	wanted := map[string]bool{}
	for _, ref := range refs {
		wanted[s.Key.Ref(ref)] = true
	}
	states := func(b gate.Basis) bool {
		return slices.ContainsFunc(b.Refs, func(ref string) bool { return wanted[s.Key.Ref(ref)] })
	}
	var digest, sealed []byte
	err = s.Ledger.Read(ctx).Each(`SELECT plan, sealed FROM held_calls`, nil, func() error {
		c := &Call{Plan: hex.EncodeToString(digest), Sealed: sealed}
		secrets, _ := s.Open(c) // No one can read what is damaged.
		if secrets != nil && slices.ContainsFunc(secrets.Bases, states) {
			plans = append(plans, c.Plan)
		}
		return nil
	}, &digest, &sealed)
	return plans, err
}
