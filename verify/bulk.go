package verify

import (
	"encoding/hex"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/format/fastsig"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A Bulk judges many receipts under one policy. Its results are those of [Receipt], and
// come sooner because it prepares each of the policy's keys once. It is safe for
// concurrent use.
type Bulk struct {
	policy *trust.Policy
	keys   map[trust.Key]func(message, sig []byte) bool
}

// NewBulk returns a Bulk for a policy, which may be nil.
func NewBulk(policy *trust.Policy) *Bulk {
	b := &Bulk{policy: policy, keys: map[trust.Key]func(message, sig []byte) bool{}}
	if policy == nil {
		return b
	}
	for _, signer := range policy.Keys {
		if signer.Key == (trust.Key{}) {
			continue // It verifies nothing.
		}
		_, digits, _ := strings.Cut(signer.Key.String(), ":")
		point, _ := hex.DecodeString(digits)
		b.keys[signer.Key] = fastsig.Verifier([32]byte(point))
	}
	return b
}

// Receipt judges one receipt, in any layout, on its own.
func (b *Bulk) Receipt(data []byte) Result { return judgeAlone(data, b.policy, b.signed) }

// signed prepares no key that the policy lacks, so no input can make it hold more.
func (b *Bulk) signed(key trust.Key, message, sig []byte) bool {
	if prepared := b.keys[key]; prepared != nil {
		return prepared(message, sig)
	}
	return key.Verify(message, sig)
}
