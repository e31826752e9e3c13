package rights_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/integrations/rightsguard"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// live moves the catalog into a DataHub, and gives the owners a webhook.
func (w *world) live() *datahubtest.Server {
	hub := datahubtest.New(w, w.path("catalog.json"))
	w.DataHub = hub.URL
	delete(w.settings, "catalog")
	w.settings["impact"] = map[string]string{"webhook": w.team.URL + "/notify"}
	return hub
}

func tags(hub *datahubtest.Server, asset string) (names []string) {
	stored, _ := hub.Aspect(asset, "globalTags")
	list, _ := stored["tags"].([]any)
	for _, tag := range list {
		names = append(names, strings.TrimPrefix(tag.(map[string]any)["tag"].(string), "urn:li:tag:"))
	}
	slices.Sort(names)
	return names
}

// mark returns an asset's structured properties, by the ends of their names.
func mark(hub *datahubtest.Server, asset string) map[string]any {
	stored, _ := hub.Aspect(asset, "structuredProperties")
	values := map[string]any{}
	for _, each := range stored["properties"].([]any) {
		property := each.(map[string]any)
		name := strings.TrimPrefix(property["propertyUrn"].(string), "urn:li:structuredProperty:counterfoil.rights.")
		values[name] = property["values"].([]any)[0].(map[string]any)["string"]
	}
	return values
}

// decided records an agent's decision that used an asset, and returns its id.
func (w *world) decided(at time.Time, asset string) string {
	doc := datahubtest.Run("agent", w.Count(w, "receipts")+1, asset)
	doc.Header.Started, doc.Header.Ended = at, at
	return w.Add(w, doc)[0]
}

func (w *world) quarantined(id string) bool { return w.Home.Run("status", id).Status == 1 }

func (w *world) received() (messages []string) {
	w.locked(func() { messages = slices.Clone(w.messages) })
	return messages
}

var longAgo = time.Date(2025, 6, 1, 0, 0, 0, 0, time.UTC)

func TestPlanningChangesNothingOutsideTheLedger(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	hub := w.live()
	run := w.decided(longAgo, normalized)
	w.decided(longAgo, volume)
	w.configure()
	w.OK(t, "publish")
	writes := hub.Counts().Writes
	w.Fails(t, 0, "would flag 1 past decision by agents.\n  "+run[len("dbom:sha256:"):][:12], "rights", "plan", w.path("event.yaml"))
	// A refused apply first does all that the workers of serve would.
	w.Fails(t, 1, "no-approval", "apply", w.plan())
	equal(t, "effects", []any{hub.Counts().Writes - writes, w.received(), w.Count(t, "change_sets"), w.quarantined(run), w.jobsStarted(), w.serviceStatus()}, "[0 [] 0 false [] 200]")

	receipts := w.Count(t, "receipts")
	w.decisions("--dry-run")
	equal(t, "receipts after a dry run", w.Count(t, "receipts"), receipts)
}

func TestPastDecisionsAreFoundThroughCampaigns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	var runs []string
	for _, asset := range []string{source, normalized, export, volume} {
		runs = append(runs, w.decided(longAgo, asset))
	}
	plan := w.contain(rights.Escalated).Plan
	contains(t, w.OK(t, "campaigns"), "rights-revoked")
	later := time.Now().Add(time.Hour)
	runs = append(runs, w.decided(later, normalized), w.decided(later, source))
	w.apply(w.approve(w.plan()), rights.Escalated)
	standing := func() (all []bool) {
		for _, run := range runs {
			all = append(all, w.quarantined(run))
		}
		return all
	}
	// The allowed branch is left alone, and so is a run on what has been rebuilt.
	equal(t, "quarantined", standing(), "[true true true false false true]")
	w.apply(w.approve(w.planUndo(plan)), rights.Undone)
	// The earlier run on the source was recorded before the undo, whatever its clock said.
	runs = append(runs, w.decided(later, source))
	equal(t, "after the undo", standing(), "[true true true false false true false]")
}

func TestOutcomeIsWrittenToEachAssetAndOwnersAreNotified(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	hub := w.live()
	w.settings["publish"] = map[string]string{"receipts": "none"}
	entities := hub.URNs("")
	w.lazy = "replace " + model
	r := w.contain(rights.Residual)
	marks := func() (all [][]string) {
		for _, asset := range []string{source, normalized, model, api, snapshot, volume, otherModel} {
			all = append(all, tags(hub, asset))
		}
		return all
	}
	const p = "license-revocation-"
	equal(t, "tags", marks(), [][]string{{p + "residual"}, {"Tier2", p + "contained"}, {p + "residual"}, {p + "contained"}, {p + "escalated"}, {}, {}})
	hub.Load(w.path("catalog.json"))
	written := mark(hub, model)
	equal(t, "the mark after an ingestion", []any{written["status"], written["event"], written["plan"], written["evidence"]},
		[]any{rights.Residual, "partner-feed-terms", r.Plan, r.Receipt})

	var message struct {
		Type, Status, Receipt, Text string
		Owners                      []string
		Assets                      []struct{ URN string }
	}
	equal(t, "messages", len(w.received()), 1)
	rt.Must(0, json.Unmarshal([]byte(w.received()[0]), &message))
	equal(t, "the message", []any{message.Type, message.Status, message.Receipt, len(message.Assets), message.Owners},
		[]any{"rights.finished", rights.Residual, r.Receipt, 8, "[urn:li:corpGroup:data-partnerships urn:li:corpGroup:data-platform urn:li:corpGroup:ml-platform]"})

	w.locked(func() { w.lazy = "" })
	w.contain(rights.Escalated)
	equal(t, "one tag each", marks()[:3], [][]string{{p + "escalated"}, {"Tier2", p + "contained"}, {p + "contained"}})
	w.apply(w.approve(w.planUndo(r.Plan)), rights.Undone)
	equal(t, "after the undo", marks(), "[[] [Tier2] [] [] [] [] []]")
	equal(t, "entities", slices.DeleteFunc(hub.URNs(""), func(entity string) bool { return strings.HasPrefix(entity, "urn:li:structuredProperty:") }), entities)
}

func TestWriteBackIsOwedUntilItReadsBackAndCreatesNoEntity(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").containable()
	hub := w.live()
	w.settings["publish"] = map[string]string{"receipts": "none"}
	hub.Fail(datahubtest.Fault{Status: http.StatusOK, Match: datahubtest.Writes})
	w.answer("/notify", http.StatusBadGateway)
	plan := w.approve(w.plan())
	contains(t, w.Fails(t, 0, "contained: ", "apply", plan).Stderr, "rights-write-back", "did not read back as written; check DataHub", "rights-notification")

	hub.Heal()
	contains(t, w.Home.Run("doctor", "--quick").Stdout, "pending: 1 rights-write-back job", "pending: 1 rights-notification job", "did not read back as written")
	hub.Remove(export)
	w.intercept(nil)
	w.Fails(t, 1, "approval-used", "apply", plan)
	equal(t, "delivered", []any{tags(hub, api), len(w.received()), w.Count(t, "jobs WHERE kind LIKE 'rights-%'"), slices.Contains(hub.URNs(""), export)},
		"[[license-revocation-contained] 1 0 false]")
}

func TestLateWriteBackDoesNotOverwriteALaterOutcome(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").containable()
	hub := w.live()
	old := w.apply(w.approve(w.plan(), "--step", "1"), rights.Residual)
	w.contain(rights.Contained)
	rt.Must(0, jobs.Record(t.Context(), w.Ledger, jobs.Work{Pending: []jobs.Job{{Kind: "rights-write-back", Name: "0 " + old.Receipt}}}))
	w.Fails(t, 1, "approval-used", "apply", old.Plan)
	equal(t, "the API", []any{tags(hub, api), w.Count(t, "jobs WHERE kind LIKE 'rights-%'")}, "[[license-revocation-contained] 0]")
}

func TestForwardAuthAndTheMiddlewareFailClosed(t *testing.T) {
	t.Parallel()
	h := ledgertest.Open(t, clitest.New(t, ""))
	l := h.Ledger
	rt.Must(h.SQL(t).Exec(`INSERT INTO rights_holds (asset, target, event, action, done)
		VALUES (?, 'http', 'e', 'freeze', 0), (?, 'job rebuild', 'e', 'rebuild', 0)`, api, export))
	route := rights.ForwardAuth(l, slog.New(slog.DiscardHandler))
	server := httptest.NewServer(route)
	defer server.Close()
	ask := func(handler http.Handler, target string) string {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, target, nil))
		return strings.TrimSpace(fmt.Sprintf("%d %s %.14s", answer.Code, answer.Header().Get("Cache-Control"), answer.Body))
	}
	both := func(asset string) []string {
		served := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") })
		return []string{ask(route, "/?urn="+url.QueryEscape(asset)), ask(rt.Must(rightsguard.Handler(served, server.URL, asset, nil)), "/")}
	}
	equal(t, "held", both(api), "[451 no-store 451 no-store urn:li:dataJob]")
	equal(t, "allowed", both(export), "[204 no-store 200  served]")
	equal(t, "malformed", both("urn:li:dataset:(a"), "[400 no-store 503 no-store the right to s]")
	rt.Must(0, l.Close())
	equal(t, "no ledger", both(export), "[503 no-store 503 no-store the right to s]")
	if _, err := rightsguard.Handler(nil, "localhost:8470", api, nil); err == nil {
		t.Error("a server with no scheme was accepted")
	}
}
