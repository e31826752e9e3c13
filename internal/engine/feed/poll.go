package feed

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/base/wait"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

const (
	pageSize = 200
	// pace is the least time between polls that found no backlog. DataHub itself
	// takes a second over each.
	pace = 250 * time.Millisecond
	// heartbeat is how often an idle feed notes in the ledger that it is alive.
	heartbeat = 2 * time.Second
	// tenure is how long a poller keeps its lock, which on PostgreSQL is an open
	// transaction, before it asks for it again.
	tenure = time.Minute
	// DataHub skips to the end, and says nothing, when a cursor's events have
	// expired. A cursor older than trustedAge is therefore not used.
	trustedAge = 24 * time.Hour
	// refusedCursor is how many answers of 500 in a row put the cursor in doubt.
	refusedCursor = 3
	maxPause      = 15 * time.Second
)

var topics = map[string]string{Poll: "MetadataChangeLog_Versioned_v1", PollTimeseries: "MetadataChangeLog_Timeseries_v1"}

// A Poller follows DataHub's poll API.
type Poller struct {
	Store  *Store
	Client *datahub.Client
	// Server is DataHub's URL, which tells its cursors from another's.
	Server string
	// Backfill is how far back the first poll starts.
	Backfill time.Duration
	Log      *slog.Logger
}

// Run polls, whenever no other process does, until ctx ends.
func (p *Poller) Run(ctx context.Context) {
	var followers []*follower
	for name := range topics {
		followers = append(followers, &follower{Poller: p, name: name, limit: pageSize})
	}
	for ctx.Err() == nil {
		unlock, err := p.Store.Ledger.TryLock(ctx, "poll")
		if unlock == nil {
			if err != nil && ctx.Err() == nil {
				p.Log.Error("cannot take the poller's lock", "error", err)
			}
			wait.For(ctx, time.Second)
			continue
		}
		var running sync.WaitGroup
		until := time.Now().Add(tenure)
		for _, f := range followers {
			running.Go(func() { f.follow(ctx, until) })
		}
		running.Wait()
		unlock()
	}
}

// CanPoll tries the poll API once, and moves no cursor.
func CanPoll(ctx context.Context, client *datahub.Client) error {
	_, _, err := client.Poll(ctx, datahub.EventQuery{Topic: topics[Poll], Limit: 1})
	return err
}

// StopPolling notes that polling has been turned off, so that its silence is not
// taken for a dead feed.
func (s *Store) StopPolling(ctx context.Context) error {
	for name := range topics {
		feed, err := s.Ledger.Feed(ctx, name)
		if err == nil && feed.Continuous {
			err = s.amend(ctx, name, func(f *ledger.Feed) { f.Continuous, f.Failure = false, "" })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A bookmark is a cursor with who gave it out, and when.
type bookmark struct {
	Server string    `json:"server"`
	Cursor string    `json:"cursor"`
	Given  time.Time `json:"given"`
}

// A follower reads one topic.
type follower struct {
	*Poller
	name  string
	limit int
	// failures counts those in a row, and refusals the 500s among them.
	failures, refusals int
	next               time.Time
}

func (f *follower) follow(ctx context.Context, until time.Time) {
	for f.next.Before(until) && wait.For(ctx, time.Until(f.next)) && time.Now().Before(until) {
		started := time.Now()
		behind, err := f.step(ctx, started)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			f.failed(ctx, err)
		default:
			if f.failures > 0 {
				f.Log.Info("polling DataHub works again", "feed", f.name)
			}
			f.failures, f.refusals, f.limit = 0, 0, min(2*f.limit, pageSize)
			if !behind {
				f.next = started.Add(pace)
			}
		}
	}
	wait.For(ctx, time.Until(until))
}

func (f *follower) failed(ctx context.Context, cause error) {
	pause := min(pace<<min(f.failures, 10), maxPause)
	if refusal := new(datahub.Error); errors.As(cause, &refusal) {
		pause = max(pause, refusal.RetryAfter)
		if refusal.Status == http.StatusInternalServerError {
			f.refusals++
		}
	}
	// A page may have been too large to come in time.
	f.failures = f.failures + 1
	f.limit = max(f.limit/4, 1)
	f.next = time.Now().Add(pause)
	if f.failures&(f.failures-1) == 0 {
		f.Log.Warn("cannot follow DataHub's changes", "feed", f.name, "failures", f.failures, "error", cause)
	}
	// If the ledger is what failed, the feed's time stands still, which shows too.
	_ = f.Store.amend(ctx, f.name, func(feed *ledger.Feed) {
		feed.Continuous = true
		feed.Failure = cause.Error()
	})
}

// step stores one page, and reports whether more is waiting.
func (f *follower) step(ctx context.Context, started time.Time) (behind bool, err error) {
	feed, err := f.Store.Ledger.Feed(ctx, f.name)
	if err != nil {
		return false, err
	}
	var mark bookmark
	_ = json.Unmarshal([]byte(feed.Cursor), &mark) // Without one, reading starts by time.
	query := datahub.EventQuery{Topic: topics[f.name], Limit: f.limit, Lookback: f.Backfill}
	if !feed.SeenUntil.IsZero() {
		// Starting again by time loses nothing, and what comes twice counts once.
		query.Lookback = started.Sub(feed.SeenUntil) + time.Hour
	}
	if mark.Server == f.Server && f.refusals < refusedCursor && started.Sub(mark.Given) < trustedAge {
		query.Cursor = mark.Cursor
	}
	events, next, err := f.Client.Poll(ctx, query)
	if err != nil {
		return false, err
	}
	d := new(Delivery)
	for _, event := range events {
		_ = d.add(event, "") // It is kept.
	}
	// The latest event of a full page says nothing of the topic's other partitions.
	behind = len(events) >= query.Limit
	if behind {
		d.until = time.Time{}
	} else {
		d.until = started
	}
	if next == query.Cursor && len(events) == 0 && feed.Continuous && feed.Failure == "" && started.Sub(feed.SeenUntil) < heartbeat {
		return false, nil
	}
	encoded, err := json.Marshal(bookmark{f.Server, next, started})
	if err != nil {
		return false, err
	}
	sets, err := f.Store.commit(ctx, f.name, d, func(current *ledger.Feed) error {
		if current.Cursor != feed.Cursor {
			return errUndo // The lock was lost, and another poller has moved on.
		}
		current.Continuous, current.Cursor = true, string(encoded)
		return nil
	})
	if errors.Is(err, errUndo) {
		return false, nil
	}
	if err != nil {
		return behind, err
	}
	logDelivery(f.Log, f.name, d, sets)
	return behind, nil
}

func logDelivery(log *slog.Logger, feed string, d *Delivery, sets []ledger.ChangeSet) {
	for _, set := range sets {
		log.Info("an asset changed", "feed", feed, "asset", set.Asset(), "changes", len(set.Changes), "set", set.ID())
	}
	if len(d.Unreadable) > 0 {
		log.Warn("skipped events that cannot be read; see counterfoil changes unreadable",
			"feed", feed, "events", len(d.Unreadable), "first", d.Unreadable[0].Reason)
	}
}
