package jobs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Queue is the jobs of one kind, with what does them. Any number of processes may
// work on it, and they take turns.
type Queue struct {
	Ledger *ledger.Ledger
	Kind   string
	// Lock is held for each batch. It is the kind unless given.
	Lock    string
	Backoff retry.Backoff
	// Do does one job. A failure that is not [retry.Permanent] is taken for an outage,
	// which the other jobs would meet too.
	Do func(context.Context, Job) error
	// DoBatch, in place of Do, records for itself what became of each job. Its error
	// pauses the queue.
	DoBatch func(context.Context, []Job) error
	// Follow, if set, takes the next stretch of the log whenever Behind says that there is one.
	Follow func(context.Context) (more bool, err error)
	Behind func(context.Context) (bool, error)
	// Destination tells the outage of one server from that of another.
	Destination string
}

// BatchSize is the most jobs that are done under one lock.
const BatchSize = 500

// Failure returns the job as it stands after a failed attempt.
func (j Job) Failure(cause error, backoff retry.Backoff) Job {
	j.Attempts++
	j.Cause = cause.Error()
	j.Failed = retry.IsPermanent(cause)
	j.Due = time.Now().Add(backoff.Delay(j.Attempts, cause))
	return j
}

// A Result says how a turn or a drain went.
type Result struct {
	// Failures are those of single jobs, which stay in the ledger.
	Failures []error
	// More is set if further jobs are due.
	More bool

	worked, outage bool
}

func (q *Queue) do(ctx context.Context, batch []Job, result *Result) error {
	if q.DoBatch != nil && len(batch) > 0 {
		return q.DoBatch(ctx, batch)
	}
	for _, job := range batch {
		work := Work{Done: []Job{job}}
		failure := q.Do(ctx, job)
		if failure != nil {
			work = Work{Pending: []Job{job.Failure(failure, q.Backoff)}}
			result.Failures = append(result.Failures, failure)
			result.outage = !retry.IsPermanent(failure)
		}
		if err := Record(ctx, q.Ledger, work); err != nil || result.outage {
			return err
		}
	}
	return nil
}

// Drain catches up with the log, and tries each job once that skip does not leave out,
// whether it is due or not. Skip may be nil.
func (q *Queue) Drain(ctx context.Context, skip func(Job) bool) (result Result, err error) {
	for more := q.Follow != nil; more; {
		err := q.Locked(ctx, func() (err error) {
			more, err = q.Follow(ctx)
			return err
		})
		if err != nil {
			return result, err
		}
	}
	for after, more := "", true; more && !result.outage; {
		err := q.Locked(ctx, func() error {
			batch, err := List(ctx, q.Ledger, q.Kind, after, BatchSize)
			more = len(batch) == BatchSize
			if len(batch) == 0 {
				return err
			}
			after = batch[len(batch)-1].Name
			return q.do(ctx, slices.DeleteFunc(batch, func(job Job) bool { return skip != nil && skip(job) }), &result)
		})
		if err != nil {
			return result, err
		}
	}
	return result, q.resume(ctx)
}

// Locked waits for the queue's lock, and runs do under it.
func (q *Queue) Locked(ctx context.Context, do func() error) error {
	unlock, err := q.Ledger.Lock(ctx, cmp.Or(q.Lock, q.Kind))
	if err != nil {
		return err
	}
	defer unlock()
	return do()
}

// DrainAll drains queues in turn, and returns why some jobs are still pending.
func DrainAll(ctx context.Context, queues ...*Queue) (causes []string, err error) {
	for _, q := range queues {
		result, err := q.Drain(ctx, nil)
		if err != nil {
			return nil, err
		}
		for _, failure := range result.Failures {
			causes = append(causes, failure.Error())
		}
	}
	return causes, nil
}
