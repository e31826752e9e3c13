package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

var errOutage = errors.New("the server is down")

// newQueue returns a queue with jobs that are due in the order given.
func newQueue(t *testing.T, l *ledger.Ledger, names ...string) *jobs.Queue {
	var pending []jobs.Job
	for i, name := range names {
		pending = append(pending, jobs.Job{Kind: "work", Name: name, Due: time.Unix(int64(i), 0)})
	}
	require.NoError(t, jobs.Record(t.Context(), l, jobs.Work{Pending: pending}))
	return &jobs.Queue{Ledger: l, Kind: "work", Backoff: retry.Backoff{First: time.Hour, Longest: time.Hour}}
}

func makeDue(t *testing.T, l *ledger.Ledger, job *jobs.Job) {
	job.Due = time.Now().Add(-time.Second)
	require.NoError(t, jobs.Record(t.Context(), l, jobs.Work{Pending: []jobs.Job{*job}}))
}

func TestAFailedScheduledJobIsTriedAgainSoon(t *testing.T) {
	ctx, l := t.Context(), dbtest.Ledger(t, t.TempDir(), "")
	const interval = 24 * time.Hour
	// attempt returns how long it is until the next one.
	attempt := func(interval time.Duration, result error) time.Duration {
		require.Equal(t, result, jobs.Scheduled(ctx, l, "audit", interval, func() error { return result }))
		require.NoError(t, jobs.Scheduled(ctx, l, "audit", interval, func() error { return errors.New("it is not due") }))
		job := rt.Must(jobs.Get(ctx, l, "schedule", "audit"))
		defer makeDue(t, l, job)
		return time.Until(job.Due)
	}
	first := attempt(interval, errOutage)
	require.Less(t, first, time.Minute)
	for range 3 {
		attempt(interval, errOutage)
	}
	require.Greater(t, attempt(interval, errOutage), time.Minute)
	require.LessOrEqual(t, attempt(time.Minute, errOutage), time.Minute, "a failure never waits longer than a success")
	require.Greater(t, attempt(interval, nil), interval-time.Minute)
	require.Less(t, attempt(interval, errOutage), time.Minute, "a success starts the back-off afresh")
	require.Greater(t, attempt(interval, retry.Permanent(errOutage)), interval-time.Minute)
}

func TestATurnPassesAPermanentFailureAndStopsAtAnOutage(t *testing.T) {
	ctx, l := t.Context(), dbtest.Ledger(t, t.TempDir(), "")
	q := newQueue(t, l, "bad", "good", "down", "later")
	failures := map[string]error{"bad": retry.Permanent(errors.New("malformed")), "down": errOutage}
	var tried []string
	q.Do = func(_ context.Context, job jobs.Job) error {
		tried = append(tried, job.Name)
		return failures[job.Name]
	}
	require.Len(t, rt.Must(q.Turn(ctx)).Failures, 2)
	require.Equal(t, []string{"bad", "good", "down"}, tried)
	require.Empty(t, rt.Must(q.Turn(ctx)).Failures)
	require.Equal(t, []string{"later"}, tried[3:], "what failed is not due")
	waiting, failed, err := jobs.Tally(ctx, l, "work")
	require.NoError(t, err)
	require.Equal(t, []int64{1, 1}, []int64{waiting, failed})

	delete(failures, "down")
	require.Equal(t, []string{"malformed"}, rt.Must(jobs.DrainAll(ctx, q)))
	require.Equal(t, []string{"bad", "down"}, tried[4:], "a drain tries each job, due or not")
	require.Equal(t, 2, rt.Must(jobs.Get(ctx, l, "work", "bad")).Attempts)
	require.Empty(t, rt.Must(q.Drain(ctx, func(job jobs.Job) bool { return job.Failed })).Failures)
}

func TestAFailedBatchPausesTheQueue(t *testing.T) {
	ctx, l := t.Context(), dbtest.Ledger(t, t.TempDir(), "")
	q := newQueue(t, l, "a")
	q.DoBatch = func(context.Context, []jobs.Job) error { return slowDown{} }
	_, err := q.Turn(ctx)
	require.ErrorIs(t, err, slowDown{})
	q.DoBatch = func(ctx context.Context, batch []jobs.Job) error { return jobs.Record(ctx, l, jobs.Work{Done: batch}) }
	rt.Must(q.Turn(ctx))
	require.NotNil(t, rt.Must(jobs.Get(ctx, l, "work", "a")))

	pause := rt.Must(q.Pause(ctx))
	require.Equal(t, "slow down", pause.Cause)
	makeDue(t, l, pause)
	rt.Must(q.Turn(ctx))
	require.Nil(t, rt.Must(jobs.Get(ctx, l, "work", "a")))
	require.Nil(t, rt.Must(q.Pause(ctx)))
}

type slowDown struct{}

func (slowDown) Error() string           { return "slow down" }
func (slowDown) Throttle() time.Duration { return time.Hour }

func TestWorkersDoEachJobOnceAndFollowTheLog(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		dir := t.TempDir()
		ctx, stop := context.WithCancel(t.Context())
		var workers sync.WaitGroup
		var mu sync.Mutex
		attempts := map[string]int{}
		const entries = 20
		for range 3 {
			l := dbtest.Ledger(t, dir, database)
			q := &jobs.Queue{Ledger: l, Kind: "work", Backoff: retry.Backoff{First: time.Millisecond, Longest: time.Millisecond}}
			q.Behind = func(ctx context.Context) (bool, error) {
				seq, err := jobs.Cursor(ctx, l, "reader")
				return seq < entries, err
			}
			q.Follow = func(ctx context.Context) (bool, error) {
				seq, err := jobs.Cursor(ctx, l, "reader")
				if err != nil || seq == entries {
					return false, err
				}
				return true, jobs.Record(ctx, l, jobs.Work{Cursor: "reader", Seq: seq + 1, Pending: []jobs.Job{{Kind: "work", Name: fmt.Sprint(seq), Due: time.Now()}}})
			}
			q.Do = func(_ context.Context, job jobs.Job) error {
				mu.Lock()
				defer mu.Unlock()
				attempts[job.Name]++
				if job.Name == "7" && job.Attempts < 2 {
					return errOutage
				}
				return nil
			}
			workers.Go(func() { jobs.Run(ctx, jobs.Pace{Poll: 5 * time.Millisecond}, slog.New(slog.DiscardHandler), q) })
		}
		l := dbtest.Ledger(t, dir, database)
		require.Eventually(t, func() bool {
			return rt.Must(jobs.Cursor(ctx, l, "reader")) == entries && len(rt.Must(jobs.List(ctx, l, "work", "", 1))) == 0
		}, time.Minute, 10*time.Millisecond)
		stop()
		workers.Wait()
		want := map[string]int{}
		for seq := range entries {
			want[fmt.Sprint(seq)] = 1
		}
		want["7"] = 3
		require.Equal(t, want, attempts)
	})
}
