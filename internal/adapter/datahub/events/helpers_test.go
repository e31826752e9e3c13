package events_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/events"
	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

const (
	orders    = datahubtest.Orders
	assertion = "urn:li:assertion:rows"
	incident  = "urn:li:incident:late"
)

var quiet = slog.New(slog.DiscardHandler)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// schema returns a schemaMetadata of columns such as "id:int".
func schema(columns ...string) string {
	var fields []string
	for _, column := range columns {
		name, native, _ := strings.Cut(column, ":")
		fields = append(fields, fmt.Sprintf(`{"fieldPath":%q,"nativeDataType":%q,"type":{"type":{"com.linkedin.schema.NumberType":{}}}}`, name, native))
	}
	return `{"fields":[` + strings.Join(fields, ",") + `]}`
}

func run(at time.Time, result string) string {
	return fmt.Sprintf(`{"timestampMillis":%d,"asserteeUrn":%q,"status":"COMPLETE","result":{"type":%q}}`, at.UnixMilli(), orders, result)
}

func incidentInfo(state string) string {
	const stamp = `{"time":1,"actor":"urn:li:corpuser:a"}`
	return fmt.Sprintf(`{"type":"FRESHNESS","entities":[%q],"status":{"state":%q,"lastUpdated":%s},"created":%[3]s}`, orders, state, stamp)
}

// put writes an aspect in a millisecond of its own, as DataHub's writes are.
func put(server *datahubtest.Server, entity, name, value string) {
	time.Sleep(2 * time.Millisecond)
	server.Put(entity, name, value)
}

func newStore(t testing.TB) *feed.Store {
	return &feed.Store{Ledger: dbtest.Ledger(t, testenv.HomeDir(t), "")}
}

// storeIn opens a home's ledger, as one more process would.
func storeIn(t testing.TB, h *clitest.Home) *feed.Store {
	a, err := app.Open(h.Dir, "--database="+h.Database, "--datahub=none")
	must(t, err)
	l, err := a.Ledger(t.Context())
	must(t, err)
	t.Cleanup(func() { a.Close() })
	return &feed.Store{Ledger: l}
}

// withReceipt returns a home with the receipt of a captured run that read orders.
func withReceipt(t testing.TB, database string) *clitest.Home {
	h := clitest.New(t, database)
	h.OK(t, "compile", "--catalog", datahubtest.ExampleCatalog(), testenv.Path("testdata", "traces", "langgraph-python-openinference"))
	return h
}

func lines(events [][]byte) []byte { return bytes.Join(events, []byte("\n")) }

func apply(t testing.TB, store *feed.Store, raw ...[]byte) []feed.StoredSet {
	t.Helper()
	d, err := events.ReadEvents(bytes.NewReader(lines(raw)), math.MaxInt)
	must(t, err)
	sets, err := store.Apply(t.Context(), feed.File, d)
	must(t, err)
	return sets
}

func stored(t testing.TB, store *feed.Store) []feed.StoredSet {
	t.Helper()
	sets, err := feed.Sets(t.Context(), store.Ledger, 0, 10_000)
	must(t, err)
	for i, set := range sets {
		if set.Seq != int64(i) {
			t.Fatalf("set %d is at position %d", i, set.Seq)
		}
	}
	return sets
}

func idsOf(sets []feed.StoredSet) (ids []string) {
	for _, set := range sets {
		ids = append(ids, set.ID())
	}
	slices.Sort(ids)
	return ids
}

func describe(c change.Change) string {
	return strings.TrimSpace(fmt.Sprint(map[bool]string{true: "end "}[c.Ended], c.Kind, " ", c.Field))
}

// wantSets compares sets with lines such as "field-removed a, field-added b".
func wantSets(t testing.TB, sets []feed.StoredSet, want ...string) {
	t.Helper()
	var got []string
	for _, set := range sets {
		var changes []string
		for _, c := range set.Changes {
			changes = append(changes, describe(c))
		}
		got = append(got, strings.Join(changes, ", "))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got sets %q, want %q", got, want)
	}
}

// poll runs a poller until the returned function is called or the test ends.
func poll(t testing.TB, store *feed.Store, server *datahubtest.Server) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	poller := &events.Poller{Store: store, Client: server.Client(), Server: server.URL, Backfill: time.Hour, Log: quiet}
	go func() {
		defer close(done)
		poller.Run(ctx)
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}
