// Package jobs keeps work that waits in the ledger, and runs it. A job is committed
// with the receipt or the cursor that caused it, so that none is lost in a crash.
package jobs

import (
	"cmp"
	"context"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// The kinds of job that any feature can ask for. Each is named by a receipt's id.
const (
	// Publish publishes a receipt, whatever the settings select.
	Publish = "publish"
	// Unpublish removes what was published of a receipt.
	Unpublish = "unpublish"
)

// A Job is work that waits. Its kind and name say all there is to it, so
// adding it twice adds it once. Workers take turns through a lock, and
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
	// Done are removed, and Pending are added or replaced.
	Done, Pending []Job
}

// Record commits a step.
func Record(ctx context.Context, l *ledger.Ledger, work Work) error {
	return l.Write(ctx, func(tx db.Session) error { return Commit(tx, work) })
}

// Commit is [Record] within a transaction.
func Commit(tx db.Session, work Work) error {
	for _, job := range work.Done {
		if err := tx.Exec(`DELETE FROM jobs WHERE kind = ? AND name = ?`, job.Kind, job.Name); err != nil {
			return err
		}
	}
	var rows []any
	for _, job := range work.Pending {
		rows = append(rows, job.Kind, job.Name, job.Due.UnixMicro(), job.Attempts, db.Flag(job.Failed), db.Text(job.Cause))
	}
	err := tx.Insert(`INSERT INTO jobs (kind, name, due, attempts, failed, cause) VALUES (*) ON CONFLICT (kind, name)
		DO UPDATE SET due = excluded.due, attempts = excluded.attempts, failed = excluded.failed, cause = excluded.cause`, rows)
	if err != nil || work.Cursor == "" {
		return err
	}
	return tx.Exec(`INSERT INTO cursors (name, seq) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET seq = excluded.seq`, work.Cursor, work.Seq)
}

// Cursor returns the first position that a follower of the log has not handled.
func Cursor(ctx context.Context, l *ledger.Ledger, name string) (seq int64, err error) {
	_, err = l.Read(ctx).Row(`SELECT seq FROM cursors WHERE name = ?`, []any{name}, &seq)
	return seq, err
}

// Due returns up to limit jobs of a kind that are due, the oldest first.
func Due(ctx context.Context, l *ledger.Ledger, kind string, now time.Time, limit int) ([]Job, error) {
	return read(ctx, l, `kind = ? AND failed = 0 AND due <= ? ORDER BY due, name LIMIT ?`, kind, now.UnixMicro(), limit)
}

// List returns up to limit jobs of a kind, due or not, whose names follow after.
func List(ctx context.Context, l *ledger.Ledger, kind, after string, limit int) ([]Job, error) {
	return read(ctx, l, `kind = ? AND name > ? ORDER BY name LIMIT ?`, kind, after, limit)
}

// Get returns one job, or nil.
func Get(ctx context.Context, l *ledger.Ledger, kind, name string) (*Job, error) {
	batch, err := read(ctx, l, `kind = ? AND name = ?`, kind, name)
	if len(batch) == 0 {
		return nil, err
	}
	return &batch[0], nil
}

func read(ctx context.Context, l *ledger.Ledger, where string, args ...any) (batch []Job, err error) {
	var job Job
	var due, failed int64
	err = l.Read(ctx).Each(`SELECT kind, name, due, attempts, failed, cause FROM jobs WHERE `+where, args, func() error {
		job.Due = time.UnixMicro(due).UTC()
		job.Failed = failed != 0
		batch = append(batch, job)
		return nil
	}, &job.Kind, &job.Name, &due, &job.Attempts, &failed, &job.Cause)
	return batch, err
}

// ScheduleBackoff spaces the attempts at a scheduled job that fails.
var ScheduleBackoff = retry.Backoff{First: 5 * time.Second, Longest: time.Hour}

// Scheduled runs do if it is due, on one holder of the ledger at a time, and makes it
// due again after an interval. An error is kept as the job's cause, and makes the job
// due sooner unless it is [retry.Permanent].
func Scheduled(ctx context.Context, l *ledger.Ledger, name string, interval time.Duration, do func() error) error {
	if job, err := dueSchedule(ctx, l, name, interval); job == nil {
		return err
	}
	unlock, err := l.TryLock(ctx, name)
	if unlock == nil {
		return err
	}
	defer unlock()
	last, err := dueSchedule(ctx, l, name, interval)
	if last == nil {
		return err
	}
	failure := do()
	next := Job{Kind: scheduleKind, Name: name}
	wait := interval
	if failure != nil {
		next.Attempts = last.Attempts + 1
		next.Cause = failure.Error()
	}
	if failure != nil && !retry.IsPermanent(failure) {
		wait = min(interval, ScheduleBackoff.Delay(next.Attempts, failure))
	}
	next.Due = time.Now().Add(wait)
	return cmp.Or(failure, Record(ctx, l, Work{Pending: []Job{next}}))
}

const scheduleKind = "schedule"

// dueSchedule returns nil unless the job is due.
func dueSchedule(ctx context.Context, l *ledger.Ledger, name string, interval time.Duration) (*Job, error) {
	job, err := Get(ctx, l, scheduleKind, name)
	if err != nil {
		return nil, err
	}
	if job == nil {
		return new(Job), nil
	}
	// A job that is further off than the interval was scheduled under a longer one.
	if wait := time.Until(job.Due); wait > 0 && wait <= interval {
		return nil, nil
	}
	return job, nil
}

// Tally counts the jobs of a kind that will be tried again, and those that
// have failed for good.
func Tally(ctx context.Context, l *ledger.Ledger, kind string) (waiting, failed int64, err error) {
	_, err = l.Read(ctx).Row(`SELECT count(CASE WHEN failed = 0 THEN 1 END), count(CASE WHEN failed <> 0 THEN 1 END) FROM jobs WHERE kind = ?`,
		[]any{kind}, &waiting, &failed)
	return waiting, failed, err
}

// Troubled returns up to limit jobs of a kind whose last attempt failed, with
// those that failed for good first.
func Troubled(ctx context.Context, l *ledger.Ledger, kind string, limit int) ([]Job, error) {
	return read(ctx, l, `kind = ? AND cause <> '' ORDER BY failed DESC, name LIMIT ?`, kind, limit)
}

// HasCursor reports whether the log has had a follower whose name starts so.
func HasCursor(ctx context.Context, l *ledger.Ledger, prefix string) (found bool, err error) {
	_, err = l.Read(ctx).Row(`SELECT EXISTS (SELECT 1 FROM cursors WHERE name LIKE ?)`, []any{prefix + "%"}, &found)
	return found, err
}

// A Backlog is what a destination does not have yet.
type Backlog struct {
	// Unread receipts lie beyond the cursor. The settings may not select them all.
	Unread int64
	// Waiting jobs will be tried again, and Failed ones only on a recheck.
	Waiting, Failed int64
	// Troubled are some of the jobs that have a cause.
	Troubled []Job
	// Outages are the causes for which background work is paused.
	Outages []string
}
