package publish

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
)

// DefaultPace publishes a lone receipt within a second.
var DefaultPace = jobs.Pace{Poll: 500 * time.Millisecond, Gather: 5 * time.Second}

// queues returns one for each kind of job, with that of Documents first.
func (p *Publisher) queues() []*jobs.Queue {
	queue := func(kind string, do func(context.Context, []jobs.Job) error) *jobs.Queue {
		return &jobs.Queue{Ledger: p.Ledger, Kind: kind, Lock: writeback.LockName, DoBatch: do, Destination: p.server()}
	}
	return []*jobs.Queue{
		queue(jobs.Publish, p.publishJobs), queue(jobs.Unpublish, p.unpublishJobs), queue(KindAgent, p.agentJobs),
		queue(writeback.KindUsage, p.summaryJobs), queue(writeback.KindIncident, p.summaryJobs),
	}
}

// Run publishes until ctx ends, and outlasts any failure.
func (p *Publisher) Run(ctx context.Context, pace jobs.Pace, log *slog.Logger) {
	p.Report = func(o Outcome) {
		switch o.State {
		case datahub.FailedForGood:
			log.Error("failed for good; see counterfoil doctor", "job", o.Kind, "receipt", o.ID, "error", o.Err)
		case datahub.FailedForNow:
			log.Warn("failed, and will be tried again", "job", o.Kind, "receipt", o.ID, "error", o.Err)
		default:
			log.Debug(string(o.State), "job", o.Kind, "receipt", o.ID)
		}
	}
	queues := p.queues()
	if p.Settings.Receipts != None {
		queues[0].Behind = p.behind
		queues[0].Follow = func(ctx context.Context) (bool, error) {
			b, err := p.follow(ctx, math.MaxInt64)
			return err == nil && b.full, err
		}
	}
	jobs.Run(ctx, pace, log, queues...)
}

func (p *Publisher) behind(ctx context.Context) (bool, error) {
	if p.cursor == "" {
		return true, nil
	}
	unread, err := p.unread(ctx, p.cursor, p.earlier)
	return unread > 0, err
}

// Drain tries once, without waiting for any back-off, all that was pending when it
// began. With recheck it also rereads what was published, and tries the jobs that
// failed for good. It tells progress how far along the log it is. Its error is an
// outage: failures of single receipts go to Report.
func (p *Publisher) Drain(ctx context.Context, recheck bool, progress func(position, size int64)) error {
	report, tried := p.Report, map[[2]string]bool{}
	defer func() { p.Report = report }()
	p.Report = func(o Outcome) {
		if o.Err != nil {
			tried[[2]string{o.Kind, o.ID}] = true
		}
		if report != nil {
			report(o)
		}
	}
	skip := func(job jobs.Job) bool { return job.Failed && !recheck || tried[[2]string{job.Kind, job.Name}] }

	size, err := p.Ledger.Size(ctx)
	if err != nil {
		return err
	}
	queues := p.queues()
	if recheck || p.Settings.Receipts != None {
		queues[0].Follow = p.logUpTo(size, recheck, progress)
	}
	var outages []error
	for _, q := range queues {
		_, err := q.Drain(ctx, skip)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// Each kind needs a privilege of its own, so the others may still work.
		outages = append(outages, err)
	}
	return errors.Join(outages...)
}

// logUpTo returns a step through the log as far as size.
func (p *Publisher) logUpTo(size int64, recheck bool, progress func(position, size int64)) func(context.Context) (bool, error) {
	b := new(batch)
	return func(ctx context.Context) (more bool, err error) {
		if recheck {
			b, err = p.recheck(ctx, b.next, size)
		} else {
			b, err = p.follow(ctx, size)
		}
		if err != nil {
			return false, err
		}
		if progress != nil {
			progress(b.next, size)
		}
		return b.full, nil
	}
}
