package events_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/events"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
)

// watching returns a reconciler that has met orders, and a function that runs it.
func watching(t *testing.T, database string) (*datahubtest.Server, *events.Reconciler, func() []feed.StoredSet) {
	server := datahubtest.New(t)
	put(server, orders, "schemaMetadata", schema("a:int", "b:int", "c:int"))
	r := &events.Reconciler{Store: storeIn(t, withReceipt(t, database)), Client: server.Client(), Log: quiet}
	must(t, r.Meet(t.Context()))
	return server, r, func() []feed.StoredSet {
		t.Helper()
		sets, err := r.Run(t.Context())
		must(t, err)
		return sets
	}
}

func TestReconciliationCatchesLostEvents(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		server, r, reconcile := watching(t, database)
		wantSets(t, reconcile())
		put(server, orders, "schemaMetadata", schema("a:text", "b:int"))
		put(server, orders, "deprecation", `{"deprecated":true}`)
		put(server, incident, "incidentInfo", incidentInfo("ACTIVE"))
		put(server, "urn:li:dataset:(urn:li:dataPlatform:postgres,unread,PROD)", "deprecation", `{"deprecated":true}`)
		must(t, r.Meet(t.Context()))
		wantSets(t, reconcile(), "field-retyped a, field-removed c", "deprecated", "freshness-incident")
		wantSets(t, reconcile())

		put(server, assertion, "assertionRunEvent", run(time.Now(), "FAILURE"))
		events := server.Events()
		wantSets(t, apply(t, r.Store, events[len(events)-1]), "assertion-failed")
		put(server, orders, "deprecation", `{"deprecated":false}`)
		put(server, assertion, "assertionRunEvent", run(time.Now().Add(-time.Millisecond), "SUCCESS"))
		server.Remove(incident)
		wantSets(t, reconcile(), "end deprecated", "end assertion-failed", "end freshness-incident")

		server.Remove(orders)
		wantSets(t, reconcile(), "asset-removed")
		wantSets(t, reconcile())
	})
}

func TestEventsAndReconciliationReportAChangeOnce(t *testing.T) {
	server, r, reconcile := watching(t, "")
	put(server, orders, "schemaMetadata", schema("b:int", "c:int"))
	wantSets(t, apply(t, r.Store, server.Events()...), "field-removed a")
	wantSets(t, reconcile())

	put(server, orders, "schemaMetadata", schema("c:int"))
	found := reconcile()
	wantSets(t, found, "field-removed b")
	wantSets(t, apply(t, r.Store, server.Events()...))
	if byEvents := apply(t, newStore(t), server.Events()...); !t.Failed() && byEvents[1].ID() != found[0].ID() {
		t.Error("the event and the reading give different sets")
	}

	// The reading sees only the sum of two writes, and their events add the rest.
	put(server, orders, "schemaMetadata", schema("c:text", "brief:int"))
	put(server, orders, "schemaMetadata", schema("c:text", "d:int"))
	wantSets(t, reconcile(), "field-retyped c, field-added d")
	wantSets(t, apply(t, r.Store, server.Events()...), "field-added brief", "field-removed brief")
	wantSets(t, apply(t, r.Store, server.Events()...))

	put(server, orders, "schemaMetadata", schema("c:int", "d:int"))
	wantSets(t, apply(t, r.Store, server.Events()...), "field-retyped c")
}

func TestAReadingThatAnEventOvertookIsDropped(t *testing.T) {
	server, r, _ := watching(t, "")
	var once sync.Once
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		server.ServeHTTP(w, request)
		once.Do(func() {
			put(server, orders, "schemaMetadata", schema("a:int"))
			apply(t, r.Store, server.Events()...)
		})
	}))
	defer slow.Close()
	var err error
	r.Client, err = datahub.New(datahub.Config{URL: slow.URL})
	must(t, err)
	_, err = r.Run(t.Context())
	must(t, err)
	wantSets(t, stored(t, r.Store), "field-removed b, field-removed c")
}

func TestAnOutageIsNoDeletion(t *testing.T) {
	server, r, _ := watching(t, "")
	server.Fail(datahubtest.Fault{Status: http.StatusServiceUnavailable})
	if sets, err := r.Run(t.Context()); err == nil || len(sets) > 0 {
		t.Errorf("got %v, %v", sets, err)
	}
	feeds, err := feed.States(t.Context(), r.Store.Ledger)
	must(t, err)
	if !slices.ContainsFunc(feeds, func(f feed.State) bool { return f.Name == feed.Reconcile && strings.Contains(f.Failure, "503") }) {
		t.Errorf("got %+v", feeds)
	}
}
