package impact

import (
	"context"
	"errors"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// AssessUnlocked is a worker's turn under a lock that others hold too.
func (e *Engine) AssessUnlocked(ctx context.Context) error {
	return untilSettled(func() error { return e.assess(ctx, true) })
}

// RefusesFirstRevision makes the first step of the first campaign again.
func RefusesFirstRevision(ctx context.Context, l *ledger.Ledger, signer ledger.HeadSigner, id string) bool {
	c := &campaign{Campaign: Campaign{ID: id}}
	return errors.Is(c.advance(ctx, l, signer, new(campaignStep)), errOvertaken)
}
