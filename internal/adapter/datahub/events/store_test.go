package events_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/events"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/sources"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func TestWhatCausesNothing(t *testing.T) {
	server := datahubtest.New(t, datahubtest.ExampleCatalog())
	sealed := datahubtest.Seal(t, datahubtest.Run("agent", 0, orders))
	document := server.Client().Publish(t.Context(), []*receipt.Receipt{sealed}, datahub.PublishOptions{})[0].URN
	put(server, document, "status", `{"removed":true}`)
	put(server, "urn:li:incident:counterfoil.1", "incidentInfo", incidentInfo("ACTIVE"))
	put(server, assertion, "assertionRunEvent", run(time.Now(), "SUCCESS"))
	put(server, assertion, "assertionRunEvent", run(time.Now(), "ERROR"))
	server.Load(datahubtest.ExampleCatalog())
	server.Remove(document)
	server.Restate()
	store := newStore(t)
	wantSets(t, apply(t, store, server.Events()...))
	if n, err := feed.UnreadableEventCount(t.Context(), store.Ledger); n != 0 || err != nil {
		t.Errorf("%d events are unreadable: %v", n, err)
	}
}

func TestRealCatalogsAreIngestedWithNoUnreadableEvent(t *testing.T) {
	testenv.Long(t)
	for _, name := range []string{"bootstrap_mce.json", "kafka_mces_golden.json", "dbt_test_events_golden.json", "showcase-ecommerce.json"} {
		path := testenv.Shared(t, "datahub") + "/samples/catalog/" + name
		d, err := events.ReadEvents(bytes.NewReader(lines(datahubtest.New(t, path).Events())), math.MaxInt)
		must(t, err)
		if d.Events == 0 || len(d.Unreadable) > 0 {
			t.Errorf("%s: %d events, of which unreadable: %.500v", name, d.Events, d.Unreadable)
		}
		_, reading, err := sources.Read(t.Context(), catalog.Settings{}, path)
		must(t, err)
		sets, err := newStore(t).Apply(t.Context(), feed.Diff, feed.Compare(reading, reading, time.Now(), false))
		must(t, err)
		wantSets(t, sets)
	}
}

// history makes a change, undoes it and makes it again, between passing causes.
func history(server *datahubtest.Server) []string {
	put(server, orders, "schemaMetadata", schema("id:int", "total:int"))
	put(server, orders, "schemaMetadata", schema("id:int", "total:text"))
	put(server, orders, "schemaMetadata", schema("id:int", "total:int"))
	put(server, orders, "schemaMetadata", schema("id:int", "total:text"))
	put(server, orders, "deprecation", `{"deprecated":true,"note":"é"}`)
	put(server, orders, "deprecation", `{"deprecated":true,"note":"e"}`)
	put(server, orders, "deprecation", `{"deprecated":false}`)
	put(server, incident, "incidentInfo", incidentInfo("ACTIVE"))
	put(server, incident, "incidentInfo", incidentInfo("RESOLVED"))
	for _, result := range []string{"FAILURE", "FAILURE", "ERROR", "SUCCESS", "SUCCESS", "FAILURE"} {
		put(server, assertion, "assertionRunEvent", run(time.Now().Add(time.Millisecond), result))
	}
	return []string{
		"field-retyped total", "field-retyped total", "field-retyped total", "deprecated", "end deprecated",
		"freshness-incident", "end freshness-incident", "assertion-failed", "end assertion-failed", "assertion-failed",
	}
}

func TestOrderBatchingAndRepetitionChangeNothing(t *testing.T) {
	server := datahubtest.New(t)
	want := history(server)
	events := server.Events()
	whole := apply(t, newStore(t), events...)
	wantSets(t, whole, want...)

	reversed := slices.Clone(events)
	slices.Reverse(reversed)
	singly := newStore(t)
	for _, event := range slices.Concat(events, events, reversed) {
		apply(t, singly, event, event)
	}
	for name, sets := range map[string][]feed.StoredSet{"newest first": apply(t, newStore(t), reversed...), "singly, thrice": stored(t, singly)} {
		if !slices.Equal(idsOf(sets), idsOf(whole)) {
			t.Errorf("%s gives other sets", name)
			wantSets(t, sets, want...)
		}
	}
}

func TestALostOrOvertakenEventShowsInTheNext(t *testing.T) {
	server, store := datahubtest.New(t), newStore(t)
	put(server, orders, "schemaMetadata", schema("a:int", "b:int", "c:int"))
	apply(t, store, server.Events()...)
	n := len(server.Events())
	put(server, orders, "schemaMetadata", schema("b:int", "c:int"))
	put(server, orders, "schemaMetadata", schema("c:int"))
	events := server.Events()[n:]
	wantSets(t, apply(t, store, events[1]), "field-removed a", "field-removed b")
	wantSets(t, apply(t, store, events[0]))
	if inOrder := apply(t, newStore(t), events...); !slices.Equal(idsOf(inOrder), idsOf(stored(t, store))) {
		t.Error("the sets are not those of the events in order")
	}
}

func TestAnOvertakenFailureLastsUntilTheRecovery(t *testing.T) {
	server, store := datahubtest.New(t), newStore(t)
	start := time.Now().Add(-time.Hour).Truncate(time.Second)
	put(server, assertion, "assertionRunEvent", run(start.Add(time.Minute), "SUCCESS"))
	apply(t, store, server.Events()...)
	put(server, assertion, "assertionRunEvent", run(start, "FAILURE"))
	sets := apply(t, store, server.Events()...)
	wantSets(t, sets, "assertion-failed", "end assertion-failed")
	if !t.Failed() && sets[1].OccurredAt().Sub(sets[0].OccurredAt()) != time.Minute {
		t.Errorf("it lasted from %v to %v", sets[0].OccurredAt(), sets[1].OccurredAt())
	}
	wantSets(t, apply(t, store, server.Events()...))
}

func TestDeletingAnIncidentOrAnAssertionEndsIt(t *testing.T) {
	server, store := datahubtest.New(t), newStore(t)
	put(server, incident, "incidentInfo", incidentInfo("ACTIVE"))
	put(server, assertion, "assertionRunEvent", run(time.Now().Add(time.Millisecond), "FAILURE"))
	put(server, assertion, "status", `{"removed":true}`)
	deletion := fmt.Appendf(nil, `{"entityUrn":%q,"changeType":"DELETE","aspectName":"incidentKey","created":{"time":%d}}`, incident, time.Now().UnixMilli()+5)
	wantSets(t, apply(t, store, append(server.Events(), deletion)...), "freshness-incident", "assertion-failed", "end assertion-failed", "end freshness-incident")
}

func TestWritersAtOnceLeaveNoHoleAndNoDouble(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		server, h := datahubtest.New(t), clitest.New(t, database)
		const changes = 30
		for i := range changes + 1 {
			put(server, orders, "schemaMetadata", schema(fmt.Sprint("id:int", i)))
		}
		var writers sync.WaitGroup
		stores := []*feed.Store{storeIn(t, h), storeIn(t, h), storeIn(t, h), storeIn(t, h)}
		for i, store := range stores {
			writers.Go(func() {
				for _, event := range server.Events() {
					// Two writers race for each of two tables.
					event = bytes.ReplaceAll(event, []byte("orders"), fmt.Append(nil, "orders", i%2))
					d, err := events.ReadEvents(bytes.NewReader(event), math.MaxInt)
					if err == nil {
						_, err = store.Apply(t.Context(), feed.Push, d)
					}
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		wantSets(t, stored(t, storeIn(t, h)), slices.Repeat([]string{"field-retyped id"}, 2*changes)...)
	})
}

func BenchmarkApply(b *testing.B) {
	server := datahubtest.New(b)
	columns := make([]string, 30)
	for i := range 500 {
		for c := range columns {
			columns[c] = fmt.Sprintf("column_%d:int", c)
		}
		columns[0] += fmt.Sprint(i / 100)
		server.Put(fmt.Sprintf("urn:li:dataset:(urn:li:dataPlatform:postgres,t%d,PROD)", i%100), "schemaMetadata", schema(columns...))
	}
	events := slices.DeleteFunc(server.Events(), func(e []byte) bool { return !bytes.Contains(e, []byte("schemaMetadata")) })
	for b.Loop() {
		b.StopTimer()
		store := newStore(b)
		b.StartTimer()
		if sets := apply(b, store, events...); len(sets) != 400 {
			b.Fatalf("got %d sets", len(sets))
		}
	}
	b.ReportMetric(float64(b.N*len(events))/b.Elapsed().Seconds(), "events/s")
}
