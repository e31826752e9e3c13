// Package trust holds public keys and the policy that says whose signature
// counts.
//
// Trust never comes from a receipt. Whoever verifies brings a [Policy], read
// with [ParsePolicy] from a file that they obtained on their own. Its members
// are described in docs/reference/verify.md.
package trust

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

// A Role says what a key may sign.
type Role string

// The roles of a key.
const (
	RoleIssuer   Role = "issuer"   // every kind of receipt but approvals
	RoleRecorder Role = "recorder" // runs, and nothing else
	RoleApprover Role = "approver" // approvals of the key's own holder
	RoleAttester Role = "attester" // approvals of people who signed in to the key's holder
)

// Roles returns every role that a policy can give.
func Roles() []Role { return []Role{RoleRecorder, RoleIssuer, RoleApprover, RoleAttester} }

// A Status is a stage in the life of a key.
type Status string

// The stages in the life of a key.
const (
	// StatusActive counts within its window.
	StatusActive Status = "active"
	// StatusRetired counts within its window, as issuer only, and signs nothing new.
	StatusRetired Status = "retired"
	// StatusRevoked counts only for the part of the log that a [Pin] fixes.
	StatusRevoked Status = "revoked"
)

// A Policy lists the keys that a verifier accepts.
type Policy struct {
	// MinSignatures is how many differently named issuers must sign anything
	// but an approval. Zero means one.
	MinSignatures int `json:"min_signatures"`
	// RequireLog accepts a receipt only inside a bundle from one of Logs.
	RequireLog bool     `json:"require_log"`
	Keys       []Signer `json:"keys"`
	Logs       []Log    `json:"logs"`
	// MinWitnesses is how many differently named Witnesses must have cosigned the
	// checkpoint of a bundle.
	MinWitnesses         int                  `json:"min_witnesses,omitzero"`
	Witnesses            []Witness            `json:"witnesses,omitempty"`
	TimestampAuthorities []TimestampAuthority `json:"timestamp_authorities,omitempty"`
}

// A Signer is a policy's entry for a key that signs receipts.
type Signer struct {
	Key Key `json:"key"`
	// Name says who holds the key. Keys with one name count as one signature.
	Name   string `json:"name"`
	Roles  []Role `json:"roles"`
	Status Status `json:"status"`
	// NotBefore (inclusive) and NotAfter (exclusive) bound the end times that
	// the key's receipts may claim. Zero means no bound.
	NotBefore time.Time `json:"not_before,omitzero"`
	NotAfter  time.Time `json:"not_after,omitzero"`
	// TrustedThrough keeps a revoked key's history standing.
	TrustedThrough *Pin `json:"trusted_through,omitzero"`
	// LoggedThrough keeps a retired key's history standing where witnesses and
	// timestamps date it only after NotAfter.
	LoggedThrough *Pin `json:"logged_through,omitzero"`
}

// A Log is a policy's entry for a key that signs checkpoints.
type Log struct {
	// Key is a note verifier key: "name+hash+base64".
	Key string `json:"key"`
	// Status is active or revoked. Empty means active.
	Status         Status `json:"status,omitzero"`
	TrustedThrough *Pin   `json:"trusted_through,omitzero"`
}

// A Pin fixes the first Size entries of a log by their tree hash, in hex. The
// thief of a key can claim any time, but cannot change that hash.
type Pin struct {
	Size int64  `json:"size"`
	Root string `json:"root"`
}

// Signer returns the policy's entry for a key, or nil.
func (p *Policy) Signer(key Key) *Signer {
	if p == nil {
		return nil
	}
	for i := range p.Keys {
		if p.Keys[i].Key == key {
			return &p.Keys[i]
		}
	}
	return nil
}

// Covers reports whether t lies within the key's window.
func (s *Signer) Covers(t time.Time) bool {
	return (s.NotBefore.IsZero() || !t.Before(s.NotBefore)) && (s.NotAfter.IsZero() || t.Before(s.NotAfter))
}

// Issues reports whether the key's roles let it sign or co-sign a kind of receipt.
// It is false for approvals, which have roles of their own.
func (s *Signer) Issues(kind string) bool {
	if kind == dbom.KindApproval {
		return false
	}
	return slices.Contains(s.Roles, RoleIssuer) || kind == dbom.KindRun && slices.Contains(s.Roles, RoleRecorder)
}

// MayIssue returns nil if key may sign new runs at the given time, and otherwise
// says why not. For other kinds of receipt, ask [Signer.Issues] too.
func (p *Policy) MayIssue(key Key, now time.Time) error {
	var problem error
	switch signer := p.Signer(key); {
	case signer == nil:
		problem = errors.New("the trust policy does not list it")
	case signer.Status != StatusActive:
		problem = fmt.Errorf("the trust policy lists it as %s", signer.Status)
	case !signer.Issues(dbom.KindRun):
		problem = errors.New("the trust policy does not give it the role issuer or recorder")
	case now.Before(signer.NotBefore):
		problem = fmt.Errorf("the trust policy accepts it only from %s", signer.NotBefore.Format(time.RFC3339))
	case !signer.Covers(now):
		problem = fmt.Errorf("the trust policy accepted it only until %s", signer.NotAfter.Format(time.RFC3339))
	default:
		return nil
	}
	return fmt.Errorf("key %s may not sign new receipts: %w", key, problem)
}

// PinnedSizes returns the sizes of the policy's pins, in order. A bundle can
// show that it extends a pin only if none of its stubs straddles that size.
func (p *Policy) PinnedSizes() []int64 {
	if p == nil {
		return nil
	}
	var sizes []int64
	for _, signer := range p.Keys {
		if signer.TrustedThrough != nil {
			sizes = append(sizes, signer.TrustedThrough.Size)
		}
		if signer.LoggedThrough != nil {
			sizes = append(sizes, signer.LoggedThrough.Size)
		}
	}
	for _, log := range p.Logs {
		if log.TrustedThrough != nil {
			sizes = append(sizes, log.TrustedThrough.Size)
		}
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}
