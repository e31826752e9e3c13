package events_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/events"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

func awaitSets(t testing.TB, store *feed.Store, n int) []feed.StoredSet {
	t.Helper()
	servetest.Eventually(t, "the sets are stored", func() bool { return len(stored(t, store)) >= n })
	return stored(t, store)
}

func awaitFeed(t testing.TB, store *feed.Store, holds func(feed.State) bool) (f feed.State) {
	t.Helper()
	servetest.Eventually(t, "the feed is in the state", func() bool {
		var err error
		f, err = feed.StateOf(t.Context(), store.Ledger, feed.Poll)
		return err == nil && holds(f)
	})
	return f
}

func level(f feed.State) bool { return f.Continuous && f.Failure == "" && !f.SeenUntil.IsZero() }

func TestPollingOutlastsAnOutageAndShowsIt(t *testing.T) {
	t.Parallel()
	server, store := datahubtest.New(t), newStore(t)
	put(server, orders, "schemaMetadata", schema("id:int"))
	store.Catalog = metadata.Live(server.Client(), time.Hour)
	stop := poll(t, store, server)
	awaitFeed(t, store, level)
	_, err := store.Catalog.Schema(t.Context(), orders)
	must(t, err)

	server.Set(datahubtest.Switches{Denied: []string{datahubtest.GetEvents}, DuplicateEvents: true})
	dead := awaitFeed(t, store, func(f feed.State) bool { return strings.Contains(f.Failure, datahubtest.GetEvents) })
	put(server, orders, "schemaMetadata", schema("id:text"))
	server.Set(datahubtest.Switches{})
	wantSets(t, awaitSets(t, store, 1), "field-retyped id")
	awaitFeed(t, store, func(f feed.State) bool { return level(f) && f.SeenUntil.After(dead.SeenUntil) })
	if current, err := store.Catalog.Schema(t.Context(), orders); err != nil || current.Fields[0].NativeType != "text" {
		t.Errorf("the catalog still has %+v: %v", current, err)
	}

	stop()
	must(t, events.StopPolling(t.Context(), store))
	awaitFeed(t, store, func(f feed.State) bool { return !f.Continuous })
}

func TestACursorThatCannotBeTrustedIsReplacedWithoutLoss(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(cursor string) string{
		"refused": func(cursor string) string { return strings.Replace(cursor, `"cursor":"`, `"cursor":"!`, 1) },
		"old":     func(cursor string) string { return strings.Replace(cursor, `"given":"2`, `"given":"1`, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, store := datahubtest.New(t), newStore(t)
			put(server, orders, "schemaMetadata", schema("id:int"))
			stop := poll(t, store, server)
			f := awaitFeed(t, store, level)
			stop()
			f.Cursor = spoil(f.Cursor)
			must(t, feed.Update(t.Context(), store.Ledger, feed.Poll, func(tx *feed.Tx) error { return tx.SetState(f) }))
			put(server, orders, "globalTags", `{"tags":[]}`)
			server.ExpireEvents()
			put(server, orders, "schemaMetadata", schema("id:text"))
			poll(t, store, server)
			wantSets(t, awaitSets(t, store, 1), "field-retyped id")
		})
	}
}

func TestAShortPageIsNoProofThatNothingWaits(t *testing.T) {
	t.Parallel()
	server, store := datahubtest.New(t), newStore(t)
	put(server, orders, "deprecation", `{"deprecated":true}`)
	server.Set(datahubtest.Switches{StallPolls: true})
	poll(t, store, server)
	if f := awaitFeed(t, store, func(f feed.State) bool { return f.Cursor != "" }); !f.SeenUntil.IsZero() {
		t.Errorf("with an event waiting, the feed is seen until %v", f.SeenUntil)
	}
	server.Set(datahubtest.Switches{})
	awaitFeed(t, store, level)
	wantSets(t, stored(t, store), "deprecated")
}

func TestThePollIsNotTrustedUnderPgQueue(t *testing.T) {
	t.Parallel()
	server, store := datahubtest.New(t), newStore(t)
	server.Set(datahubtest.Switches{PgQueue: true})
	put(server, orders, "deprecation", `{"deprecated":true}`)
	poll(t, store, server)
	wantSets(t, awaitSets(t, store, 1), "deprecated")
	if f := awaitFeed(t, store, func(f feed.State) bool { return f.Continuous }); !f.SeenUntil.IsZero() || !strings.Contains(f.Failure, "pgQueue") {
		t.Errorf("the feed is %+v", f)
	}
	if err := events.CanPoll(t.Context(), server.Client()); err == nil {
		t.Error("the poll passes for sound")
	}
}

func TestAnUnreadableEventDoesNotStopThePoller(t *testing.T) {
	t.Parallel()
	server, store := datahubtest.New(t), newStore(t)
	put(server, orders, "schemaMetadata", `{"fields":"secret"}`)
	put(server, orders, "deprecation", `{"deprecated":true}`)
	server.Fail(datahubtest.Fault{Status: http.StatusTooManyRequests, Times: 2})
	poll(t, store, server)
	wantSets(t, awaitSets(t, store, 1), "deprecated")
	var kept []feed.UnreadableEvent
	must(t, feed.UnreadableEvents(t.Context(), store.Ledger, 10, func(e feed.UnreadableEvent) error { kept = append(kept, e); return nil }))
	if len(kept) != 1 || !strings.Contains(string(kept[0].Body), "secret") || !strings.Contains(kept[0].Reason, "/fields") || strings.Contains(kept[0].Reason, "secret") {
		t.Errorf("kept %+v", kept)
	}
}

// BenchmarkPollLatency is the time from a write to its stored set. The stand-in
// answers a poll at once, where DataHub takes up to a second.
func BenchmarkPollLatency(b *testing.B) {
	server, store := datahubtest.New(b), newStore(b)
	poll(b, store, server)
	n := 0
	for b.Loop() {
		n++
		server.Put(orders, "deprecation", map[bool]string{true: `{"deprecated":true}`, false: `{}`}[n%2 == 1])
		awaitSets(b, store, n)
	}
}
