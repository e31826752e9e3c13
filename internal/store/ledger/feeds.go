package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"
)

// A Feed is one way by which changes have come in.
type Feed struct {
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

// Feeds returns every feed that has been tried, by name.
func (l *Ledger) Feeds(ctx context.Context) ([]Feed, error) {
	return readFeeds(l.read(ctx), `ORDER BY name`)
}

// Feed returns one feed, which has only its name if it has never been tried.
func (l *Ledger) Feed(ctx context.Context, name string) (Feed, error) {
	return readFeed(l.read(ctx), name)
}

// Feed returns the transaction's feed.
func (c *ChangeTx) Feed() (Feed, error) { return readFeed(c.tx, c.feed) }

func readFeed(s session, name string) (Feed, error) {
	feeds, err := readFeeds(s, `WHERE name = ?`, name)
	if len(feeds) == 0 {
		return Feed{Name: name}, err
	}
	return feeds[0], err
}

func readFeeds(s session, clause string, args ...any) (feeds []Feed, err error) {
	var feed Feed
	var continuous, seen int64
	err = s.each(`SELECT name, continuous, place, seen_until, failure FROM feeds `+clause, args, func() error {
		feed.Continuous, feed.SeenUntil = continuous != 0, time.Time{}
		if seen != 0 {
			feed.SeenUntil = time.UnixMicro(seen).UTC()
		}
		feeds = append(feeds, feed)
		return nil
	}, &feed.Name, &continuous, &feed.Cursor, &seen, &feed.Failure)
	return feeds, err
}

// SetFeed replaces the state of the transaction's feed.
func (c *ChangeTx) SetFeed(feed Feed) error {
	var seen int64
	if !feed.SeenUntil.IsZero() {
		seen = feed.SeenUntil.UnixMicro()
	}
	return c.tx.insert(`INSERT INTO feeds (name, continuous, place, seen_until, failure) VALUES (*) ON CONFLICT (name) DO UPDATE
		SET continuous = excluded.continuous, place = excluded.place, seen_until = excluded.seen_until, failure = excluded.failure`,
		[]any{c.feed, flag(feed.Continuous), feed.Cursor, seen, storable(feed.Failure)})
}

// storable drops what PostgreSQL refuses in text.
func storable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "")
}

// An UnreadableEvent is an event that was skipped, as it came.
type UnreadableEvent struct {
	// Digest is the SHA-256 of Body in hex. It, Feed and Recorded are the ledger's to set.
	Digest, Feed, Reason string
	Recorded             time.Time
	Body                 []byte
}

// Keep stores events that could not be read, each once.
func (c *ChangeTx) Keep(events ...UnreadableEvent) error {
	var rows []any
	for _, event := range events {
		sum := sha256.Sum256(event.Body)
		rows = append(rows, hex.EncodeToString(sum[:]), c.feed, time.Now().UnixMicro(), storable(event.Reason), append([]byte{}, event.Body...))
	}
	return c.tx.insert(`INSERT INTO unreadable_events (digest, feed, recorded, reason, body) VALUES (*) ON CONFLICT DO NOTHING`, rows)
}

// UnreadableEvents calls visit for up to limit kept events, the newest first.
func (l *Ledger) UnreadableEvents(ctx context.Context, limit int, visit func(UnreadableEvent) error) error {
	var event UnreadableEvent
	var recorded int64
	return l.read(ctx).each(`SELECT digest, feed, recorded, reason, body FROM unreadable_events ORDER BY recorded DESC, digest LIMIT ?`,
		[]any{limit}, func() error {
			event.Recorded = time.UnixMicro(recorded).UTC()
			return visit(event)
		}, &event.Digest, &event.Feed, &recorded, &event.Reason, &event.Body)
}

// UnreadableEventCount says how many events are kept.
func (l *Ledger) UnreadableEventCount(ctx context.Context) (n int64, err error) {
	_, err = l.read(ctx).row(`SELECT count(*) FROM unreadable_events`, nil, &n)
	return n, err
}

// DismissUnreadableEvents deletes the kept events, and says how many there were.
func (l *Ledger) DismissUnreadableEvents(ctx context.Context) (n int64, err error) {
	err = l.write(ctx, func(tx session) error {
		n, err = tx.count(`DELETE FROM unreadable_events`)
		return err
	})
	return n, err
}
