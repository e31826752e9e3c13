package publish

import (
	"context"
	"log/slog"
	"math"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Pace says how often [Publisher.Run] looks for work.
type Pace struct {
	// Poll is the wait while there is none. Gather is the wait after a batch that
	// was not full, which keeps a trickle from costing a pass for each receipt.
	Poll, Gather time.Duration
}

// DefaultPace publishes a lone receipt within a second.
var DefaultPace = Pace{Poll: 500 * time.Millisecond, Gather: 5 * time.Second}

// Run publishes until ctx ends, and outlasts any failure.
func (p *Publisher) Run(ctx context.Context, pace Pace, log *slog.Logger) {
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
	for ctx.Err() == nil {
		wait, hurry := pace.Poll, false
		for _, kind := range kinds {
			t, err := p.takeTurn(ctx, kind)
			if err != nil && ctx.Err() == nil {
				log.Warn("cannot update DataHub; the work waits in the ledger", "job", kind, "error", err)
			}
			hurry = hurry || t.more && err == nil
			if t.worked || err != nil {
				wait = pace.Gather
			}
		}
		if !hurry {
			select {
			case <-ctx.Done():
			case <-time.After(wait):
			}
		}
	}
}

// A turn is one batch of one kind of work.
type turn struct{ worked, more bool }

// kindPause marks an outage of one kind of work. It is kept in the ledger so that
// all replicas back off together, and doctor can give the cause.
const kindPause = "publish-pause"

func (p *Publisher) pauseName(kind string) string { return kind + " " + p.server() }

func (p *Publisher) takeTurn(ctx context.Context, kind string) (t turn, err error) {
	// Most turns find nothing to do, and should not need the lock to say so.
	if due, _, err := p.due(ctx, kind); !due {
		return t, err
	}
	unlock, err := p.Ledger.TryLock(ctx, lockName)
	if unlock == nil {
		return t, err
	}
	defer unlock()
	due, attempts, err := p.due(ctx, kind)
	if !due {
		return t, err
	}
	if t, err = p.work(ctx, kind); err == nil {
		return t, p.resume(ctx, kind)
	}
	pause := ledger.Job{Kind: kindPause, Name: p.pauseName(kind), Attempts: attempts + 1, Cause: err.Error()}
	pause.Due = time.Now().Add(backOff(pause.Attempts, longestOutageWait, err))
	_ = p.Ledger.Record(ctx, ledger.Work{Owed: []ledger.Job{pause}}) // The first error says more.
	return t, err
}

// due reports whether there is work of a kind, and how often it has failed in a row.
func (p *Publisher) due(ctx context.Context, kind string) (due bool, attempts int, err error) {
	pause, err := p.Ledger.Job(ctx, kindPause, p.pauseName(kind))
	if err != nil {
		return false, 0, err
	}
	if pause != nil {
		return time.Now().After(pause.Due), pause.Attempts, nil
	}
	jobs, err := p.Ledger.DueJobs(ctx, kind, time.Now(), 1)
	if err != nil || len(jobs) > 0 || kind != KindPublish || !p.follows() {
		return len(jobs) > 0, 0, err
	}
	if p.cursor == "" {
		return true, 0, nil
	}
	unread, err := p.unread(ctx, p.cursor)
	return unread > 0, 0, err
}

func (p *Publisher) work(ctx context.Context, kind string) (t turn, err error) {
	jobs, err := p.Ledger.DueJobs(ctx, kind, time.Now(), datahub.BatchSize)
	if err == nil {
		t = turn{len(jobs) > 0, len(jobs) == datahub.BatchSize}
		err = p.doJobs(ctx, kind, jobs)
	}
	if err != nil || kind != KindPublish || !p.follows() {
		return t, err
	}
	b, err := p.follow(ctx, math.MaxInt64)
	if err != nil {
		return t, err
	}
	return turn{t.worked || len(b.receipts) > 0, t.more || b.full}, nil
}

// resume forgets an outage that is over.
func (p *Publisher) resume(ctx context.Context, kind string) error {
	pause, err := p.Ledger.Job(ctx, kindPause, p.pauseName(kind))
	if pause == nil {
		return err
	}
	return p.Ledger.Record(ctx, ledger.Work{Done: []ledger.Job{*pause}})
}
