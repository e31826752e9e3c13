package publish

import (
	"context"
	"errors"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// lockName is held for each batch from its reading to its record. So a Document
// cannot be written after the removal that its pruning asked for.
const lockName = "publish"

func (p *Publisher) doJobs(ctx context.Context, kind string, jobs []ledger.Job) error {
	switch {
	case len(jobs) == 0:
		return nil
	case kind == KindUnpublish:
		return p.unpublishJobs(ctx, jobs)
	case kind == KindAgent:
		return p.agentJobs(ctx, jobs)
	}
	return p.publishJobs(ctx, jobs)
}

// Drain tries once, without waiting for any back-off, all that was owed when it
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
	skip := func(job ledger.Job) bool { return job.Failed && !recheck || tried[[2]string{job.Kind, job.Name}] }

	var outages []error
	for _, kind := range kinds {
		var err error
		if kind == KindPublish {
			err = p.drainLog(ctx, recheck, progress)
		}
		if err == nil {
			err = p.drainJobs(ctx, kind, skip)
		}
		if err == nil {
			err = p.resume(ctx, kind)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// Each kind needs a privilege of its own, so the others may still work.
		outages = append(outages, err)
	}
	return errors.Join(outages...)
}

func (p *Publisher) drainLog(ctx context.Context, recheck bool, progress func(position, size int64)) error {
	size, err := p.Ledger.Size(ctx)
	for b := (&batch{full: recheck || p.follows()}); err == nil && b.full; {
		err = p.inTurn(ctx, func() (err error) {
			if recheck {
				b, err = p.recheck(ctx, b.next, size)
			} else {
				b, err = p.follow(ctx, size)
			}
			return err
		})
		if err == nil && progress != nil {
			progress(b.next, size)
		}
	}
	return err
}

func (p *Publisher) drainJobs(ctx context.Context, kind string, skip func(ledger.Job) bool) (err error) {
	for after, more := "", true; err == nil && more; {
		err = p.inTurn(ctx, func() error {
			jobs, err := p.Ledger.Jobs(ctx, kind, after, datahub.BatchSize)
			more = len(jobs) == datahub.BatchSize
			if err != nil || len(jobs) == 0 {
				return err
			}
			after = jobs[len(jobs)-1].Name
			return p.doJobs(ctx, kind, slices.DeleteFunc(jobs, skip))
		})
	}
	return err
}

func (p *Publisher) inTurn(ctx context.Context, do func() error) error {
	unlock, err := p.Ledger.Lock(ctx, lockName)
	if err != nil {
		return err
	}
	defer unlock()
	return do()
}
