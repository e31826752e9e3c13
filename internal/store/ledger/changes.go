package ledger

import (
	"context"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
)

// A ChangeSet is a set of changes as the ledger holds it.
type ChangeSet struct {
	change.Set
	// Seq counts from 0 in the order of commits, with no holes.
	Seq int64
	// Feed names what brought the set first, and Recorded says when.
	Feed     string
	Recorded time.Time
}

// ChangeSets returns up to limit sets, from the position fromSeq on.
func (l *Ledger) ChangeSets(ctx context.Context, fromSeq int64, limit int) ([]ChangeSet, error) {
	return l.changeSets(ctx, `seq >= ? ORDER BY seq LIMIT ?`, fromSeq, limit)
}

// LatestChangeSets returns up to limit sets, the newest first: those of one
// asset, or of all for "".
func (l *Ledger) LatestChangeSets(ctx context.Context, asset string, limit int) ([]ChangeSet, error) {
	if asset == "" {
		return l.changeSets(ctx, `seq >= 0 ORDER BY seq DESC LIMIT ?`, limit)
	}
	return l.changeSets(ctx, `asset = ? ORDER BY seq DESC LIMIT ?`, asset, limit)
}

// ChangeSetCount returns the position that the next set will have.
func (l *Ledger) ChangeSetCount(ctx context.Context) (size int64, err error) {
	_, err = l.read(ctx).row(`SELECT size FROM change_head`, nil, &size)
	return size, err
}

func (l *Ledger) changeSets(ctx context.Context, where string, args ...any) (sets []ChangeSet, err error) {
	var set ChangeSet
	var recorded int64
	var body []byte
	err = l.read(ctx).each(`SELECT seq, feed, recorded, body FROM change_sets WHERE `+where, args, func() (err error) {
		set.Recorded = time.UnixMicro(recorded).UTC()
		set.Set, err = change.ParseSet(body)
		sets = append(sets, set)
		return err
	}, &set.Seq, &set.Feed, &recorded, &body)
	if err != nil {
		return nil, err
	}
	return sets, nil
}

// AddChangeSets stores those of sets that the ledger lacks, and returns them.
func (l *Ledger) AddChangeSets(ctx context.Context, feed string, sets ...change.Set) (added []ChangeSet, err error) {
	err = l.UpdateChanges(ctx, feed, func(tx *ChangeTx) error {
		added, err = tx.Add(sets...)
		return err
	})
	return added, err
}

// A ChangeTx stores what one delivery of a feed brought, with the feed's cursor.
// There is one at a time among all the holders of a ledger.
type ChangeTx struct {
	tx   session
	feed string
	size int64
}

// UpdateChanges commits what do did if it returns nil, and otherwise nothing.
func (l *Ledger) UpdateChanges(ctx context.Context, feed string, do func(*ChangeTx) error) error {
	return l.write(ctx, func(tx session) error {
		c := &ChangeTx{tx: tx, feed: feed}
		if _, err := tx.row(`SELECT size FROM change_head`+l.dialect.lockRow, nil, &c.size); err != nil {
			return err
		}
		before := c.size
		if err := do(c); err != nil || c.size == before {
			return err
		}
		return tx.exec(`UPDATE change_head SET size = ?`, c.size)
	})
}

// Add is [Ledger.AddChangeSets] within the transaction.
func (c *ChangeTx) Add(sets ...change.Set) (added []ChangeSet, err error) {
	ids := keysOf(sets, func(s change.Set) any { return s.ID() })
	known := map[any]bool{}
	var id string
	if err := c.tx.eachIn(`SELECT id FROM change_sets WHERE id IN (*)`, ids, func() error { known[id] = true; return nil }, &id); err != nil {
		return nil, err
	}
	var rows []any
	now := time.Now().UTC().Truncate(time.Microsecond)
	for i, set := range sets {
		if !known[ids[i]] {
			known[ids[i]] = true
			added = append(added, ChangeSet{set, c.size, c.feed, now})
			rows = append(rows, c.size, ids[i], set.Asset(), c.feed, now.UnixMicro(), set.Bytes())
			c.size++
		}
	}
	return added, c.tx.insert(`INSERT INTO change_sets (seq, id, asset, feed, recorded, body) VALUES (*)`, rows)
}

// Tracks holds what feeds remember, by entity and then by aspect.
type Tracks map[string]map[string][]byte

// Tracks returns what is remembered of entities.
func (l *Ledger) Tracks(ctx context.Context, entities []string) (Tracks, error) {
	return readTracks(l.read(ctx), entities)
}

// Tracks is [Ledger.Tracks] within the transaction.
func (c *ChangeTx) Tracks(entities []string) (Tracks, error) { return readTracks(c.tx, entities) }

func readTracks(s session, entities []string) (Tracks, error) {
	tracks := Tracks{}
	var entity, aspect string
	var body []byte
	err := s.eachIn(`SELECT entity, aspect, body FROM change_tracks WHERE entity IN (*)`, keysOf(entities, func(e string) any { return e }), func() error {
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
func (c *ChangeTx) Remember(tracks Tracks) error {
	var rows []any
	for entity, aspects := range tracks {
		for aspect, body := range aspects {
			rows = append(rows, entity, aspect, body)
		}
	}
	return c.tx.insert(`INSERT INTO change_tracks (entity, aspect, body) VALUES (*)
		ON CONFLICT (entity, aspect) DO UPDATE SET body = excluded.body`, rows)
}
