package ledger

import (
	"context"
	"strings"
	"time"
)

// A Job is work that is owed. Its kind and name say all there is to it, so
// adding it twice adds it once. Workers take turns through [Ledger.TryLock], and
// there is no lease to run out when one dies.
type Job struct {
	Kind, Name string
	Due        time.Time
	Attempts   int
	// Failed jobs are not due until someone asks for them.
	Failed bool
	// Cause is the last error.
	Cause string
}

// Work is a step that a worker has made.
type Work struct {
	// Cursor, if named, moves to Seq.
	Cursor string
	Seq    int64
	// Done are removed, and Owed are added or replaced.
	Done, Owed []Job
}

// Record commits a step.
func (l *Ledger) Record(ctx context.Context, work Work) error {
	return l.write(ctx, func(tx session) error { return recordWork(tx, work) })
}

func recordWork(tx session, work Work) error {
	for _, job := range work.Done {
		if err := tx.exec(`DELETE FROM jobs WHERE kind = ? AND name = ?`, job.Kind, job.Name); err != nil {
			return err
		}
	}
	var rows []any
	for _, job := range work.Owed {
		cause := strings.ToValidUTF8(strings.ReplaceAll(job.Cause, "\x00", ""), "")
		rows = append(rows, job.Kind, job.Name, job.Due.UnixMicro(), job.Attempts, flag(job.Failed), cause)
	}
	err := tx.insert(`INSERT INTO jobs (kind, name, due, attempts, failed, cause) VALUES (*) ON CONFLICT (kind, name)
		DO UPDATE SET due = excluded.due, attempts = excluded.attempts, failed = excluded.failed, cause = excluded.cause`, rows)
	if err != nil || work.Cursor == "" {
		return err
	}
	return tx.exec(`INSERT INTO cursors (name, seq) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET seq = excluded.seq`, work.Cursor, work.Seq)
}

// Cursor returns the first position that a follower of the log has not handled.
func (l *Ledger) Cursor(ctx context.Context, name string) (seq int64, err error) {
	_, err = l.read(ctx).row(`SELECT seq FROM cursors WHERE name = ?`, []any{name}, &seq)
	return seq, err
}

// DueJobs returns up to limit jobs of a kind that are due, the oldest first.
func (l *Ledger) DueJobs(ctx context.Context, kind string, now time.Time, limit int) ([]Job, error) {
	return l.jobs(ctx, `kind = ? AND failed = 0 AND due <= ? ORDER BY due, name LIMIT ?`, kind, now.UnixMicro(), limit)
}

// Jobs returns up to limit jobs of a kind, due or not, whose names follow after.
func (l *Ledger) Jobs(ctx context.Context, kind, after string, limit int) ([]Job, error) {
	return l.jobs(ctx, `kind = ? AND name > ? ORDER BY name LIMIT ?`, kind, after, limit)
}

// Job returns one job, or nil.
func (l *Ledger) Job(ctx context.Context, kind, name string) (*Job, error) {
	jobs, err := l.jobs(ctx, `kind = ? AND name = ?`, kind, name)
	if len(jobs) == 0 {
		return nil, err
	}
	return &jobs[0], nil
}

func (l *Ledger) jobs(ctx context.Context, where string, args ...any) (jobs []Job, err error) {
	var job Job
	var due, failed int64
	err = l.read(ctx).each(`SELECT kind, name, due, attempts, failed, cause FROM jobs WHERE `+where, args, func() error {
		job.Due = time.UnixMicro(due).UTC()
		job.Failed = failed != 0
		jobs = append(jobs, job)
		return nil
	}, &job.Kind, &job.Name, &due, &job.Attempts, &failed, &job.Cause)
	return jobs, err
}

// Scheduled runs do if it is due, on one holder of the ledger at a time, and
// makes it due again after an interval. Its error is kept as the job's cause.
func (l *Ledger) Scheduled(ctx context.Context, name string, interval time.Duration, do func() error) error {
	const kind = "schedule"
	due := func() (bool, error) {
		job, err := l.Job(ctx, kind, name)
		// A job that is further off than the interval dates from a longer one.
		return err == nil && (job == nil || time.Until(job.Due) <= 0 || time.Until(job.Due) > interval), err
	}
	if ok, err := due(); !ok {
		return err
	}
	unlock, err := l.TryLock(ctx, name)
	if unlock == nil {
		return err
	}
	defer unlock()
	if ok, err := due(); !ok {
		return err
	}
	job := Job{Kind: kind, Name: name}
	failure := do()
	if failure != nil {
		job.Cause = failure.Error()
	}
	job.Due = time.Now().Add(interval)
	err = l.Record(ctx, Work{Owed: []Job{job}})
	if failure == nil {
		return err
	}
	return failure
}
