package feed

import (
	"context"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A StoredSet is a set of changes as the ledger holds it.
type StoredSet struct {
	change.Set
	// Seq counts from 0 in the order of commits, with no holes.
	Seq int64
	// Feed names what brought the set first, and Recorded says when.
	Feed     string
	Recorded time.Time
	// Token names the token that posted it, if one did.
	Token string
}

// Sets returns up to limit sets, from the position fromSeq on.
func Sets(ctx context.Context, l *ledger.Ledger, fromSeq int64, limit int) ([]StoredSet, error) {
	return readSets(l.Read(ctx), `seq >= ? ORDER BY seq LIMIT ?`, fromSeq, limit)
}

// LatestSets returns up to limit sets, the newest first: those of one
// asset, or of all for "".
func LatestSets(ctx context.Context, l *ledger.Ledger, asset string, limit int) ([]StoredSet, error) {
	if asset == "" {
		return readSets(l.Read(ctx), `seq >= 0 ORDER BY seq DESC LIMIT ?`, limit)
	}
	return readSets(l.Read(ctx), `asset = ? ORDER BY seq DESC LIMIT ?`, asset, limit)
}

// SetCount returns the position that the next set will have.
func SetCount(ctx context.Context, l *ledger.Ledger) (size int64, err error) {
	_, err = l.Read(ctx).Row(`SELECT size FROM change_head`, nil, &size)
	return size, err
}

func readSets(s db.Session, where string, args ...any) (sets []StoredSet, err error) {
	var set StoredSet
	var recorded int64
	var body []byte
	err = s.Each(`SELECT seq, feed, token, recorded, body FROM change_sets WHERE `+where, args, func() (err error) {
		set.Recorded = time.UnixMicro(recorded).UTC()
		set.Set, err = change.ParseSet(body)
		sets = append(sets, set)
		return err
	}, &set.Seq, &set.Feed, &set.Token, &recorded, &body)
	if err != nil {
		return nil, err
	}
	return sets, nil
}

// AddSets stores those of sets that the ledger lacks, and returns them.
func AddSets(ctx context.Context, l *ledger.Ledger, feed string, sets ...change.Set) (added []StoredSet, err error) {
	err = Update(ctx, l, feed, func(tx *Tx) error {
		added, err = tx.Add(sets...)
		return err
	})
	return added, err
}

// A Tx stores what one delivery of a feed brought, with the feed's cursor.
// There is one at a time among all the holders of a ledger.
type Tx struct {
	tx          db.Session
	feed, token string
	size        int64
}

// Update commits what do did if it returns nil, and otherwise nothing.
func Update(ctx context.Context, l *ledger.Ledger, feed string, do func(*Tx) error) error {
	return l.Write(ctx, func(tx db.Session) error {
		c := &Tx{tx: tx, feed: feed}
		if _, err := tx.Row(`SELECT size FROM change_head`+l.ForUpdate(), nil, &c.size); err != nil {
			return err
		}
		before := c.size
		if err := do(c); err != nil || c.size == before {
			return err
		}
		return tx.Exec(`UPDATE change_head SET size = ?`, c.size)
	})
}

// Add is [AddSets] within the transaction.
func (c *Tx) Add(sets ...change.Set) (added []StoredSet, err error) {
	ids := db.Keys(sets, func(s change.Set) any { return s.ID() })
	known := map[any]bool{}
	var id string
	if err := c.tx.EachIn(`SELECT id FROM change_sets WHERE id IN (*)`, ids, func() error { known[id] = true; return nil }, &id); err != nil {
		return nil, err
	}
	var rows []any
	now := time.Now().UTC().Truncate(time.Microsecond)
	for i, set := range sets {
		if !known[ids[i]] {
			known[ids[i]] = true
			added = append(added, StoredSet{set, c.size, c.feed, now, c.token})
			rows = append(rows, c.size, ids[i], set.Asset(), c.feed, c.token, now.UnixMicro(), set.Bytes())
			c.size++
		}
	}
	return added, c.tx.Insert(`INSERT INTO change_sets (seq, id, asset, feed, token, recorded, body) VALUES (*)`, rows)
}

// HasEnded reports whether a stored set ends a cause at or after its start.
func (c *Tx) HasEnded(start change.Change) (bool, error) {
	sets, err := readSets(c.tx, `asset = ?`, start.Asset)
	return slices.ContainsFunc(sets, func(set StoredSet) bool {
		return slices.ContainsFunc(set.Changes, func(end change.Change) bool {
			return end.Ended && end.CauseKey() == start.CauseKey() && !end.OccurredAt.Before(start.OccurredAt)
		})
	}), err
}

// Tracks holds what feeds remember, by entity and then by aspect.
type Tracks map[string]map[string][]byte

// ReadTracks returns what is remembered of entities.
func ReadTracks(ctx context.Context, l *ledger.Ledger, entities []string) (Tracks, error) {
	return readTracks(l.Read(ctx), entities)
}

// Tracks is [ReadTracks] within the transaction.
func (c *Tx) Tracks(entities []string) (Tracks, error) { return readTracks(c.tx, entities) }

func readTracks(s db.Session, entities []string) (Tracks, error) {
	tracks := Tracks{}
	var entity, aspect string
	var body []byte
	err := s.EachIn(`SELECT entity, aspect, body FROM change_tracks WHERE entity IN (*)`, db.Keys(entities, func(e string) any { return e }), func() error {
		tracks.Put(entity, aspect, body)
		return nil
	}, &entity, &aspect, &body)
	return tracks, err
}

// Put sets one track.
func (t Tracks) Put(entity, aspect string, body []byte) {
	if t[entity] == nil {
		t[entity] = map[string][]byte{}
	}
	t[entity][aspect] = body
}

// Remember adds or replaces tracks.
func (c *Tx) Remember(tracks Tracks) error {
	var rows []any
	for entity, aspects := range tracks {
		for aspect, body := range aspects {
			rows = append(rows, entity, aspect, body)
		}
	}
	return c.tx.Insert(`INSERT INTO change_tracks (entity, aspect, body) VALUES (*)
		ON CONFLICT (entity, aspect) DO UPDATE SET body = excluded.body`, rows)
}

// EachTrack calls visit for the tracks of one aspect, of whatever entity.
func EachTrack(ctx context.Context, l *ledger.Ledger, aspect string, visit func(entity string, body []byte) error) error {
	var entity string
	var body []byte
	return l.Read(ctx).Each(`SELECT entity, body FROM change_tracks WHERE aspect = ?`, []any{aspect},
		func() error { return visit(entity, body) }, &entity, &body)
}
