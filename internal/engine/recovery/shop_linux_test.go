//go:build integration

package recovery_test

import (
	"database/sql"
	"encoding/json"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/sandboxtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

const question = "What has Halvorsen Maritime spent?"

// A shop is a team whose example agent queries a real PostgreSQL.
type shop struct {
	*team
	server       *servetest.Server
	warehouse    *sql.DB
	url          *url.URL
	model        string
	agent, image string
	// asked counts the questions that reached the model, and onAsk hears of each.
	asked atomic.Int32
	onAsk atomic.Pointer[func()]
}

func newShop(t *testing.T, database string) *shop {
	s := &shop{team: newTeam(t, database), url: rt.Must(url.Parse(dbtest.Postgres(t)))}
	s.warehouse = rt.Must(sql.Open("pgx", s.url.String()))
	t.Cleanup(func() { s.warehouse.Close() })
	rt.Must(s.warehouse.Exec(`CREATE SCHEMA commerce;
		CREATE TABLE commerce.orders (customer_id bigint, net_total numeric(12,2));
		INSERT INTO commerce.orders VALUES (1, 48211.37), (1, 950.40)`))
	s.model = sandboxtest.Model(t, func(string) string {
		s.asked.Add(1)
		if hear := s.onAsk.Load(); hear != nil {
			(*hear)()
		}
		return "SELECT sum(net_total)::text AS spent FROM commerce.orders WHERE customer_id = 1"
	})
	s.agent = sandboxtest.Program(t, sandboxtest.Agent)
	s.image = sandboxtest.LayoutOf(t, s.agent)
	s.hub.ExpireEvents()
	s.server = servetest.StartIn(t, s.Home)
	return s
}

// inputs makes a folder with the question in it.
func (s *shop) inputs() string {
	return filepath.Dir(s.write("question.txt", []byte(question)))
}

// decide runs the agent n times as it runs in production, and returns the receipts.
func (s *shop) decide(n int) (ids []string) {
	for range n {
		agent := exec.CommandContext(s.Context(), s.agent)
		agent.Env = []string{
			"INPUTS=" + s.inputs(), "DATABASE_URL=" + s.url.String(),
			"OPENAI_BASE_URL=http://" + s.model + "/v1", "OTEL_EXPORTER_OTLP_ENDPOINT=" + s.server.OTLPHTTP,
		}
		if printed, err := agent.CombinedOutput(); err != nil || !strings.Contains(string(printed), "49161.77") {
			s.Fatalf("%v: %s", err, printed)
		}
	}
	for _, r := range s.server.Receipts(s, n) {
		ids = append(ids, r.ID())
	}
	return ids
}

// roundTotals retypes the column in PostgreSQL and in DataHub, waits for serve to
// quarantine the runs, and returns the campaign.
func (s *shop) roundTotals(runs []string) string {
	servetest.Eventually(s, "the feed works", func() bool {
		return !strings.Contains(s.Home.Run("status", "--json", runs[0]).Stdout, `"seen_until":null`)
	})
	rt.Must(s.warehouse.Exec(`ALTER TABLE commerce.orders ALTER net_total TYPE bigint`))
	schema, _ := s.hub.Aspect(datahubtest.Orders, "schemaMetadata")
	s.hub.Put(datahubtest.Orders, "schemaMetadata", strings.Replace(string(rt.Must(json.Marshal(schema))), "numeric(12,2)", "bigint", 1))
	type campaign struct {
		ID      string
		Pending []any
	}
	var all []campaign
	servetest.Eventually(s, "DataHub shows the quarantine", func() bool {
		all = clitest.Lines[campaign](s, s.Home.Run("campaigns", "--json").Stdout)
		return len(all) == 1 && len(all[0].Pending) == 0 &&
			!slices.ContainsFunc(runs, func(id string) bool { return s.document(id)["counterfoil.quarantined"] != "true" })
	})
	s.expectIncident("ACTIVE")
	return all[0].ID
}

// replay returns the arguments of recover that run the image against the shop.
func (s *shop) replay(subject, inputs string) []string {
	inside := *s.url
	inside.Host = "127.0.0.1:5432"
	return []string{
		subject, "--image", "oci:" + s.image, "--inputs", inputs, "--requester", "ops",
		"--endpoint", "5432=" + s.url.Host, "--env", "DATABASE_URL=" + inside.String(),
		"--endpoint", "8000=" + s.model, "--env", "OPENAI_BASE_URL=http://127.0.0.1:8000/v1",
	}
}

// replayAll approves one plan for all the runs of a campaign.
func (s *shop) replayAll(campaign string, runs []string) string {
	inputs := s.TempDir()
	for _, id := range runs {
		s.write(filepath.Join(inputs, id[len("dbom:sha256:"):][:12], "question.txt"), []byte(question))
	}
	return s.approved(s.replay(campaign, inputs)...)
}

func (s *shop) expectReceipts(kind string, n int) {
	s.Helper()
	if got := s.IDs(s, "list", "--kind", kind); len(got) != n {
		s.Fatalf("the ledger has %d of the kind %s, want %d", len(got), kind, n)
	}
}

// expectClosure checks that each run has one successor and one outcome.
func (s *shop) expectClosure(plan string, runs []string) {
	s.Helper()
	for _, done := range s.plan("plans", plan).Steps {
		if done.Status != "superseded" || s.document(done.Outcome) == nil || s.document(done.Successor) == nil {
			s.Errorf("the step %+v has not superseded its run, or is not in DataHub", done)
		}
		s.expect(done.Successor, standing{State: "unaffected"})
	}
	for _, id := range runs {
		s.expect(id, superseded)
	}
	s.expectReceipts("run", 2*len(runs))
	s.expectReceipts("outcome", len(runs))
	s.expectIncident("RESOLVED")
	ofAgent := func(incident string) bool { return strings.Contains(incident, ":counterfoil.decisions.") }
	if incidents := slices.DeleteFunc(s.hub.URNs("incident"), ofAgent); len(incidents) != 1 {
		s.Errorf("DataHub has the incidents %q", incidents)
	}
	s.OK(s, "doctor")
}
