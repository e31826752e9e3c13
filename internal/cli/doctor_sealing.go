package cli

import (
	"context"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
)

// checkSealing reports the acknowledged spans that are in no receipt, and says
// nothing if there are none.
func checkSealing(ctx context.Context, c *checkup) {
	const check, shown = "sealing", 5
	if c.ledger == nil {
		return
	}
	overdue, err := ingest.Overdue(ctx, c.ledger, time.Now())
	if err != nil {
		c.unreachable(check, err)
		return
	}
	if overdue {
		// Nothing is lost or broken, and serve may only be stopped.
		c.warn(check, "spans have been due for over a minute; start counterfoil serve, or read its log")
	}
	for _, kind := range []struct {
		status, what string
		say          func(check, format string, args ...any)
	}{
		{ingest.Waiting, "waiting to be tried again", c.fail},
		{ingest.SetAside, "set aside, and tried once a day", c.fail},
		{ingest.Skipped, "skipped", c.warn},
	} {
		tallies, err := ingest.Tallies(ctx, c.ledger, kind.status, shown)
		if err != nil {
			c.unreachable(check, err)
			return
		}
		for _, t := range tallies {
			kind.say(check, "%s %s, such as %x at %s: %s", count(t.Traces, "trace"), kind.what, t.Trace, formatTime(t.At), safe(t.Reason))
		}
	}
	refusals, err := ingest.Refusals(ctx, c.ledger, nil, shown)
	if err != nil {
		c.unreachable(check, err)
	}
	for _, r := range refusals {
		c.warn(check, "refused run %x of trace %x at %s: %s", r.Span, r.Trace, formatTime(r.At), safe(r.Reason))
	}
}
