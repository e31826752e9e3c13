// Package feed brings changes into the ledger: by polling DataHub, by POST, from
// event files, from two catalog files, and by rereading what receipts depend on.
//
// Each feed only makes observations. What they amount to is decided against the
// ledger's tracks, in the transaction that also stores the feed's cursor, so a
// change counts once however often and by whichever ways it comes.
package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/base/wait"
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
)

// A Delivery is what a feed brought at one time.
type Delivery struct {
	// Events counts the events in it, the unreadable ones too.
	Events     int
	Unreadable []ledger.UnreadableEvent

	observations []change.Observation
	touched      []string
	// until is the time up to which the feed has now been seen, if that is known.
	until time.Time
}

// Join adds another delivery to this one.
func (d *Delivery) Join(other *Delivery) {
	d.Events += other.Events
	d.Unreadable = append(d.Unreadable, other.Unreadable...)
	d.observations = append(d.observations, other.observations...)
	d.touched = append(d.touched, other.touched...)
	if other.until.After(d.until) {
		d.until = other.until
	}
}

// A Store turns deliveries into sets of changes.
type Store struct {
	Ledger *ledger.Ledger
	// Catalog, unless nil, is told to forget what has changed.
	Catalog *catalog.Catalog
}

// errUndo rolls a transaction back, and is no failure.
var errUndo = errors.New("undone")

// Apply stores a delivery, all or nothing, and returns the sets that are new.
func (s *Store) Apply(ctx context.Context, feed string, d *Delivery) ([]ledger.ChangeSet, error) {
	return s.commit(ctx, feed, d, func(*ledger.Feed) error { return nil })
}

// Try returns what [Store.Apply] would, and stores nothing.
func (s *Store) Try(ctx context.Context, feed string, d *Delivery) (sets []ledger.ChangeSet, err error) {
	err = s.Ledger.UpdateChanges(ctx, feed, func(tx *ledger.ChangeTx) error {
		sets, err = observe(tx, d.observations)
		return cmp.Or(err, errUndo)
	})
	if !errors.Is(err, errUndo) {
		return nil, err
	}
	return sets, nil
}

// commit is Apply with a step that can change the feed's state
// once no other writer can, or give up by returning errUndo.
func (s *Store) commit(ctx context.Context, name string, d *Delivery, first func(*ledger.Feed) error) (sets []ledger.ChangeSet, err error) {
	// Before the commit, so that whoever acts on a set reads the catalog afresh.
	s.forget(d.touched)
	err = s.Ledger.UpdateChanges(ctx, name, func(tx *ledger.ChangeTx) error {
		feed, err := tx.Feed()
		if err != nil {
			return err
		}
		err = first(&feed)
		if err != nil {
			return err
		}
		if sets, err = observe(tx, d.observations); err != nil {
			return err
		}
		feed.Failure = ""
		if d.until.After(feed.SeenUntil) {
			feed.SeenUntil = earlier(d.until, time.Now())
		}
		if err := tx.Keep(d.Unreadable...); err != nil {
			return err
		}
		return tx.SetFeed(feed)
	})
	if err != nil {
		return nil, err
	}
	return sets, nil
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// amend changes what is known of a feed, and brings no changes.
func (s *Store) amend(ctx context.Context, name string, edit func(*ledger.Feed)) error {
	return s.Ledger.UpdateChanges(ctx, name, func(tx *ledger.ChangeTx) error {
		feed, err := tx.Feed()
		if err != nil {
			return err
		}
		edit(&feed)
		return tx.SetFeed(feed)
	})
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
			if size, err := s.Ledger.ChangeSetCount(ctx); err == nil {
				next = size
			}
		} else if sets, err := s.Ledger.ChangeSets(ctx, next, page); err == nil {
			for _, set := range sets {
				s.forget([]string{set.Asset()})
			}
			next += int64(len(sets))
			if len(sets) == page {
				continue
			}
		}
		if !wait.For(ctx, 500*time.Millisecond) {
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

func parseTrack(entity string, body []byte) (*change.Track, error) {
	track := new(change.Track)
	if body == nil {
		return track, nil
	}
	if err := json.Unmarshal(body, track); err != nil {
		return nil, fmt.Errorf("the ledger's row in change_tracks for %s is damaged: %w", entity, err)
	}
	return track, nil
}

// observe moves the tracks on and stores the sets that this gives.
func observe(tx *ledger.ChangeTx, observations []change.Observation) ([]ledger.ChangeSet, error) {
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
			tracks[entity][aspect], err = parseTrack(entity, stored[entity][aspect])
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
	changed := ledger.Tracks{}
	for entity, aspects := range tracks {
		for aspect, track := range aspects {
			body, err := json.Marshal(track)
			if err != nil {
				return nil, err
			}
			if track.Source != "" && !slices.Equal(body, stored[entity][aspect]) {
				changed.Put(entity, aspect, body)
			}
		}
	}
	if err := tx.Remember(changed); err != nil {
		return nil, err
	}
	return tx.Add(sets...)
}
