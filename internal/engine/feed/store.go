// Package feed brings changes into the ledger.
//
// A feed only makes observations. What they amount to is decided against the
// ledger's tracks, in the transaction that also stores the feed's cursor, so a
// change counts once however often and by whichever ways it comes.
package feed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// The names of the feeds.
const (
	Poll           = "poll"
	PollTimeseries = "poll-timeseries"
	Push           = "push"
	File           = "file"
	Diff           = "diff"
	Reconcile      = "reconcile"
	Catalog        = "catalog"
	Lineage        = "lineage"
)

// A Delivery is what a feed brought at one time.
type Delivery struct {
	// Events counts the events in it, the unreadable ones too.
	Events     int
	Unreadable []UnreadableEvent

	Observations []change.Observation
	Rebuilds     []catalog.Rebuild
	Sightings    []Sighting
	Reports      []Report
	// Warnings counts the checks that only warned.
	Warnings int
	// Touched are the entities that a cached catalog must read again.
	Touched []string
	// Until is the time up to which the feed has now been seen, if that is known.
	Until time.Time
	// Incomplete, if set, says why the feed may have missed changes. It becomes the feed's Failure.
	Incomplete string
	// Token names the token that posted the delivery, if one did.
	Token string
}

// Join adds another delivery to this one.
func (d *Delivery) Join(other *Delivery) {
	d.Events += other.Events
	d.Unreadable = append(d.Unreadable, other.Unreadable...)
	d.Observations = append(d.Observations, other.Observations...)
	d.Rebuilds = append(d.Rebuilds, other.Rebuilds...)
	d.Sightings = append(d.Sightings, other.Sightings...)
	d.Reports = append(d.Reports, other.Reports...)
	d.Warnings += other.Warnings
	d.Touched = append(d.Touched, other.Touched...)
	if other.Until.After(d.Until) {
		d.Until = other.Until
	}
}

// A Store turns deliveries into sets of changes.
type Store struct {
	Ledger *ledger.Ledger
	// Catalog, unless nil, is told to forget what has changed.
	Catalog *catalog.Catalog
}

// ErrTooMany means that a delivery has more events than its reader was allowed.
var ErrTooMany = errors.New("too many events")

// ErrUndo rolls a transaction back, and is no failure.
var ErrUndo = errors.New("undone")

// Apply stores a delivery, all or nothing, and returns the sets that are new.
func (s *Store) Apply(ctx context.Context, feed string, d *Delivery) ([]StoredSet, error) {
	return s.Commit(ctx, feed, d, func(*State) error { return nil })
}

// Try returns what [Store.Apply] would, and stores nothing.
func (s *Store) Try(ctx context.Context, feed string, d *Delivery) (sets []StoredSet, err error) {
	s.addScopes(ctx, d)
	err = Update(ctx, s.Ledger, feed, func(tx *Tx) error {
		sets, err = tx.take(d)
		return cmp.Or(err, ErrUndo)
	})
	if !errors.Is(err, ErrUndo) {
		return nil, err
	}
	return sets, nil
}

// Commit is Apply with a step that can change the feed's state
// once no other writer can, or give up by returning ErrUndo.
func (s *Store) Commit(ctx context.Context, name string, d *Delivery, first func(*State) error) (sets []StoredSet, err error) {
	// The cache is cleared before the commit, so that whoever acts on a set reads the catalog afresh.
	s.forget(d.Touched)
	s.addScopes(ctx, d)
	err = Update(ctx, s.Ledger, name, func(tx *Tx) error {
		tx.token = d.Token
		feed, err := tx.State()
		if err != nil {
			return err
		}
		if err := first(&feed); err != nil {
			return err
		}
		if sets, err = tx.take(d); err != nil {
			return err
		}
		feed.Failure = d.Incomplete
		if d.Until.After(feed.SeenUntil) {
			feed.SeenUntil = slices.MinFunc([]time.Time{d.Until, time.Now()}, time.Time.Compare)
		}
		if err := tx.Keep(d.Unreadable...); err != nil {
			return err
		}
		return tx.SetState(feed)
	})
	if err != nil {
		return nil, err
	}
	return sets, nil
}

// Amend changes what is known of a feed, and brings no changes.
func (s *Store) Amend(ctx context.Context, name string, edit func(*State)) error {
	return Update(ctx, s.Ledger, name, func(tx *Tx) error {
		feed, err := tx.State()
		if err != nil {
			return err
		}
		edit(&feed)
		return tx.SetState(feed)
	})
}

// scopeTimeout bounds how long the catalog can hold up a delivery.
const scopeTimeout = 5 * time.Second

// addScopes asks the catalog what the assertions check that have failed, unless the delivery
// says. Without an answer, a failure is one of the whole asset.
func (s *Store) addScopes(ctx context.Context, d *Delivery) {
	defined := map[string]bool{}
	var failed []string
	for _, o := range d.Observations {
		defined[o.Entity] = defined[o.Entity] || o.Scope != nil
		if o.Aspect == RunAspect && len(o.After.Marks) > 0 {
			failed = append(failed, o.Entity)
		}
	}
	failed = slices.DeleteFunc(failed, func(assertion string) bool { return defined[assertion] })
	if s.Catalog == nil || len(failed) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, scopeTimeout)
	defer cancel()
	assertions, _ := s.Catalog.Assets(ctx, failed...)
	for i, o := range d.Observations {
		if assertion := assertions[o.Entity]; assertion != nil {
			d.Observations[i].Scope = assertion.Scope
		}
	}
}

func (s *Store) forget(entities []string) {
	if s.Catalog != nil && len(entities) > 0 {
		s.Catalog.Forget(entities...)
	}
}

// ForgetChanged keeps the catalog fresh with the sets that other processes store,
// until ctx ends.
func (s *Store) ForgetChanged(ctx context.Context) {
	const page = 500
	next := int64(-1)
	for {
		// After a failure the next turn tries again, and the cache expires anyway.
		if next < 0 {
			if size, err := SetCount(ctx, s.Ledger); err == nil {
				next = size
			}
		} else if sets, err := Sets(ctx, s.Ledger, next, page); err == nil {
			for _, set := range sets {
				s.forget([]string{set.Asset()})
			}
			next += int64(len(sets))
			if len(sets) == page {
				continue
			}
		}
		if !retry.After(ctx, 500*time.Millisecond) {
			return
		}
	}
}

func entitiesOf(observations []change.Observation) []string {
	entities := make([]string, len(observations))
	for i, o := range observations {
		entities[i] = o.Entity
	}
	slices.Sort(entities)
	return slices.Compact(entities)
}

// ParseTrack reads what [Tracks] hold of an aspect. No body is a new track.
func ParseTrack(entity string, body []byte) (*change.Track, error) {
	track := new(change.Track)
	if body == nil {
		return track, nil
	}
	if err := json.Unmarshal(body, track); err != nil {
		return nil, fmt.Errorf("the ledger's row in change_tracks for %s is damaged: %w", entity, err)
	}
	return track, nil
}

// take stores all that a delivery says of assets, and returns the sets that are new.
func (c *Tx) take(d *Delivery) ([]StoredSet, error) {
	if err := c.addRebuilds(d.Rebuilds); err != nil {
		return nil, err
	}
	for _, sighting := range d.Sightings {
		if err := c.addSighting(sighting); err != nil {
			return nil, err
		}
	}
	observations := slices.Clone(d.Observations)
	for _, report := range d.Reports {
		found, err := c.follow(report)
		if err != nil {
			return nil, err
		}
		observations = append(observations, found...)
	}
	return observe(c, observations)
}

// observe moves the tracks on and stores the sets that this gives.
func observe(tx *Tx, observations []change.Observation) ([]StoredSet, error) {
	stored, err := tx.Tracks(entitiesOf(observations))
	if err != nil {
		return nil, err
	}
	// Concurrent writes can be logged in either order, and files are often newest first.
	observations = slices.Clone(observations)
	slices.SortStableFunc(observations, func(a, b change.Observation) int { return a.At.Compare(b.At) })
	tracks := map[string]map[string]*change.Track{}
	trackOf := func(entity, aspect string) (track *change.Track, err error) {
		if tracks[entity] == nil {
			tracks[entity] = map[string]*change.Track{}
		}
		if tracks[entity][aspect] == nil {
			tracks[entity][aspect], err = ParseTrack(entity, stored[entity][aspect])
		}
		return tracks[entity][aspect], err
	}
	var sets []change.Set
	for _, o := range observations {
		track, err := trackOf(o.Entity, o.Aspect)
		if err != nil {
			return nil, err
		}
		found, err := track.Observe(o)
		if err != nil {
			return nil, fmt.Errorf("aspect %s of %s: %w", o.Aspect, o.Entity, err)
		}
		sets = append(sets, found...)
	}
	changed := Tracks{}
	for entity, aspects := range tracks {
		for aspect, track := range aspects {
			body, err := json.Marshal(track)
			if err != nil {
				return nil, err
			}
			if (track.Source != "" || track.Scope != nil) && !slices.Equal(body, stored[entity][aspect]) {
				changed.Put(entity, aspect, body)
			}
		}
	}
	if err := tx.Remember(changed); err != nil {
		return nil, err
	}
	return tx.Add(sets...)
}

// Log says what a delivery has brought.
func (d *Delivery) Log(log *slog.Logger, feed string, sets []StoredSet) {
	for _, set := range sets {
		log.Info("an asset changed", "feed", feed, "asset", set.Asset(), "changes", len(set.Changes), "set", set.ID())
	}
	if len(d.Unreadable) > 0 {
		log.Warn("skipped events that cannot be read; see counterfoil changes unreadable",
			"feed", feed, "events", len(d.Unreadable), "first", d.Unreadable[0].Reason)
	}
}

// ApplyReading stores a delivery that was read from the catalog while the ledger had
// the given tracks.
func (s *Store) ApplyReading(ctx context.Context, d *Delivery, known Tracks) (sets []StoredSet, err error) {
	err = Update(ctx, s.Ledger, Reconcile, func(tx *Tx) error {
		current, err := tx.Tracks(entitiesOf(d.Observations))
		if err != nil {
			return err
		}
		// An event that has come in the meantime may be newer than the reading.
		sets, err = observe(tx, slices.DeleteFunc(d.Observations, func(o change.Observation) bool {
			return !bytes.Equal(current[o.Entity][o.Aspect], known[o.Entity][o.Aspect])
		}))
		for _, set := range sets {
			s.forget([]string{set.Asset()})
		}
		return cmp.Or(err, tx.addRebuilds(d.Rebuilds), tx.Keep(d.Unreadable...))
	})
	if err != nil {
		return nil, err
	}
	return sets, nil
}
