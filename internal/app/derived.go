package app

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
)

// Derived lists the tables that follow from the log, apart from the ledger's own
// index and tree. They are repaired in this order.
func (a *App) Derived(ctx context.Context) ([]audit.Derived, error) {
	features := []func(context.Context) ([]audit.Derived, error){
		a.StandingDerived, a.planDerived,
	}
	var all []audit.Derived
	for _, feature := range features {
		derived, err := feature(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, derived...)
	}
	return all, nil
}

// RebuildDerived makes those tables say what the log does. It appends nothing, so
// a restored ledger can import several bundles and keep their positions.
func (a *App) RebuildDerived(ctx context.Context) error {
	derived, err := a.Derived(ctx)
	if err != nil {
		return err
	}
	l, err := a.Ledger(ctx)
	if err != nil {
		return err
	}
	return audit.Rebuild(ctx, l, derived)
}
