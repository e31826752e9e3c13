package impact

import (
	"context"
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// An Authority says whose receipts may lift a quarantine. Any receipt in the log may
// add to one.
type Authority struct {
	Policy *trust.Policy
	// Own is the policy's name for this home's issuer, if that is known.
	Own string
}

// AuthorityOf returns that of a home.
func AuthorityOf(keys *keyring.Keys) Authority {
	key, _ := trust.KeyOf(keys.Issuer) // The keyring has checked it against the policy.
	return Authority{Policy: keys.Policy, Own: keys.Policy.Signer(key).Name}
}

// A holder is who signed a receipt. It stays the same when a key is rotated.
type holder struct {
	name string
	// issuer is false for a key that may sign only runs, or is not in the policy.
	issuer bool
}

func (a Authority) holderOf(r *receipt.Receipt) holder {
	key, _ := trust.ParseKey(r.Header().Issuer) // Parsing the receipt has checked it.
	signer := a.Policy.Signer(key)
	if signer == nil {
		return holder{name: key.String()}
	}
	return holder{signer.Name, slices.Contains(signer.Roles, trust.RoleIssuer)}
}

// mayRevise reports whether one holder may take back what another has signed.
func (a Authority) mayRevise(later, earlier holder) bool {
	return later.issuer && (later.name == earlier.name || later.name == a.Own)
}

// accepts returns the run that an approved outcome lets stand, and in which campaigns.
func (a Authority) accepts(ctx context.Context, l *ledger.Ledger, outcome *receipt.Receipt) (run string, campaigns []string, err error) {
	stated := statement.ReadOutcome(outcome.Header())
	if stated.Status != Accepted {
		return "", nil, nil
	}
	if holds, err := plan.OutcomeHolds(ctx, l, a.Policy, outcome); !holds {
		return "", nil, err
	}
	return stated.Accepts, stated.Campaigns, nil
}

// mayReplace reports whether a receipt has the right to amend or supersede those that
// it names. An agent's key has none even over its own runs, or it could swap a run
// that is in quarantine for one that used nothing.
func (a Authority) mayReplace(ctx context.Context, l *ledger.Ledger, r *receipt.Receipt) (bool, error) {
	header := r.Header()
	if header.Kind == dbom.KindOutcome && len(header.Amends) == 0 {
		return plan.OutcomeHolds(ctx, l, a.Policy, r)
	}
	amender := a.holderOf(r)
	if header.Kind != dbom.KindRun || !amender.issuer {
		return false, nil
	}
	if amender.name == a.Own {
		return true, nil
	}
	amended, err := l.Get(ctx, header.Amends...)
	for _, record := range amended {
		earlier, err := record.Parse()
		if err != nil || !a.mayRevise(amender, a.holderOf(earlier)) {
			return false, err
		}
	}
	return err == nil, err
}
