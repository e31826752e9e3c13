package jobs

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
)

// A Pace says how often [Run] looks for work.
type Pace struct {
	// Poll is the wait while there is none. Gather is the wait after a batch that
	// was not full, which keeps a trickle from costing a pass for each job.
	Poll, Gather time.Duration
}

// Run gives queues their turns until ctx ends, and outlasts any failure.
func Run(ctx context.Context, pace Pace, log *slog.Logger, queues ...*Queue) {
	for wait := time.Duration(0); retry.After(ctx, wait); {
		wait = pace.Poll
		hurry := false
		for _, q := range queues {
			result, err := q.Turn(ctx)
			if failure := errors.Join(append(result.Failures, err)...); failure != nil && ctx.Err() == nil {
				log.Warn("a job failed, and waits in the ledger", "job", q.Kind, "error", failure)
			}
			if result.worked || err != nil {
				wait = max(pace.Gather, pace.Poll)
			}
			hurry = hurry || result.More && err == nil
		}
		if hurry {
			wait = 0
		}
	}
}

// pauseKind marks an outage that is no job's own. It is kept in the ledger, so that all
// replicas back off together and doctor can give the cause.
const pauseKind = "publish-pause"

var pauseBackoff = retry.Backoff{First: time.Second, Longest: time.Minute}

// Pause returns the outage for which the queue is paused, or nil.
func (q *Queue) Pause(ctx context.Context) (*Job, error) {
	return Get(ctx, q.Ledger, pauseKind, q.pauseName())
}

func (q *Queue) pauseName() string { return q.Kind + " " + q.Destination }

func (q *Queue) resume(ctx context.Context) error {
	pause, err := q.Pause(ctx)
	if pause == nil {
		return err
	}
	return Record(ctx, q.Ledger, Work{Done: []Job{*pause}})
}

// Turn does one batch of what is due, unless another process is at it.
func (q *Queue) Turn(ctx context.Context) (result Result, err error) {
	// Most turns find nothing to do, and should not need the lock to say so.
	if due, _, err := q.due(ctx); !due {
		return result, err
	}
	unlock, err := q.Ledger.TryLock(ctx, cmp.Or(q.Lock, q.Kind))
	if unlock == nil {
		return result, err
	}
	defer unlock()
	due, attempts, err := q.due(ctx)
	if !due {
		return result, err
	}
	outage := q.work(ctx, &result)
	if outage == nil {
		return result, q.resume(ctx)
	}
	pause := Job{Kind: pauseKind, Name: q.pauseName(), Attempts: attempts}.Failure(outage, pauseBackoff)
	_ = Record(ctx, q.Ledger, Work{Pending: []Job{pause}}) // The first error says more.
	return result, outage
}

// due reports whether there is work, and how often the queue was paused in a row.
func (q *Queue) due(ctx context.Context) (due bool, attempts int, err error) {
	pause, err := q.Pause(ctx)
	if err != nil {
		return false, 0, err
	}
	if pause != nil {
		return time.Now().After(pause.Due), pause.Attempts, nil
	}
	batch, err := Due(ctx, q.Ledger, q.Kind, time.Now(), 1)
	if err != nil || len(batch) > 0 || q.Behind == nil {
		return len(batch) > 0, 0, err
	}
	due, err = q.Behind(ctx)
	return due, 0, err
}

func (q *Queue) work(ctx context.Context, result *Result) error {
	batch, err := Due(ctx, q.Ledger, q.Kind, time.Now(), BatchSize)
	if err != nil {
		return err
	}
	result.worked = true
	if err := q.do(ctx, batch, result); err != nil {
		return err
	}
	result.More = len(batch) == BatchSize && !result.outage
	if q.Follow == nil {
		return nil
	}
	more, err := q.Follow(ctx)
	result.More = result.More || more
	return err
}
