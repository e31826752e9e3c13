package cli

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func (e *env) auditLedger(ctx context.Context, l *ledger.Ledger, since *receipt.Checkpoint) (*audit.Report, error) {
	size, _ := l.Size(ctx) // The audit will say what is wrong with the head.
	progress := e.startMeter("Auditing", size)
	defer progress.clear()
	defer collectLess()()
	return audit.Run(ctx, l, audit.Options{Policy: e.app.Config.ReadPolicy, Since: since, Progress: progress.add})
}

func checkAudit(ctx context.Context, c *checkup) {
	const check = "audit"
	l := c.ledger
	if l == nil {
		return
	}
	if !c.quick || c.since != "" {
		auditNow(ctx, c)
	}
	switch last, err := audit.Last(ctx, l); {
	case err != nil:
		c.unreachable(check, err)
	case last == nil && c.quick:
		c.warn(check, "serve has not audited the ledger yet; run doctor without --quick")
	case last == nil:
	case last.Problems == 0:
		c.ok(check, "serve found nothing wrong at %s", formatTime(last.Finished))
	default:
		report := c.warn // It may have been mended since, which the audit above shows.
		if c.quick {
			report = c.fail
		}
		report(check, "serve found %s at %s, the first being that %s", count(last.Problems, "problem"), formatTime(last.Finished), safe(last.First))
	}
}

func auditNow(ctx context.Context, c *checkup) {
	const check = "audit"
	since, err := c.keptCheckpoint(c.since)
	if err != nil {
		c.unreachable(check, err)
		return
	}
	report, err := c.auditLedger(ctx, c.ledger, since)
	if err != nil {
		c.unreachable(check, err)
		return
	}
	describe := func(say func(string, string, ...any), found audit.Findings) {
		for _, problem := range found.First {
			say(check, "%s", safe(problem.String()))
		}
		if more := found.Count - int64(len(found.First)); more > 0 {
			say(check, "and %d more", more)
		}
	}
	describe(c.warn, report.Revoked)
	describe(c.fail, report.Problems)
	if report.Problems.Count > 0 {
		c.fail(check, "the ledger is not what its log and policy say; docs/operating/ledger.md explains each code, and how to restore")
		return
	}
	c.ok(check, "the ledger agrees with its signed log: %s, %d pruned", count(report.Receipts, "receipt"), report.Pruned)
	if since != nil {
		c.ok(check, "the log extends the kept checkpoint of %s", count(since.Size, "receipt"))
	}
}
