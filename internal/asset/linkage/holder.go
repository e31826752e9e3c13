package linkage

import (
	"slices"

	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A Holder is who signed a receipt. It stays the same when a key is rotated.
type Holder struct {
	Name string
	// Issuer is false for a key that may sign only runs, or is not in the policy.
	Issuer bool
}

// HolderOf returns who signed a receipt, as a policy names them.
func HolderOf(policy *trust.Policy, r *receipt.Receipt) Holder {
	key, _ := trust.ParseKey(r.Header().Issuer) // Parsing the receipt has checked it.
	signer := policy.Signer(key)
	if signer == nil {
		return Holder{Name: key.String()}
	}
	return Holder{signer.Name, slices.Contains(signer.Roles, trust.RoleIssuer)}
}

// MayRevise reports whether the holder may take back what another has signed, in the ledger
// of the issuer with the name own.
func (h Holder) MayRevise(earlier Holder, own string) bool {
	return h.Issuer && (h.Name == earlier.Name || h.Name == own)
}
