package cli

import (
	"context"
	"time"
)

// checkWrites makes a write, since a ledger that is full or read-only still answers reads.
func checkWrites(ctx context.Context, c *checkup) {
	const check = "writes"
	if c.ledger == nil {
		return
	}
	limited, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	err := c.ledger.CheckWrites(limited)
	switch {
	case err == nil:
		c.ok(check, "the ledger takes writes")
	case ctx.Err() != nil:
		c.unreachable(check, err)
	default:
		c.fail(check, "the ledger takes no writes: %v; check that its disk has room, and that it is not read-only or locked", err)
	}
}
