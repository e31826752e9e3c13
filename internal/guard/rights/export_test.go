package rights

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// Contain notes an action on an asset, as a plan would.
func Contain(ctx context.Context, l *ledger.Ledger, asset, target, action string) error {
	return putContainment(ctx, l, containment{Asset: asset, Target: target, Event: "e", Action: action})
}
