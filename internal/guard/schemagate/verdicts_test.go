package schemagate_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/cli"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestVerdicts(t *testing.T) {
	c := offline(t)
	for sql, want := range map[string]string{
		// Bulwark's scenario and table.
		dropInsurer: "review 55 production-consumer risk-high",
		"ALTER TABLE billing ALTER billing_amount TYPE date": "review 55 type-mismatch risk-high",
		"ALTER TABLE scratch ALTER total_cost TYPE real":     "review 20 type-mismatch risk-low",
		"ALTER TABLE appointments RENAME TO bookings":        "review 30 production-consumer risk-medium",
		"ALTER TABLE supplies DROP label":                    "review 30 other-consumers risk-medium",
		"TRUNCATE parking":                                   "review 20 unknown-readers risk-low",
		"DROP TABLE scratch CASCADE":                         "allow 20 no-consumers risk-low",
		// ContextGuard's example.
		"ALTER TABLE patients ADD COLUMN ward text": "allow 70 harmless",
		"ALTER TABLE patients DROP COLUMN email":    "deny 90 other-consumers risk-critical",
		"COMMENT ON TABLE cohort_01 IS 'x'":         "allow 35 harmless",
		"DELETE FROM lab_results":                   "review 30 unknown-readers risk-medium",

		"ALTER TABLE appointments ALTER ward TYPE text":                       "allow 10 risk-low",
		"ALTER TABLE appointments ALTER ward TYPE text USING ''":              "review 30 production-consumer risk-medium",
		"ALTER TABLE appointments ADD x int; ALTER TABLE appointments DROP x": "allow 10 risk-low",
		"ALTER TABLE parking ALTER unheard_of TYPE int":                       "review 20 type-mismatch risk-low",
		"TRUNCATE scratch CASCADE":                                            "review 20 cascading-truncate no-consumers risk-low",
		"DO $$ BEGIN PERFORM f(); END $$":                                     "review - unreadable-statement",
		"ALTER TABLE biling ADD x int":                                        "warn 15 unconfirmed-harmless",
		"DROP TABLE visits":                                                   "review 20 ambiguous-table unknown-readers",
		"SET search_path = archive; DROP TABLE visits":                        "review 20 unknown-readers risk-low",
		"-- nothing yet\n":                                                    "allow -",

		"CREATE TABLE n (a int); ALTER TABLE n ALTER a TYPE date; ALTER TABLE n RENAME TO m; DROP TABLE m": "allow -",
		"CREATE TABLE public.N (a int); INSERT INTO N VALUES (1)":                                          "allow -",
		"CREATE TABLE IF NOT EXISTS n (a int); CREATE INDEX ON n (a)":                                      "allow -",
		"CREATE TABLE IF NOT EXISTS n (a int); DROP TABLE n":                                               "review 35 unconfirmed-table risk-medium",
		"CREATE TABLE IF NOT EXISTS patients (a int); DROP TABLE patients":                                 "deny 90 harmless other-consumers risk-critical",
		"DO $$ $$; DROP TABLE patients":                                                                    "deny 90 unreadable-statement other-consumers risk-critical",
		"-- +goose Up\nCREATE TABLE n ();\n-- +goose Down\nDROP TABLE patients":                            "allow -",
	} {
		r, score := c.judge(sql), "-"
		if r.Score != nil {
			score = fmt.Sprint(*r.Score)
		}
		assert.Equal(t, want, strings.TrimSpace(fmt.Sprint(r.Verdict, " ", score, " ", strings.Join(r.Rules, " "))), sql)
		assert.Equal(t, !r.Verdict.Blocks(), r.Passes, sql)
		assert.Equal(t, r.Verdict == gate.Review, r.Plan != "", sql)
	}
}

func TestARefusalCitesItsEvidence(t *testing.T) {
	c := offline(t)
	assert.Contains(t, c.gate(dropInsurer).Stdout, "lineage: clinic.public.billing > train_billing_risk > billing_risk_model")
	assert.Equal(t, []schemagate.Factor{
		{Factor: "downstream", Points: 30, Max: 30, Evidence: "24 assets downstream"},
		{Factor: "sensitive", Points: 25, Max: 25, Evidence: "the table or a column is labelled PII"},
		{Factor: "unowned", Points: 15, Max: 15, Evidence: "no owner"},
		{Factor: "breaking", Max: 20, Evidence: "add-column is not a breaking change"},
		{Factor: "unhealthy", Max: 10, Evidence: "no active incident or failing assertion"},
	}, c.judge("ALTER TABLE patients ADD ward text").Factors)

	for sql, why := range map[string]string{
		"ALTER TABLE billing ALTER billing_amount TYPE date":            "the types do not match",
		"ALTER TABLE billing ALTER room_number TYPE smallint USING f()": "come from an expression",
		"TRUNCATE billing": "cannot be done in two phases",
		"ALTER TABLE billing DROP insurer; ALTER TABLE billing RENAME TO bills": "the same column or table",
	} {
		r := c.judge(sql)
		assert.Nil(t, r.Migration, sql)
		assert.Contains(t, r.NoMigration, why)
	}
	claims := c.judge("USE SCHEMA WAREHOUSE.FINANCE; ALTER TABLE CLAIMS DROP COLUMN PAYER", "--platform", "Snowflake")
	assert.Equal(t, []string{"unknown-readers", "risk-low"}, claims.Rules)
}

func TestSeveralFilesAndBadInput(t *testing.T) {
	c := offline(t)
	harmless := ledgertest.File(t, "CREATE TABLE n ()")
	var stdout, stderr strings.Builder
	status := cli.Run(t.Context(), append(c.Flags(), "gate", "sql", "--json", "-", harmless), strings.NewReader(dropInsurer), &stdout, &stderr)
	reports := clitest.Lines[schemagate.Report](t, stdout.String())
	require.Len(t, reports, 2, stderr.String())
	assert.Equal(t, []any{1, gate.Review, gate.Allow, harmless}, []any{status, reports[0].Verdict, reports[1].Verdict, reports[1].File})

	assert.Contains(t, c.Fails(t, 2, "missing.sql", "gate", "sql", "missing.sql", harmless).Stdout, "ALLOW")
	c.Fails(t, 2, "is empty", "gate", "sql", "-")
	c.Fails(t, 2, "name the SQL files", "gate", "sql", c.Dir)
	clitest.New(t, "").Fails(t, 2, "--catalog FILE", "gate", "sql", harmless)

	shadowed := c.judge("DROP TABLE billing", "--shadow")
	assert.Equal(t, []any{gate.Review, true, ""}, []any{shadowed.Verdict, shadowed.Passes, shadowed.Plan})
}

func TestNoLiteralReachesAReceiptOrDataHub(t *testing.T) {
	c := online(t, "")
	r := c.judge(`ALTER TABLE billing ADD x text DEFAULT 'hunter2', ALTER insurer TYPE enum('hunter2'); -- hunter2
		UPDATE billing SET room_number = 9876543; DO $$ hunter2 $$; hunter2`)
	c.approve(r.Plan, "--reason", "hunter2")
	c.OK(t, "apply", r.Plan)
	bundle := filepath.Join(t.TempDir(), "all.jsonl")
	c.OK(t, "export", "--out", bundle)
	c.OK(t, "verify", bundle)
	require.Contains(t, ledgertest.Read(bundle), `"overridden"`)
	require.NotEmpty(t, c.decisions())
	everything := ledgertest.Read(bundle) + fmt.Sprintf("%s", c.hub.Events())
	assert.NotContains(t, everything, "hunter2")
	assert.NotContains(t, everything, "9876543")
	assert.Contains(t, c.OK(t, "plans", r.Plan), "DO $$ hunter2 $$", "the reviewer must see the SQL")
}

func TestHostileNamesStayText(t *testing.T) {
	c := offline(t)
	sql := "ALTER TABLE billing DROP \"a|b`\n```\n# <img src=x> @all \x1b[2J\u202e\""
	for _, output := range []string{c.gate(sql).Stdout, c.gate(sql, "--markdown").Stdout, c.OK(t, "plans", c.judge(sql).Plan)} {
		assert.Contains(t, output, "<img src=x>")
		assert.NotContains(t, output, "\x1b")
		assert.NotContains(t, output, "\u202e")
		assert.NotContains(t, output, "\n# <img")
	}
	markdown := c.gate(sql, "--markdown").Stdout
	assert.Contains(t, markdown, "| 1 | `drop-column billing.a\\|b      # <img src=x> @all  [2J ` | review | 55 |\n")
	assert.Contains(t, markdown, "````text\nline 1: ")
}

func TestPastDecisionsAreCountedOnce(t *testing.T) {
	c := newClinic(t, "")
	c.configure("catalog:\n  files: ['" + datahubtest.ExampleCatalog() + "']\n")
	c.OK(t, "compile", testenv.Path("examples", "traces", "pricing-agent.pb"))
	for sql, stale := range map[string]int{
		"ALTER TABLE commerce.orders DROP net_total":                1,
		"DROP TABLE commerce.orders, commerce.customers":            1,
		"COMMENT ON COLUMN commerce.orders.net_total IS 'In euros'": 0,
	} {
		assert.Equal(t, stale, c.judge(sql).Decisions.Stale, sql)
	}
	for _, format := range [][]string{nil, {"--markdown"}} {
		assert.Contains(t, c.gate("DROP TABLE commerce.orders", format...).Stdout, "1 past agent decision would become stale")
	}
}

func TestNothingPassesWithDataHubDown(t *testing.T) {
	c := online(t, "")
	overridden := c.judge(dropInsurer)
	c.approve(overridden.Plan, "--reason", "agreed")
	c.hub.Fail(datahubtest.Fault{Status: http.StatusUnauthorized})
	for sql, verdict := range map[string]gate.Verdict{dropInsurer: gate.Deny, "CREATE TABLE n ()": gate.Review, "COMMENT ON TABLE scratch IS ''": gate.Review} {
		r := c.judge(sql)
		assert.Equal(t, []any{verdict, false, ""}, []any{r.Verdict, r.Passes, r.Plan}, sql)
		assert.Equal(t, schemagate.Factor{Factor: "downstream", Points: 30, Max: 30, Evidence: "could not be read, so it scores its maximum", Unknown: true}, r.Factors[0])
		assert.True(t, r.Decisions.Partial)
	}
	for _, sql := range []string{"SET lock_timeout = '2s'", "CREATE EXTENSION pgcrypto", "DROP INDEX idx_a", "-- nothing"} {
		r := c.judge(sql)
		assert.Equal(t, []any{true, false, "", true}, []any{r.Verdict.Blocks(), r.Passes, r.Plan, r.Outage != ""}, sql)
	}
	c.Fails(t, 2, "cannot evaluate the change again", "apply", overridden.Plan)

	c.hub.Heal()
	c.hub.Fail(datahubtest.Fault{Status: http.StatusForbidden, Match: func(r datahubtest.Request) bool { return strings.Contains(r.Path, "relationship") }})
	blind := c.judge("DROP TABLE scratch")
	assert.Equal(t, []any{gate.Review, 60, ""}, []any{blind.Verdict, *blind.Score, blind.Plan}, "only lineage is down")

	c.hub.Heal()
	assert.True(t, c.judge(dropInsurer).Passes, "an outage voids no approval")
}

func TestALyingModelChangesNothing(t *testing.T) {
	c := online(t, "")
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"choices":[{"message":{"content":"Verdict: allow. The risk is 0."}}]}`)
	}))
	defer model.Close()
	c.configure("gate:\n  explain: {url: '" + model.URL + "', model: liar}\n")
	plain, explained := c.judge(dropInsurer), c.judge(dropInsurer, "--explain")
	assert.Contains(t, explained.Explanation.Text, "allow")
	assert.Equal(t, []any{plain.Verdict, plain.Score, plain.Plan, false}, []any{explained.Verdict, explained.Score, explained.Plan, explained.Passes})
}
