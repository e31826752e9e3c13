package sources

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
)

// outagePause is the longest wait before a source that has never been read is tried again.
const outagePause = 5 * time.Second

// A Follower rereads sources, gives the store's catalog what they hold, and stores how they have changed.
type Follower struct {
	Store    *feed.Store
	Settings catalog.Settings
	Values   []string
	// Interval is the time between readings. With 0 there is only one.
	Interval time.Duration
	Log      *slog.Logger

	failing bool
}

// Run works until ctx ends.
func (f *Follower) Run(ctx context.Context) {
	if slices.ContainsFunc(f.Values, isPipe) {
		f.Log.Warn("a source of the catalog is a pipe, so none is reread; give a file to follow its changes")
		return
	}
	for {
		err := f.Step(ctx)
		wait := f.Interval
		switch {
		case err == nil && wait == 0:
			return
		case wait == 0:
			wait = outagePause
		case f.Store.Catalog.Snapshot() == nil:
			wait = min(wait, outagePause)
		}
		if !retry.After(ctx, wait) {
			return
		}
	}
}

// StopFollowing forgets the failure of sources that are no longer configured.
func StopFollowing(ctx context.Context, store *feed.Store) error {
	state, err := feed.StateOf(ctx, store.Ledger, feed.Catalog)
	if state.Failure == "" {
		return err
	}
	return store.Amend(ctx, feed.Catalog, func(state *feed.State) { state.Failure = "" })
}

// isPipe reports a value that can be read only once.
func isPipe(value string) bool {
	info, err := os.Stat(value)
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

// Step takes one reading. In an outage the catalog stays as it was, and the feed shows the failure.
func (f *Follower) Step(ctx context.Context) error {
	err := f.read(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil {
		if f.failing {
			f.Log.Info("the catalog can be read again", "feed", feed.Catalog)
		}
		f.failing = false
		return nil
	}
	if !f.failing {
		f.Log.Warn("cannot follow the catalog's changes", "feed", feed.Catalog, "error", err)
	}
	f.failing = true
	// If the ledger is what failed, the feed's time stands still, which shows too.
	_ = f.Store.Amend(ctx, feed.Catalog, func(state *feed.State) { state.Failure = err.Error() })
	return err
}

func (f *Follower) read(ctx context.Context) error {
	started := time.Now()
	snapshot, reading, err := Read(ctx, f.Settings, f.Values...)
	if err != nil {
		return err
	}
	// Before the commit, so that a campaign finds the lineage that came with its change.
	f.Store.Catalog.Replace(snapshot)
	d := &feed.Delivery{Until: started, Reports: []feed.Report{{Source: f.source(), Started: started, At: time.Now(), Reading: reading}}}
	sets, err := f.Store.Apply(ctx, feed.Catalog, d)
	if err != nil {
		return err
	}
	d.Log(f.Log, feed.Catalog, sets)
	return nil
}

// source differs when the sources or the names of their tables do. Otherwise all the tables
// of a source that was taken off the list would look deleted.
func (f *Follower) source() string {
	names := make([]string, len(f.Values))
	for i, value := range f.Values {
		names[i] = Name(value)
	}
	slices.Sort(names)
	return "catalog " + change.Digest(fmt.Sprintf("%q %v %v", names, f.Settings.Location, f.Settings.Systems))
}
