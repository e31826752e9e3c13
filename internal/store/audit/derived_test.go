package audit_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// edits has, for each table that follows from the log, statements that each make it wrong.
var edits = map[string][]string{
	"terms":      {`DELETE FROM terms WHERE term = 'campaign'`},
	"log_nodes":  {`DELETE FROM log_nodes`},
	"void_links": {`INSERT INTO void_links SELECT seq FROM receipts`},
	"campaigns": {
		`DELETE FROM campaigns`, `UPDATE campaigns SET horizon = 0`, `UPDATE campaigns SET quarantined = 0`, `UPDATE campaigns SET asset = 'other'`,
		`UPDATE campaigns SET body = id`, `UPDATE campaigns SET body = (SELECT body FROM campaigns WHERE seq = 0)`, `UPDATE campaigns SET id = body WHERE seq = 0`,
	},
	"campaign_scopes": {`UPDATE campaign_scopes SET body = (SELECT body FROM campaign_scopes WHERE seq = 0)`},
	"campaign_index":  {`UPDATE campaign_index SET tables = '{}'`},
	"findings":        {`DELETE FROM findings`, `UPDATE findings SET state = 'unaffected'`, `UPDATE findings SET run = run + 100`, `UPDATE findings SET body = (SELECT id FROM receipts WHERE seq = 0)`},
	"cause_ends":      {`DELETE FROM cause_ends`, `UPDATE cause_ends SET at = at - 1`},
	"cursors":         {`UPDATE cursors SET seq = (SELECT size FROM log_head) WHERE name = 'impact log'`, `UPDATE cursors SET seq = seq + 1 WHERE name = 'impact changes'`, `UPDATE cursors SET seq = 9999 WHERE name = 'impact parts'`},
	"plans": {
		`DELETE FROM plans`, `UPDATE plans SET journal = (SELECT journal FROM plans WHERE revision = 0 LIMIT 1)`,
		`UPDATE plans SET journal = (SELECT journal FROM plans ORDER BY revision DESC LIMIT 1)`,
	},
	"plan_steps":     {`DELETE FROM plan_steps`, `UPDATE plan_steps SET status = 'failed'`},
	"plan_texts":     {`UPDATE plan_texts SET sealed = id`},
	"plan_bodies":    {`DELETE FROM plan_bodies WHERE id IN (SELECT id FROM plans WHERE revision = 0)`, `UPDATE plan_bodies SET body = id WHERE id IN (SELECT id FROM plans WHERE revision = 0)`},
	"proposal_plans": {`DELETE FROM proposal_plans`, `UPDATE proposal_plans SET proposal = plan`},
	"rights_events":  {`DELETE FROM rights_events`, `UPDATE rights_events SET applied = 0`, `UPDATE rights_events SET round = 3`},
	"rights_holds":   {`DELETE FROM rights_holds`, `UPDATE rights_holds SET asset = '` + lt.Services[0] + `'`},
}

// fillers give those tables their rows.
var fillers = []func(*testing.T, *lt.Site){fillStanding, fillPlans, leaveWork}

// notDerived says of every other table why it cannot be rebuilt from the log.
var notDerived = map[string]string{
	"receipts":          "it is the log; TestDoctorNamesEveryEdit edits it",
	"log_head":          "it is the log's signed head; TestDoctorNamesEveryEdit edits it",
	"settings":          "it holds versions and the commitment key's check, which no receipt states",
	"schema_versions":   "it says which migrations have run",
	"facts":             "spans are input that waits to be sealed",
	"fact_refs":         "it indexes spans that wait to be sealed",
	"queue":             "it says which spans wait to be sealed",
	"trace_states":      "it says why spans are not sealed yet, or gave no receipt",
	"forgotten_period":  "it says when spans came that are in no receipt",
	"evidence":          "it holds what witnesses and authorities signed, which is checked whenever it is used",
	"evidence_sources":  "it says how they last answered",
	"refusals":          "a refused run has no receipt",
	"audit_progress":    "it is signed, and the audit reads everything again without it; TestTheSavedPositionCannotBlindTheRoutine edits it",
	"audit_prunings":    "it only says where to look for records of pruning, and is filled again when one is not found",
	"tokens":            "tokens are credentials, and in no receipt",
	"sign_ins":          "sessions are credentials, and in no receipt",
	"sign_in_links":     "links are credentials, and in no receipt",
	"form_answers":      "it remembers for a while how the console answered each form",
	"plan_notes":        "it holds reviewers' encrypted words, which are in no receipt",
	"published_uses":    "it says what a DataHub was told; publish --recheck adds what it lacks",
	"jobs":              "a job only asks for what the ledger says to be delivered elsewhere",
	"change_sets":       "changes are input; the campaigns that they opened do not depend on them",
	"waiting_campaigns": "it holds what could not be sealed; a set of changes that loses its row is found as not assessed",
	"change_head":       "it numbers the sets of changes, which are input",
	"change_tracks":     "it holds what feeds last saw of the catalog, which is input",
	"rebuilds":          "it holds the builds that pipelines reported, which are input",
	"lineage_versions":  "it holds the lineage that catalogs showed, which is input",
	"lineage_edges":     "it indexes that lineage",
	"catalog_entries":   "it holds what the sources last said, which is input",
	"run_events":        "it holds recent OpenLineage events, which are input",
	"feeds":             "it holds the feeds' places in outside systems",
	"unreadable_events": "it keeps input that was not acted on",
	"recent_calls":      "it counts calls for the rate limit, and forgets them after a minute",
	"known_names":       "it holds what the identity provider calls each person",
	"held_calls":        "it holds the encrypted arguments and replies of tool calls, which are in no receipt",
	"rights_saved":      "it holds the grants and paths that an undo puts back, which no receipt may state",
	"proposal_tags":     "it notes which tags were written to DataHub, and no verdict or state is read from it",
	"labels":            "it holds the encrypted labels of runs, which are in no receipt",
}

func fillStanding(t *testing.T, h *lt.Site) {
	at := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	run := func(n int, amends ...string) string {
		doc := datahubtest.Run("pricing", n, datahubtest.Orders)
		doc.Header.Started, doc.Header.Ended, doc.Header.Amends = at, at, amends
		return h.Add(t, doc)[0]
	}
	store := func(c change.Change, hours time.Duration) {
		c.Asset, c.OccurredAt = datahubtest.Orders, at.Add(hours*time.Hour)
		rt.Must(feed.AddSets(t.Context(), h.Ledger, "test", rt.Must(change.NewSet(c))))
	}
	h.Fill(t, 16)
	h.Add(t, datahubtest.Run("pricing", 99, datahubtest.Customers)) // The campaigns list its table.
	run(101, run(100))
	store(change.Change{Kind: change.AssetRemoved}, 1)
	store(change.Change{Kind: change.Deprecated, Cause: change.CauseDeprecation}, -1)
	store(change.Change{Kind: change.Deprecated, Cause: change.CauseDeprecation, Ended: true}, 2)
	for range 2 { // The second reads the parts that the first sealed.
		h.Run("campaigns", "--drain")
	}
}

// fillPlans leaves plans that have run, been rejected and been left alone.
func fillPlans(t *testing.T, h *lt.Site) {
	h.Carry(t, h.Plan(t, "rights", "plan", lt.Revocation(t, "terms", lt.Feeds[1])))
	h.OK(t, "reject", h.Plan(t, "gate", "sql", lt.File(t, "DROP TABLE partner.reviews;"), "--platform", "postgres"), "--key", h.Approver)
	campaign := rt.Must(impact.Campaigns(t.Context(), h.Ledger, impact.Selection{Open: true}))[0].ID
	h.Plan(t, "recover", campaign, "--accept", "Perhaps.")
	h.OK(t, "approve", h.Plan(t, "recover", campaign, "--accept", "Checked."), "--key", h.Approver)
}

// leaveWork adds what the engine has yet to come to.
func leaveWork(t *testing.T, h *lt.Site) {
	h.Add(t, datahubtest.Run("pricing", 102, datahubtest.Orders))
	c := change.Change{Asset: datahubtest.Orders, Kind: change.DefinitionChanged, OccurredAt: lt.Noon.Add(3 * time.Hour)}
	rt.Must(feed.AddSets(t.Context(), h.Ledger, "test", rt.Must(change.NewSet(c))))
}

// answers returns what the ledger says of every run, every service, and every plan on which
// someone has decided. A plan that no one has is in no receipt, and is dropped if it is damaged.
func answers(t *testing.T, h *lt.Site, plans *plan.Service) []any {
	all := []any{h.Standings(t), h.ServiceStatuses()}
	for _, id := range rt.Must(plans.DecidedIDs(t.Context())) {
		r := rt.Must(plans.Find(t.Context(), id))
		all = append(all, r.State, r.Decisions, rt.Must(plans.Progress(t.Context(), r)))
	}
	return all
}

func TestDoctorRepairsEveryDerivedTable(t *testing.T) {
	testenv.Nightly(t)
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.NewSite(t, database)
		for _, fill := range fillers {
			fill(t, h)
		}
		h.OK(t, "doctor")
		plans := rt.Must(h.App(t).Plans(t.Context(), nil))
		want, checkpoint := answers(t, h, plans), h.OK(t, "checkpoint")
		var undo string
		for table := range edits {
			h.Exec(t, fmt.Sprintf(`CREATE TABLE old_%s AS SELECT * FROM %[1]s`, table))
			undo += fmt.Sprintf(`DELETE FROM %s; INSERT INTO %[1]s SELECT * FROM old_%[1]s;`, table)
		}
		for _, statements := range edits {
			for _, statement := range statements {
				t.Run(statement, func(t *testing.T) {
					defer h.Exec(t, undo)
					h.Exec(t, statement)
					h.Fails(t, 1, "doctor --repair", "doctor")
					require.Contains(t, h.OK(t, "doctor", "--repair"), "agrees with its signed log")
					require.Equal(t, want, answers(t, h, plans))
					require.Equal(t, checkpoint, h.OK(t, "checkpoint"))
				})
			}
		}
	})
}

func TestAnAuditNeedsNoPrivateKey(t *testing.T) {
	t.Parallel()
	h := lt.NewSite(t, "")
	for _, fill := range fillers {
		fill(t, h)
	}
	require.NoError(t, os.RemoveAll(h.Config.Keys))
	h.Fails(t, 1, "agrees with its signed log", "doctor")
	h.Exec(t, `DELETE FROM rights_holds; DELETE FROM plan_steps; DELETE FROM proposal_plans; DELETE FROM findings`)
	require.Regexp(t, `(?s)standing of runs: .*plans: .*rights: .*schema reviews: `, h.Fails(t, 1, "bad-table", "doctor").Stdout)
	require.NotContains(t, h.Fails(t, 1, "bad-table", "doctor", "--repair").Stdout, "rebuilt")
	require.NoDirExists(t, h.Config.Keys)
}

func TestRepairLeavesAnEditedLogAlone(t *testing.T) {
	t.Parallel()
	h := lt.NewSite(t, "")
	fillStanding(t, h)
	findings := h.Count(t, "findings")
	h.Exec(t, `DELETE FROM receipts WHERE kind = 'campaign'`)
	h.Fails(t, 1, "row-deleted", "doctor", "--repair")
	require.Equal(t, findings, h.Count(t, "findings"))
}

func TestEveryTableIsAuditedOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	h := lt.New(t, "")
	a := rt.Must(app.Open(h.Dir))
	defer a.Close()
	audited := []string{"terms", "log_nodes"}
	for _, d := range rt.Must(a.Derived(t.Context())) {
		audited = append(audited, d.Tables...)
	}
	var table string
	require.NoError(t, h.Ledger.Read(t.Context()).Each(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'`, nil, func() error {
		edited, exempt := len(edits[table]) > 0, notDerived[table] != ""
		if edited == exempt || edited != slices.Contains(audited, table) {
			t.Errorf("the table %s must either be in app.Derived and in edits, or have a reason in notDerived", table)
		}
		return nil
	}, &table))
}

func TestServeAuditsDerivedTables(t *testing.T) {
	t.Parallel()
	h := lt.NewSite(t, "")
	fillStanding(t, h)
	h.Exec(t, `DELETE FROM findings`)
	s := servetest.StartIn(t, h.Home.Home, "--audit-interval", "200ms")
	servetest.Eventually(t, "the audit to tell", func() bool { return strings.Contains(s.Logs(), "[bad-table]") })
	s.Stop(t)
	h.Fails(t, 1, "bad-table", "doctor", "--quick")
	h.OK(t, "doctor", "--repair")
	h.OK(t, "doctor", "--quick")
}
