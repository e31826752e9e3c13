// Package queue makes the ledger's jobs one at a time, and puts off those that fail.
package queue

import (
	"context"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

const pageSize = 100

// A Queue is the jobs of one kind.
type Queue struct {
	Ledger *ledger.Ledger
	Kind   string
	// Do makes a job. A failure is kept with the job; an error ends the drain, and
	// leaves the job as it was.
	Do func(ctx context.Context, job ledger.Job) (failure, err error)
	// ForGood reports whether a failure is the job's own. Any other is an outage.
	ForGood func(failure error) bool
	// LongestWait bounds the time between two attempts, which doubles from a second.
	LongestWait time.Duration
}

// A Result says what a drain has left.
type Result struct {
	Failures []error
	// Outage means that the last failure ended the drain, since the rest would meet it too.
	Outage bool
}

// Drain makes the jobs that are due, or all of them, those that failed for good
// included. The caller holds the lock of their kind.
func (q Queue) Drain(ctx context.Context, all bool) (result Result, err error) {
	for after := ""; ; {
		var jobs []ledger.Job
		if all {
			jobs, err = q.Ledger.Jobs(ctx, q.Kind, after, pageSize)
		} else {
			jobs, err = q.Ledger.DueJobs(ctx, q.Kind, time.Now(), pageSize)
		}
		if err != nil || len(jobs) == 0 {
			return result, err
		}
		for _, job := range jobs {
			if err := q.attempt(ctx, job, &result); err != nil || result.Outage {
				return result, err
			}
			after = job.Name
		}
	}
}

func (q Queue) attempt(ctx context.Context, job ledger.Job, result *Result) error {
	failure, err := q.Do(ctx, job)
	if err != nil {
		return err
	}
	if failure == nil {
		return q.Ledger.Record(ctx, ledger.Work{Done: []ledger.Job{job}})
	}
	job.Due = time.Now().Add(min(time.Second<<min(job.Attempts, 10), q.LongestWait))
	job.Attempts = job.Attempts + 1
	job.Cause = failure.Error()
	job.Failed = q.ForGood(failure)
	result.Failures = append(result.Failures, failure)
	result.Outage = !job.Failed
	return q.Ledger.Record(ctx, ledger.Work{Owed: []ledger.Job{job}})
}
