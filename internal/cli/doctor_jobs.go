package cli

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
)

// otherJobs lists the kinds of job other than publication's, which has its own check.
var otherJobs = []struct {
	kinds []string
	// worker makes the jobs that wait, and retry says how to repeat those that failed for good.
	worker, retry string
	// lasting is set if no command retries them, so that they must not fail doctor for ever.
	lasting bool
}{
	{impact.JobKinds, "serve or counterfoil campaigns --drain", "run counterfoil campaigns --drain", false},
	{schemagate.JobKinds, "serve or counterfoil gate sql", "run counterfoil gate sql again", false},
	{rights.JobKinds, "serve or counterfoil apply", "run counterfoil apply again", false},
	{[]string{proxy.JobKind}, "serve or counterfoil proxy", "a later call of the same kind queues the work again", true},
}

// checkJobs says nothing of a kind of job that is not pending.
func checkJobs(ctx context.Context, c *checkup) {
	const check, causesShown = "jobs", 3
	if c.ledger == nil {
		return
	}
	for _, work := range otherJobs {
		sayFailed := c.fail
		if work.lasting {
			sayFailed = c.warn
		}
		for _, kind := range work.kinds {
			waiting, failed, err := jobs.Tally(ctx, c.ledger, kind)
			if err != nil {
				c.unreachable(check, err)
				return
			}
			if waiting > 0 {
				c.warn(check, "pending: %s; %s does that", count(waiting, kind+" job"), work.worker)
			}
			if failed > 0 {
				sayFailed(check, "%s failed for good; remove the cause, then %s", count(failed, kind+" job"), work.retry)
			}
			troubled, err := jobs.Troubled(ctx, c.ledger, kind, causesShown)
			if err != nil {
				c.unreachable(check, err)
				return
			}
			for _, job := range troubled {
				c.warn(check, "%s: the last attempt failed: %s", kind, safe(job.Cause))
			}
		}
	}
}
