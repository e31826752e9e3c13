// Package events makes observations of DataHub for package feed: by polling, from saved
// events, from catalog files, and by rereading what receipts depend on.
package events

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
)

const (
	pageSize = 200
	// pace is the least time between polls that found no backlog. DataHub itself
	// takes a second over each.
	pace = 250 * time.Millisecond
	// heartbeat is how often a feed looks for the end of its topic, and so how far an idle one is behind.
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
	// longWait is for a server whose second is up before it has found the events that are waiting.
	longWait = 5 * time.Second
)

// errPgQueue is why such a feed is never taken to be up to date.
var errPgQueue = errors.New("DataHub runs on pgQueue, which can purge an event before it is polled")

var topics = map[string]string{feed.Poll: "MetadataChangeLog_Versioned_v1", feed.PollTimeseries: "MetadataChangeLog_Timeseries_v1"}

// Settings say how serve learns of changes in DataHub.
type Settings struct {
	Poll              bool          `yaml:"poll" flag:"changes-poll" help:"follow DataHub's poll API"`
	Backfill          time.Duration `yaml:"backfill" flag:"changes-backfill" help:"how far back the first poll starts"`
	ReconcileInterval time.Duration `yaml:"reconcile_interval" flag:"reconcile-interval" help:"how often assets are reread to find lost events; 0 for never"`
}

// A Poller follows DataHub's poll API.
type Poller struct {
	Store  *feed.Store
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
			retry.After(ctx, time.Second)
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

// CanPoll tries the poll API once and asks whether it can be trusted. It moves no cursor.
func CanPoll(ctx context.Context, client *datahub.Client) error {
	if _, _, err := client.Poll(ctx, datahub.EventQuery{Topic: topics[feed.Poll], Limit: 1}); err != nil {
		return err
	}
	lossy, err := client.UsesPgQueue(ctx)
	if lossy {
		return errPgQueue
	}
	return err
}

// StopPolling notes that polling has been turned off, so that its silence is not
// taken for a dead feed.
func StopPolling(ctx context.Context, s *feed.Store) error {
	for name := range topics {
		state, err := feed.StateOf(ctx, s.Ledger, name)
		if err != nil {
			return err
		}
		if !state.Continuous {
			continue
		}
		if err := s.Amend(ctx, name, func(f *feed.State) { f.Continuous, f.Failure = false, "" }); err != nil {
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
	wait               time.Duration
	// end is where the topic ended at endAt. Only a cursor that reaches it proves that all the
	// events until then have been read.
	end   string
	endAt time.Time
	// lossy is set under pgQueue, as of askedAt.
	lossy   bool
	askedAt time.Time
}

func (f *follower) follow(ctx context.Context, until time.Time) {
	for f.next.Before(until) && retry.After(ctx, time.Until(f.next)) && time.Now().Before(until) {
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
	retry.After(ctx, time.Until(until))
}

func (f *follower) failed(ctx context.Context, cause error) {
	if refusal, ok := errors.AsType[*datahub.Error](cause); ok && refusal.Status == http.StatusInternalServerError {
		f.refusals++
	}
	// A page may have been too large to come in time.
	f.failures++
	f.end, f.endAt = "", time.Time{} // The server may be another by the next poll.
	f.limit = max(f.limit/4, 1)
	f.next = time.Now().Add(retry.Backoff{First: pace, Longest: maxPause}.Delay(f.failures, cause))
	if f.failures&(f.failures-1) == 0 {
		f.Log.Warn("cannot follow DataHub's changes", "feed", f.name, "failures", f.failures, "error", cause)
	}
	// If the ledger cannot store the failure, it still shows, because the feed's time stops advancing.
	_ = f.Store.Amend(ctx, f.name, func(state *feed.State) {
		state.Continuous = true
		state.Failure = cause.Error()
	})
}

// findEnd notes where the topic ends now, and reports whether the cursor leads there.
func (f *follower) findEnd(ctx context.Context, cursor string, now time.Time) (leads bool, err error) {
	if now.Sub(f.askedAt) >= tenure {
		if f.lossy, err = f.Client.UsesPgQueue(ctx); err != nil {
			return false, err
		}
		f.askedAt = now
	}
	// With no cursor and no look-back, a poll starts at the end.
	_, end, err := f.Client.Poll(ctx, datahub.EventQuery{Topic: topics[f.name], Limit: 1})
	if err != nil {
		return false, err
	}
	f.end, f.endAt = end, now
	return leadsTo(cursor, end), nil
}

// step stores one page, and reports whether more is waiting.
func (f *follower) step(ctx context.Context, started time.Time) (behind bool, err error) {
	state, err := feed.StateOf(ctx, f.Store.Ledger, f.name)
	if err != nil {
		return false, err
	}
	var mark bookmark
	_ = json.Unmarshal([]byte(state.Cursor), &mark) // Without one, reading starts by time.
	query := datahub.EventQuery{Topic: topics[f.name], Limit: f.limit, Lookback: f.Backfill, Wait: f.wait}
	if !state.SeenUntil.IsZero() {
		// Starting again by time loses nothing, and what comes twice counts once.
		query.Lookback = started.Sub(state.SeenUntil) + time.Hour
	}
	if mark.Server == f.Server && f.refusals < refusedCursor && started.Sub(mark.Given) < trustedAge {
		query.Cursor = mark.Cursor
	}
	if f.end == "" && started.Sub(f.endAt) >= heartbeat {
		leads, err := f.findEnd(ctx, query.Cursor, started)
		if err != nil {
			return false, err
		}
		if !leads {
			query.Cursor = ""
		}
	}
	events, next, err := f.Client.Poll(ctx, query)
	if err != nil {
		return false, err
	}
	d := new(feed.Delivery)
	for _, event := range events {
		_ = addEvent(d, event, "") // It is kept.
	}
	proven := f.end != "" && reaches(next, f.end)
	waiting := f.end != "" && !proven
	f.wait = 0
	if waiting && len(events) < query.Limit {
		f.wait = longWait
	}
	behind = len(events) >= query.Limit || waiting && len(events) > 0
	switch {
	case f.lossy:
		d.Until, d.Incomplete = time.Time{}, errPgQueue.Error()+"; set changes.poll to false and run the DataHub Action"
	case proven:
		d.Until = f.endAt
	case len(offsetsOf(next)) != 1:
		d.Until = time.Time{} // The newest event says nothing of the topic's other partitions.
	}
	if proven {
		f.end = ""
	}
	if next == query.Cursor && len(events) == 0 && state.Continuous && state.Failure == d.Incomplete && !proven {
		return false, nil
	}
	encoded, err := json.Marshal(bookmark{f.Server, next, started})
	if err != nil {
		return false, err
	}
	sets, err := f.Store.Commit(ctx, f.name, d, func(current *feed.State) error {
		if current.Cursor != state.Cursor {
			return feed.ErrUndo // The lock was lost, and another poller has moved on.
		}
		current.Continuous, current.Cursor = true, string(encoded)
		return nil
	})
	if errors.Is(err, feed.ErrUndo) {
		return false, nil
	}
	if err != nil {
		return behind, err
	}
	d.Log(f.Log, f.name, sets)
	return behind, nil
}
