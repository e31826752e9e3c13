package impact

import "context"

// AssessUnlocked is a worker's turn under a lock that others hold too.
func (e *Engine) AssessUnlocked(ctx context.Context) error {
	lost := func(context.Context, string) (func(), error) { return func() {}, nil }
	return e.inTurn(ctx, lost, assessLock, func() error { return e.assess(ctx, true, true) })
}
