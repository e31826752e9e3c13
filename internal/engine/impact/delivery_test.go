package impact_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func pending(c impact.Campaign) (kinds []string) {
	for _, job := range c.Pending {
		kinds = append(kinds, job.Kind)
	}
	return kinds
}

func TestWorkWaitsOutAnOutage(t *testing.T) {
	w := newWorld(t, "")
	direct, below := w.add(w.run(-1, events, "rebate")), w.add(w.run(-1, orders))
	w.hub.Fail(datahubtest.Fault{Status: http.StatusServiceUnavailable})
	w.hook.setDown(true)
	if c := w.apply(retyped(events, "rebate"))[0]; !slices.Equal(pending(c), []string{"lineage", "incident", "quarantine", "notification"}) || len(c.Gaps) != 1 {
		t.Errorf("got %+v", c)
	}
	w.expect(direct, "stale", "")
	w.hook.setDown(false)
	w.apply()
	w.expectOutside(1)

	w.hub.Heal()
	if c := w.apply()[0]; c.Pending != nil || c.Gaps != nil || c.Counts != (statement.Counts{Stale: 1, AtRisk: 1}) {
		t.Errorf("got %+v", c)
	}
	w.expect(direct, "stale", "stale!")
	w.expect(below, "at-risk", "at-risk!")
	w.expectOutside(2, "ACTIVE")
}

func TestOnlyAReadConfirms(t *testing.T) {
	w := newWorld(t, "")
	id := w.add(w.run(-1, orders, "id"))
	w.hub.Set(datahubtest.Switches{UnknownField: "customType"})
	if c := w.apply(retyped(orders, "id"))[0]; !slices.Equal(pending(c), []string{"incident"}) || !strings.Contains(c.Pending[0].Cause, "did not read back") {
		t.Errorf("a dropped field gave %+v", c)
	}
	w.hub.Set(datahubtest.Switches{ShuffleKeys: true})
	w.hub.Fail(datahubtest.Fault{Match: datahubtest.Writes, Status: http.StatusInternalServerError, After: true})
	if c := w.apply()[0]; c.Pending != nil {
		t.Errorf("a stored write that was answered with 500 gave %+v", c)
	}
	w.expect(id, "stale", "stale!")
}

func TestAnAssetHasOneIncident(t *testing.T) {
	w := newWorld(t, "")
	incident := impact.IncidentURN(orders)
	edit := func(entity, aspect, member string, value any) {
		info, _ := w.hub.Aspect(entity, aspect)
		info[member] = value
		w.hub.Put(entity, aspect, string(rt.Must(json.Marshal(info))))
	}
	id := w.add(w.run(-1, orders, "id", "status"))
	first := w.apply(failing(0, false))[0]
	edit(incident, "incidentInfo", "priority", 0)
	edit(datahub.DocumentURN(id), "documentInfo", "customProperties", map[string]string{"ticket": "RISK-7"})
	second := w.apply(retyped(orders, "id"))[0]
	info, _ := w.hub.Aspect(incident, "incidentInfo")
	document, _ := w.hub.Aspect(datahub.DocumentURN(id), "documentInfo")
	if text := fmt.Sprint(info, document); !strings.Contains(text, first.ID) || !strings.Contains(text, second.ID) ||
		!strings.Contains(text, "priority:0") || !strings.Contains(text, "RISK-7") {
		t.Errorf("got %s", text)
	}
	w.apply(failing(1, true))
	w.expect(id, "stale", "stale!")
	w.expectOutside(2, "ACTIVE")

	edit(incident, "incidentInfo", "status", map[string]any{"state": "RESOLVED", "lastUpdated": map[string]any{"time": 1, "actor": "urn:li:corpuser:owner"}})
	w.add(w.run(-1, orders, "id"))
	w.apply()
	w.expectOutside(4, "RESOLVED") // Both campaigns have grown.
	w.apply(retyped(orders, "status"))
	w.expectOutside(5, "ACTIVE")
}

func TestNoIncidentInventsAnAsset(t *testing.T) {
	w := newWorld(t, "")
	for _, asset := range []string{"urn:li:dataset:(urn:li:dataPlatform:postgres,gone,PROD)", "urn:li:glossaryTerm:Revenue"} {
		id := w.add(w.run(-1, asset))
		if c := w.apply(change.Change{Asset: asset, Kind: change.AssetRemoved, OccurredAt: noon})[0]; c.Pending != nil || slices.Contains(w.hub.URNs(""), asset) {
			t.Errorf("got %+v", c)
		}
		w.expect(id, "stale", "stale!")
	}
	w.expectOutside(2)
}

// A trap kills a process at one of its writes, before or after it is carried out.
type trap struct {
	mu      sync.Mutex
	process *exec.Cmd
	// left counts down two steps for each write.
	left int
}

func (k *trap) before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		k.mu.Lock()
		defer k.mu.Unlock()
		if r.Method == http.MethodGet || strings.HasSuffix(r.URL.Path, "/batchGet") || strings.HasSuffix(r.URL.Path, "/graphql") {
			next.ServeHTTP(w, r)
			return
		}
		k.left -= 2
		switch k.left {
		case -1:
			next.ServeHTTP(httptest.NewRecorder(), r)
			fallthrough
		case -2:
			_ = k.process.Process.Kill()
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func TestKillAtEachOutsideWrite(t *testing.T) {
	testenv.Nightly(t)
	// The incident, the Documents, their marks, the agent, its incident, the rolling Document and the notification.
	const writes = 7
	for step := range 2*writes + 1 {
		t.Run(fmt.Sprint(step), func(t *testing.T) {
			dbtest.Each(t, func(t *testing.T, database string) {
				w, k := newWorld(t, database), &trap{left: step}
				w.DataHub = listen(t, k.before(w.hub))
				w.configure(listen(t, k.before(w.hook)))
				ids := []string{w.add(w.run(-1, orders, "id")), w.add(w.run(-2, orders, "id"))}
				w.store(retyped(orders, "id"))

				k.mu.Lock()
				k.process = servetest.Command(t, append(w.Flags(), "campaigns", "--drain")...)
				k.process.Env = append(k.process.Env, "HOME="+t.TempDir())
				check(t, k.process.Start())
				k.mu.Unlock()
				_ = k.process.Wait()
				k.mu.Lock()
				killed := k.left < 0
				k.mu.Unlock()
				if killed != (step < 2*writes) {
					t.Fatalf("killed: %v; the process ended with %v", killed, k.process.ProcessState)
				}

				w.apply(retyped(orders, "id"))
				for _, id := range ids {
					w.expect(id, "stale", "stale!")
				}
				all := w.campaigns()
				if messages, _, _ := w.hook.received(); len(all) != 1 || all[0].Parts != 1 || all[0].Pending != nil || messages != 1 || len(w.incidents()) != 1 {
					t.Errorf("%d message ids and incidents %q from %+v", messages, w.incidents(), all)
				}
			})
		})
	}
}
