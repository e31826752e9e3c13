package cli

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func (e *env) auditLedger(ctx context.Context, l *ledger.Ledger, since *receipt.Checkpoint, derived ...audit.Derived) (*audit.Report, error) {
	size, _ := l.Size(ctx) // The audit will say what is wrong with the head.
	progress := e.startMeter("Auditing", size)
	defer progress.clear()
	return audit.Run(ctx, l, audit.Options{Policy: e.app.Config.ReadPolicy, Since: since, Derived: derived, Progress: progress.add})
}

func checkAudit(ctx context.Context, c *checkup) {
	const check = "audit"
	l := c.ledger
	if l == nil {
		return
	}
	if !c.quick || c.since != "" || c.repair {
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
		report(check, "serve found %s, the first being that %s; once that is mended, doctor --repair clears this", count(last.Problems, "problem"), safe(last.First))
	}
}

func auditNow(ctx context.Context, c *checkup) {
	const check = "audit"
	since, err := c.keptCheckpoint(c.since)
	if err != nil {
		c.unreachable(check, err)
		return
	}
	report, err := auditAndRepair(ctx, c, since)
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
	if report.Repairable() && !c.repair {
		c.fail(check, "tables that follow from the log differ from it; run counterfoil doctor --repair to rebuild them")
		return
	}
	if report.Problems.Count > 0 {
		c.fail(check, "the ledger is not what its log and policy say; docs/operating/ledger.md explains each code, and how to restore")
		return
	}
	c.ok(check, "the ledger agrees with its signed log: %s, %d pruned", count(report.Receipts, "receipt"), report.Pruned)
	if since != nil {
		c.ok(check, "the log extends the kept checkpoint of %s", count(since.Size, "receipt"))
	}
}

// auditAndRepair returns the report on the ledger as it is left.
func auditAndRepair(ctx context.Context, c *checkup, since *receipt.Checkpoint) (*audit.Report, error) {
	derived, err := c.app.Derived(ctx)
	if err != nil {
		return nil, err
	}
	report, err := c.auditLedger(ctx, c.ledger, since, derived...)
	if err != nil || !c.repair {
		return report, err
	}
	if !report.Repairable() {
		return report, clearAlert(ctx, c, report)
	}
	for _, problem := range report.Problems.First {
		c.warn("repair", "found that %s", safe(problem.String()))
	}
	if _, _, err := c.app.Writer(ctx); err != nil {
		return nil, err
	}
	if err := audit.Repair(ctx, c.ledger, report, derived); err != nil {
		return nil, err
	}
	c.ok("repair", "rebuilt the tables that follow from the log")
	if report, err = c.auditLedger(ctx, c.ledger, since, derived...); err != nil {
		return nil, err
	}
	// The round that serve is in has read rows that are now gone.
	return report, audit.Keep(ctx, c.ledger, report)
}

// clearAlert ends what serve reports once a whole audit is clean. That would otherwise last
// until serve has read everything again.
func clearAlert(ctx context.Context, c *checkup, report *audit.Report) error {
	last, err := audit.Last(ctx, c.ledger)
	if last == nil || last.Problems == 0 || report.Problems.Count > 0 {
		return err
	}
	if err := audit.Keep(ctx, c.ledger, report); err != nil {
		return err
	}
	c.warn("repair", "cleared what serve had found: %s", safe(last.First))
	return nil
}
