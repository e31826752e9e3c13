package impact_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/publish"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

const (
	orders    = datahubtest.Orders
	customers = datahubtest.Customers
	events    = datahubtest.OrderEvents
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// A world is a home with a ledger, a DataHub and a webhook.
type world struct {
	*clitest.Home
	t      testing.TB
	hub    *datahubtest.Server
	hook   *receiver
	ledger *ledger.Ledger
	keys   *keyring.Keys
	runs   int
}

// A receiver keeps the bodies that a webhook was sent, by their ids.
type receiver struct {
	mu       sync.Mutex
	messages map[string][]string
	down     bool
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	id := request.Header.Get("Webhook-Id")
	if r.down || request.Header.Get("Webhook-Signature") == "" {
		w.WriteHeader(http.StatusServiceUnavailable)
	} else {
		r.messages[id] = append(r.messages[id], string(body))
	}
}

func (r *receiver) setDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = down
}

// received returns how many ids and how many messages have come, and their text.
func (r *receiver) received() (ids, messages int, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, bodies := range r.messages {
		messages, text = messages+len(bodies), text+strings.Join(bodies, "\n")
	}
	return len(r.messages), messages, text
}

func listen(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newWorld takes lines of YAML that go on from the impact block.
func newWorld(t testing.TB, database string, settings ...string) *world {
	t.Helper()
	w := &world{Home: clitest.New(t, database), t: t, hub: datahubtest.New(t, datahubtest.ExampleCatalog()), hook: &receiver{messages: map[string][]string{}}}
	w.DataHub = w.hub.URL
	w.configure(listen(t, w.hook), settings...)
	var err error
	w.ledger, w.keys, err = w.app().Writer(t.Context())
	check(t, err)
	return w
}

func (w *world) configure(webhook string, settings ...string) {
	config := fmt.Sprintf("impact:\n  webhook: %s\n  webhook_secret_file: secret\n%s\n", webhook, strings.Join(settings, "\n"))
	check(w.t, os.WriteFile(filepath.Join(w.Dir, "config.yaml"), []byte(config), 0o600))
	check(w.t, os.WriteFile(filepath.Join(w.Dir, "secret"), []byte("a secret\n"), 0o600))
}

func (w *world) app() *app.App {
	a := rt.Must(app.Open(w.Dir, "--database="+w.Database, "--datahub=none"))
	w.t.Cleanup(func() { a.Close() })
	return a
}

// engine is a new process's, with a client that hardly waits between attempts.
func (w *world) engine() *impact.Engine {
	e := rt.Must(w.app().Campaigns(w.t.Context()))
	if w.DataHub != "" {
		client := w.hub.Client()
		marker := &writeback.Marker{Client: client}
		if settings := w.app().Config.Publish; settings.Receipts != publish.None {
			marker.Publish = &datahub.PublishOptions{Searchable: settings.Searchable}
		}
		e.Marker = marker
		e.Catalog = metadata.Live(client, 0)
	}
	return e
}

// run returns a run that started some hours from noon and used just these columns.
func (w *world) run(hours float64, asset string, columns ...string) *dbom.Document {
	w.runs++
	doc := datahubtest.Run("pricing", w.runs, asset)
	doc.Header.Started = noon.Add(time.Duration(hours * float64(time.Hour)))
	doc.Header.Ended = doc.Header.Started.Add(time.Second)
	doc.Items[0].Via, doc.Items[0].Columns, doc.Items[0].ColumnCoverage = "db-span", columns, "complete"
	return doc
}

func opaque(doc *dbom.Document) *dbom.Document {
	doc.Header.Gaps = []string{"opaque-tool"}
	return doc
}

func (w *world) entry(doc *dbom.Document) *ledger.Entry {
	return rt.Must(ledger.NewEntry(verify.Receipt(rt.Must(receipt.Seal(doc, w.keys.Issuer)).Bytes(), w.keys.Admission)))
}

// add appends receipts, and returns the id of the last.
func (w *world) add(docs ...*dbom.Document) string {
	entries := make([]*ledger.Entry, len(docs))
	for i, doc := range docs {
		entries[i] = w.entry(doc)
	}
	rt.Must(w.ledger.Append(w.t.Context(), w.keys, entries...))
	return entries[len(entries)-1].Receipt().ID()
}

func retyped(asset, field string) change.Change {
	return change.Change{Asset: asset, Kind: change.FieldRetyped, Field: field, OccurredAt: noon}
}

func failing(hours float64, ended bool) change.Change {
	return change.Change{
		Asset: orders, Kind: change.AssertionFailed, Cause: "urn:li:assertion:a", Ended: ended,
		OccurredAt: noon.Add(time.Duration(hours * float64(time.Hour))),
	}
}

func (w *world) store(changes ...change.Change) {
	rt.Must(feed.AddSets(w.t.Context(), w.ledger, "test", rt.Must(change.NewSet(changes...))))
}

// apply stores one set, if there are changes, and drains.
func (w *world) apply(changes ...change.Change) []impact.Campaign {
	if changes != nil {
		w.store(changes...)
	}
	return rt.Must(w.engine().Drain(w.t.Context()))
}

func (w *world) campaigns() []impact.Campaign {
	return rt.Must(impact.Campaigns(w.t.Context(), w.ledger, impact.Selection{}))
}

func (w *world) status(id string) *status.Answer {
	return rt.Must(status.Look(w.t.Context(), w.ledger, nil, status.Query{ID: id}))
}

// mark returns the state on a receipt's Document, with a "!" if it is quarantined.
func (w *world) mark(id string) string {
	info, _ := w.hub.Aspect(datahub.DocumentURN(id), "documentInfo")
	properties, _ := info["customProperties"].(map[string]any)
	state, _ := properties["counterfoil.state"].(string)
	if properties["counterfoil.quarantined"] == "true" {
		state += "!"
	}
	return state
}

// expect checks a run's state, and the mark on its Document.
func (w *world) expect(id, state, mark string) {
	w.t.Helper()
	if answer := w.status(id); string(answer.State) != state || w.mark(id) != mark {
		w.t.Errorf("state %s and mark %q, want %s and %q; findings %+v", answer.State, w.mark(id), state, mark, answer.Findings)
	}
}

// incidents returns the states of all incidents.
func (w *world) incidents() (states []string) {
	for _, incident := range w.hub.URNs("incident") {
		if strings.Contains(incident, ":counterfoil.decisions.") {
			continue // It is an agent's.
		}
		info, _ := w.hub.Aspect(incident, "incidentInfo")
		states = append(states, info["status"].(map[string]any)["state"].(string))
	}
	return states
}

func (w *world) expectOutside(notifications int, incidents ...string) {
	w.t.Helper()
	if _, got, _ := w.hook.received(); got != notifications || !slices.Equal(w.incidents(), incidents) {
		w.t.Errorf("%d notifications and incidents %q, want %d and %q", got, w.incidents(), notifications, incidents)
	}
}
