package schemagate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
)

// ran records a run of an agent that made one query. No two runs may have the same number.
func (c *clinic) ran(number int, agent, database, query string) {
	attribute := func(key, value string) string {
		return fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, key, value)
	}
	span := func(id, parent string, attributes ...string) string {
		return fmt.Sprintf(`{"traceId":"%032x","spanId":%q,"parentSpanId":%q,"name":"s","startTimeUnixNano":"1767225600000000000",`+
			`"endTimeUnixNano":"1767225601000000000","attributes":[%s]}`, number, id, parent, strings.Join(attributes, ","))
	}
	const root = "0000000000000001"
	c.OK(c, "compile", ledgertest.File(c, `{"resourceSpans":[{"scopeSpans":[{"spans":[`+
		span(root, "", attribute("gen_ai.operation.name", "invoke_agent"), attribute("gen_ai.agent.name", agent))+","+
		span("0000000000000002", root, attribute("db.system.name", "postgresql"), attribute("db.namespace", database), attribute("db.query.text", query))+`]}]}]}`))
}

// judgeAll judges files in one call.
func (c *clinic) judgeAll(scripts ...string) []schemagate.Report {
	args := []string{"gate", "sql", "--json", "--platform", "postgres", "--requester", "ci"}
	for _, sql := range scripts {
		args = append(args, ledgertest.File(c, sql))
	}
	result := c.Home.Run(args...)
	reports := clitest.Lines[schemagate.Report](c, result.Stdout)
	require.Len(c, reports, len(scripts), result.Stderr)
	return reports
}

func TestAgentsAreConsumers(t *testing.T) {
	c := offline(t)
	const drop = "ALTER TABLE scratch DROP total_cost"
	require.True(t, c.judge(drop).Passes)
	c.ran(1, "budgeter", "clinic", "SELECT total_cost FROM scratch")

	held := c.judge(drop)
	assert.Equal(t, gate.Review, held.Verdict)
	assert.Contains(t, held.Rules, "agent-consumer")
	assert.Contains(t, c.gate(drop, "--markdown").Stdout, "This changes `scratch.total_cost`, which 1 decision of `budgeter` used.")
	assert.False(t, c.judge("DELETE FROM scratch").Passes)
	assert.True(t, c.judge("ALTER TABLE scratch DROP note").Passes, "no agent read it")

	c.approve(held.Plan, "--reason", "agreed")
	c.ran(2, "budgeter", "clinic", "SELECT total_cost FROM scratch")
	assert.True(t, c.judge(drop).Passes, "an agent that goes on working ends no override")
	c.OK(t, "apply", held.Plan)
	c.ran(3, "auditor", "clinic", "SELECT total_cost FROM scratch")
	assert.False(t, c.judge(drop).Passes, "an agent that the reviewer did not see")

	pack := ledgertest.File(t, "pack: own\nkind: change\nrules:\n  - {id: many, verdict: deny, when: \"decisions.stale > 2 && 'auditor' in decisions.agents\"}\n")
	assert.Equal(t, gate.Deny, c.judge(drop, "--pack", pack).Verdict)
}

func TestAProductionTableIsHeldUntilItsReadersAreKnown(t *testing.T) {
	c := offline(t)
	const drop = "ALTER TABLE parking DROP plate"
	assert.Contains(t, c.judge(drop).Rules, "unknown-readers")
	c.ran(1, "counter", "clinic", "SELECT count(1) FROM parking")
	assert.Equal(t, gate.Warn, c.judge(drop).Verdict)
}

func TestHarmlessStatementsPassWhateverTheScore(t *testing.T) {
	c := offline(t)
	scripts := []string{
		"CREATE INDEX CONCURRENTLY ON patients (email)",
		"COMMENT ON COLUMN patients.email IS 'x'",
		"ALTER TABLE patients ADD ward text",
		"ALTER TABLE patients ADD floor int NOT NULL DEFAULT 0",
		"ALTER TABLE patients ADD wing text; UPDATE patients SET wing = email WHERE true",
		"ALTER TYPE mood ADD VALUE 'calm'",
		"UPDATE alembic_version SET version_num = 'b' WHERE alembic_version.version_num = 'a'; DELETE FROM public.flyway_schema_history",
		"DO $$ BEGIN ALTER TABLE patients ADD CONSTRAINT c UNIQUE (email); EXCEPTION WHEN duplicate_object THEN null; END $$",
		"GRANT SELECT ON patients TO r; REFRESH MATERIALIZED VIEW patients",
		"CREATE TABLE n (a int); ALTER TABLE n ADD b int NOT NULL, ENABLE ROW LEVEL SECURITY; REVOKE ALL ON n FROM PUBLIC; UPDATE n SET a = 1",
	}
	for i, r := range c.judgeAll(scripts...) {
		assert.Equal(t, gate.Allow, r.Verdict, scripts[i])
	}
}

func TestLaterFilesKnowWhatEarlierOnesMade(t *testing.T) {
	c := offline(t)
	const last = "ALTER TABLE n DROP a; ALTER TABLE billing DROP ward, DROP insurer"
	scripts := []string{"CREATE TABLE n (a int, b int); ALTER TABLE billing ADD ward text", "ALTER TABLE n DROP b; UPDATE billing SET ward = 'a'", last}
	reports := c.judgeAll(scripts...)
	assert.Equal(t, []gate.Verdict{gate.Allow, gate.Allow, gate.Review}, []gate.Verdict{reports[0].Verdict, reports[1].Verdict, reports[2].Verdict})
	c.approve(reports[2].Plan, "--reason", "agreed")
	c.OK(t, "apply", reports[2].Plan)
	assert.True(t, c.judgeAll(scripts...)[2].Passes)
	assert.False(t, c.judge(last).Passes, "alone, it changes a table that nothing confirms")
	assert.False(t, c.judgeAll("CREATE TABLE billing (a int)", "DROP TABLE billing")[1].Passes, "the catalog has it")
}

func TestWhatChangesAnswersIsHeld(t *testing.T) {
	c := offline(t)
	scripts := []string{
		"UPDATE parking SET plate = upper(plate)",
		"ALTER TABLE parking ADD x int; UPDATE parking SET x = 1, plate = ''",
		"REVOKE SELECT ON parking FROM agent",
		"REVOKE USAGE ON SCHEMA public FROM agent",
		"ALTER TABLE parking ENABLE ROW LEVEL SECURITY",
		"CREATE POLICY p ON patients USING (false)",
		"CREATE OR REPLACE VIEW parking AS SELECT 1",
		"REFRESH MATERIALIZED VIEW parking WITH NO DATA",
		"DROP FUNCTION fee(int)",
		"CREATE OR REPLACE FUNCTION fee(int) RETURNS int AS 'SELECT 0' LANGUAGE sql",
		"DO $$ BEGIN IF true THEN UPDATE parking SET plate = ''; END IF; END $$",
	}
	for i, r := range c.judgeAll(scripts...) {
		assert.Equal(t, gate.Review, r.Verdict, scripts[i])
		assert.Contains(t, r.Rules, "changed-answers", scripts[i])
		assert.Nil(t, r.Migration, scripts[i])
	}
	assert.Equal(t, []string{"unreadable-statement"}, c.judge("BEGIN;\n-- THIS OPERATION CANNOT BE WRITTEN AS SQL\nCOMMIT;").Rules)
	assert.Equal(t, gate.Warn, c.judge("ALTER TABLE patients ADD ward text NOT NULL").Verdict)
}

// The facts are those of the first release.
func TestPacksForReleasedFactsStillJudge(t *testing.T) {
	c := offline(t)
	pack := ledgertest.File(t, `pack: own
kind: change
replaces: [risk-medium, risk-high, production-table, unconfirmed-table, ambiguous-table]
rules:
  - id: no-writes
    verdict: deny
    when: >-
      change.operation == 'write-rows' && change.line > 0 && change.table != '' && change.resolution == 'resolved' && change.score >= 0
      && (change.breaking || !change.mismatch || change.cascade) && change.old_type == change.new_type && asset.production
      && size(lineage.production_models + lineage.dashboards) == 0
`)
	assert.Equal(t, gate.Deny, c.judge("UPDATE parking SET plate = ''", "--pack", pack).Verdict)
}
