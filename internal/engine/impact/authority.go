package impact

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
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
	amender := linkage.HolderOf(a.Policy, r)
	if header.Kind != dbom.KindRun || !amender.Issuer {
		return false, nil
	}
	if amender.Name == a.Own {
		return true, nil
	}
	amended, err := l.Get(ctx, header.Amends...)
	for _, record := range amended {
		earlier, err := record.Parse()
		if err != nil || !amender.MayRevise(linkage.HolderOf(a.Policy, earlier), a.Own) {
			return false, err
		}
	}
	return err == nil, err
}
