package audit

import (
	"context"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Summary is what the ledger keeps of the last scheduled audit, so that every
// replica and doctor can tell of it.
type Summary struct {
	Finished time.Time
	Problems int
	// First describes the first problem.
	First string
}

const summaryKind, summaryName = "audit", "last"

// Keep stores the summary of a report.
func Keep(ctx context.Context, l *ledger.Ledger, r *Report) error {
	job := jobs.Job{Kind: summaryKind, Name: summaryName, Due: time.Now(), Attempts: int(r.Problems.Count)}
	if r.Problems.Count > 0 {
		job.Cause = r.Problems.First[0].String()
	}
	return jobs.Record(ctx, l, jobs.Work{Pending: []jobs.Job{job}})
}

// Last returns what was kept, or nil.
func Last(ctx context.Context, l *ledger.Ledger) (*Summary, error) {
	job, err := jobs.Get(ctx, l, summaryKind, summaryName)
	if job == nil {
		return nil, err
	}
	return &Summary{Finished: job.Due, Problems: job.Attempts, First: job.Cause}, nil
}
