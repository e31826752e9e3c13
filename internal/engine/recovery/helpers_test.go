package recovery_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
)

// A team has a home, a DataHub and an approver's key.
type team struct {
	*testing.T
	*clitest.Home
	hub      *datahubtest.Server
	approver string
	traces   byte
}

func newTeam(t *testing.T, database string) *team {
	m := &team{T: t, Home: clitest.New(t, database), hub: datahubtest.New(t, datahubtest.ExampleCatalog())}
	m.DataHub, m.approver = m.hub.URL, filepath.Join(t.TempDir(), "approver.pem")
	m.OK(t, "key", "add", "--generate", m.approver, "--name", "risk", "--role", "approver")
	return m
}

func (m *team) write(path string, data []byte) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(m.TempDir(), path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		m.Fatal(err)
	}
	rt.Must(0, os.WriteFile(path, data, 0o644))
	return path
}

// trace writes the plainest captured run as a new one that starts at a time, with
// pairs of texts replaced in its attributes.
func (m *team) trace(at time.Time, replace ...string) string {
	spans := corpus.Split(corpus.Named(m, "vercel-ai5-basic").Requests(m)...)
	shift := pcommon.NewTimestampFromTime(at) - corpus.Span(spans[0]).StartTimestamp()
	m.traces++
	for _, single := range spans {
		s := corpus.Span(single)
		s.SetTraceID(pcommon.TraceID{m.traces})
		s.SetStartTimestamp(s.StartTimestamp() + shift)
		s.SetEndTimestamp(s.EndTimestamp() + shift)
		for _, value := range s.Attributes().All() {
			if value.Type() == pcommon.ValueTypeStr {
				value.SetStr(strings.NewReplacer(replace...).Replace(value.Str()))
			}
		}
	}
	return m.write("trace.pb", tracetest.Proto(tracetest.Merge(spans...)))
}

func (m *team) compile(path string) string { return m.IDs(m, "compile", path)[0] }

// retype makes a campaign for a column of the orders table, and returns its id.
func (m *team) retype(column string, at time.Time) string {
	l := dbtest.Ledger(m, m.Dir, m.Database)
	set := rt.Must(change.NewSet(change.Change{Asset: datahubtest.Orders, Kind: change.FieldRetyped, Field: column, OccurredAt: at}))
	rt.Must(feed.AddSets(m.Context(), l, "test", set))
	m.Home.Run("campaigns", "--drain")
	return rt.Must(impact.Campaigns(m.Context(), l, impact.Selection{}))[0].ID
}

type step struct{ Status, Outcome, Successor, Answer, Cause string }

type planned struct {
	Plan, State string
	Steps       []step
}

func (m *team) plan(args ...string) planned {
	m.Helper()
	return clitest.Lines[planned](m, m.OK(m, append([]string{"--json"}, args...)...))[0]
}

// approved plans a recovery and approves it.
func (m *team) approved(args ...string) string {
	m.Helper()
	id := m.plan(append([]string{"recover"}, args...)...).Plan
	m.OK(m, "approve", id, "--key", m.approver, "--allow-effects")
	return id
}

type standing struct {
	State                 string
	Quarantined, Accepted bool
	Exit                  int `json:"-"`
}

func (m *team) expect(id string, want standing) {
	m.Helper()
	result := m.Home.Run("status", "--json", id)
	got := clitest.Lines[standing](m, result.Stdout)[0]
	got.Exit = result.Status
	if got != want {
		m.Fatalf("status: got %+v, want %+v", got, want)
	}
}

var (
	quarantined = standing{State: "stale", Quarantined: true, Exit: 1}
	accepted    = standing{State: "stale", Accepted: true}
	superseded  = standing{State: "superseded", Exit: 1}
)

func (m *team) expectIncident(want string) {
	m.Helper()
	servetest.Eventually(m, "the incident is "+want, func() bool {
		info, _ := m.hub.Aspect(impact.IncidentURN(datahubtest.Orders), "incidentInfo")
		status, _ := info["status"].(map[string]any)
		return status["state"] == want
	})
}

// document returns the properties of a receipt's Document.
func (m *team) document(id string) map[string]any {
	info, _ := m.hub.Aspect(datahub.DocumentURN(id), "documentInfo")
	properties, _ := info["customProperties"].(map[string]any)
	return properties
}

// items returns the items of a type in a receipt.
func (m *team) items(id, itemType string) (found []map[string]any) {
	var r struct{ Items []map[string]any }
	rt.Must(0, json.Unmarshal([]byte(m.OK(m, "show", "--json", id)), &r))
	for _, item := range r.Items {
		if item["type"] == itemType {
			found = append(found, item)
		}
	}
	return found
}

// comparison gives each compared call of an outcome as name:given/result.
func (m *team) comparison(outcome string) string {
	var calls []string
	for _, item := range m.items(outcome, "comparison") {
		calls = append(calls, item["name"].(string)+":"+item["given"].(string)+"/"+item["result"].(string))
	}
	return strings.Join(calls, " ")
}

func read(t *testing.T, path string) string {
	t.Helper()
	return string(rt.Must(os.ReadFile(path)))
}
