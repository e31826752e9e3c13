package ledger

import "context"

// TallyJobs counts the jobs of a kind that will be tried again, and those that
// have failed for good.
func (l *Ledger) TallyJobs(ctx context.Context, kind string) (waiting, failed int64, err error) {
	_, err = l.read(ctx).row(`SELECT count(CASE WHEN failed = 0 THEN 1 END), count(CASE WHEN failed <> 0 THEN 1 END) FROM jobs WHERE kind = ?`,
		[]any{kind}, &waiting, &failed)
	return waiting, failed, err
}

// TroubledJobs returns up to limit jobs of a kind whose last attempt failed, with
// those that failed for good first.
func (l *Ledger) TroubledJobs(ctx context.Context, kind string, limit int) ([]Job, error) {
	return l.jobs(ctx, `kind = ? AND cause <> '' ORDER BY failed DESC, name LIMIT ?`, kind, limit)
}
