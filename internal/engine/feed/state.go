package feed

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A State is one way by which changes have come in.
type State struct {
	Name string
	// Continuous feeds report also when nothing changes, so that an old SeenUntil
	// means a dead feed. For the others it is only the last delivery.
	Continuous bool
	// SeenUntil is the time up to which the feed's changes are stored. It is zero
	// if the feed has never worked.
	SeenUntil time.Time
	// Failure is the last error, if the feed has not worked since.
	Failure string
	// Cursor is the feed's own note of where to go on.
	Cursor string
}

// States returns every feed that has been tried, by name.
func States(ctx context.Context, l *ledger.Ledger) ([]State, error) {
	return readFeeds(l.Read(ctx), `ORDER BY name`)
}

// StateOf returns one feed, which has only its name if it has never been tried.
func StateOf(ctx context.Context, l *ledger.Ledger, name string) (State, error) {
	return readFeed(l.Read(ctx), name)
}

// State returns the transaction's feed.
func (c *Tx) State() (State, error) { return readFeed(c.tx, c.feed) }

func readFeed(s db.Session, name string) (State, error) {
	feeds, err := readFeeds(s, `WHERE name = ?`, name)
	if len(feeds) == 0 {
		return State{Name: name}, err
	}
	return feeds[0], err
}

func readFeeds(s db.Session, clause string, args ...any) (feeds []State, err error) {
	var feed State
	var continuous, seen int64
	err = s.Each(`SELECT name, continuous, place, seen_until, failure FROM feeds `+clause, args, func() error {
		feed.Continuous, feed.SeenUntil = continuous != 0, time.Time{}
		if seen != 0 {
			feed.SeenUntil = time.UnixMicro(seen).UTC()
		}
		feeds = append(feeds, feed)
		return nil
	}, &feed.Name, &continuous, &feed.Cursor, &seen, &feed.Failure)
	return feeds, err
}

// SetState replaces the state of the transaction's feed.
func (c *Tx) SetState(feed State) error {
	var seen int64
	if !feed.SeenUntil.IsZero() {
		seen = feed.SeenUntil.UnixMicro()
	}
	return c.tx.Insert(`INSERT INTO feeds (name, continuous, place, seen_until, failure) VALUES (*) ON CONFLICT (name) DO UPDATE
		SET continuous = excluded.continuous, place = excluded.place, seen_until = excluded.seen_until, failure = excluded.failure`,
		[]any{c.feed, db.Flag(feed.Continuous), feed.Cursor, seen, db.Text(feed.Failure)})
}

// An UnreadableEvent is an event that was skipped, as it came.
type UnreadableEvent struct {
	// Digest is the SHA-256 of Body in hex. It, Feed and Recorded are the ledger's to set.
	Digest, Feed, Reason string
	Recorded             time.Time
	Body                 []byte
}

// Keep stores events that could not be read, each once.
func (c *Tx) Keep(events ...UnreadableEvent) error {
	var rows []any
	for _, event := range events {
		sum := sha256.Sum256(event.Body)
		rows = append(rows, hex.EncodeToString(sum[:]), c.feed, time.Now().UnixMicro(), db.Text(event.Reason), append([]byte{}, event.Body...))
	}
	return c.tx.Insert(`INSERT INTO unreadable_events (digest, feed, recorded, reason, body) VALUES (*) ON CONFLICT DO NOTHING`, rows)
}

// UnreadableEvents calls visit for up to limit kept events, the newest first.
func UnreadableEvents(ctx context.Context, l *ledger.Ledger, limit int, visit func(UnreadableEvent) error) error {
	var event UnreadableEvent
	var recorded int64
	return l.Read(ctx).Each(`SELECT digest, feed, recorded, reason, body FROM unreadable_events ORDER BY recorded DESC, digest LIMIT ?`,
		[]any{limit}, func() error {
			event.Recorded = time.UnixMicro(recorded).UTC()
			return visit(event)
		}, &event.Digest, &event.Feed, &recorded, &event.Reason, &event.Body)
}

// UnreadableEventCount says how many events are kept.
func UnreadableEventCount(ctx context.Context, l *ledger.Ledger) (n int64, err error) {
	_, err = l.Read(ctx).Row(`SELECT count(*) FROM unreadable_events`, nil, &n)
	return n, err
}

// DismissUnreadableEvents deletes the kept events, and says how many there were.
func DismissUnreadableEvents(ctx context.Context, l *ledger.Ledger) (n int64, err error) {
	err = l.Write(ctx, func(tx db.Session) error {
		n, err = tx.Count(`DELETE FROM unreadable_events`)
		return err
	})
	return n, err
}
