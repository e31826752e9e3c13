//go:build integration

package schemagate_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestAnApprovedMigrationRunsInTwoPhases(t *testing.T) {
	c, url := online(t, ""), dbtest.Postgres(t)
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	run := func(sql string) error {
		_, err := conn.Exec(t.Context(), sql)
		return err
	}
	require.NoError(t, run(`CREATE TABLE billing (insurer text, room_number int, admitted_on date); CREATE TABLE appointments (id int);
		CREATE VIEW by_insurer AS SELECT insurer FROM billing`))
	const sql = `ALTER TABLE Billing DROP insurer, ALTER room_number TYPE smallint;
		ALTER TABLE billing RENAME admitted_on TO "x""; DROP TABLE billing; --"; ALTER TABLE appointments RENAME TO bookings`
	const oldUse = "INSERT INTO billing (insurer, room_number, admitted_on) VALUES ('a', 1, now()); SELECT id FROM appointments"
	const newUse = `SELECT "x""; DROP TABLE billing; --" FROM billing, bookings`

	held := c.judge(sql)
	expand := held.Migration.Plan
	c.Fails(t, 1, "no-approval", "apply", expand)
	c.approve(expand)
	c.configure("migrations:\n  databases:\n    - {datasets: clin, url: '" + url + "'}\n    - {datasets: clinic, environment: DEV, url: '" + url + "'}\n")
	c.Fails(t, 2, "add one under migrations.databases", "apply", expand)
	c.configure("migrations:\n  lock_timeout: 50ms\n  databases:\n    - {datasets: clinic, url: '" + url + "'}\n")
	require.NoError(t, run("BEGIN; LOCK appointments"))
	c.Fails(t, 2, "apply the plan again", "apply", expand)
	require.NoError(t, run("COMMIT"))
	c.configure("migrations:\n  lock_timeout: 1m\n  databases:\n    - {datasets: clinic, url: '" + url + "'}\n")
	assert.Contains(t, c.OK(t, "apply", expand), "expanded")
	require.NoError(t, run(oldUse+"; "+newUse))
	assert.Equal(t, []string{"RESOLVED"}, c.incidents())
	c.Fails(t, 1, "plan-changed", "apply", held.Plan)

	expanded := c.judge(sql)
	require.Equal(t, []any{false, schemagate.Expanded, "contract"}, []any{expanded.Passes, expanded.State, expanded.Migration.Phase})
	c.Fails(t, 1, "no-approval", "apply", expanded.Migration.Plan)
	c.Fails(t, 1, "irreversible", "approve", expanded.Migration.Plan, "--key", c.reviewer)
	c.approve(expanded.Migration.Plan, "--allow-effects")
	c.Fails(t, 1, "by_insurer depends", "apply", expanded.Migration.Plan)
	require.NoError(t, run(oldUse+"; DROP VIEW by_insurer"))

	contract := c.judge(sql).Migration.Plan
	c.approve(contract, "--allow-effects")
	c.OK(t, "apply", contract)
	require.NoError(t, run(newUse))
	require.Error(t, run(oldUse))
	assert.Equal(t, schemagate.Migrated, c.judge(sql).State)
	assert.Len(t, c.decisions(), 2)
}

func TestTheExampleWorkerAndServe(t *testing.T) {
	c := online(t, "")
	worker := filepath.Join(t.TempDir(), "schema-worker.exe")
	output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", worker, testenv.Path("examples", "schema-worker")).CombinedOutput()
	require.NoError(t, err, "%s", output)
	args := slices.Concat([]string{testenv.Path("examples", "schema-worker", "chores.json"), servetest.Binary(t), "gate", "mcp", "--requester", "worker"}, c.Flags())
	output, err = exec.Command(worker, args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, []string{"allow: ready", "review: waits", "review: waits", "review: waits", "deny: dropped"}, regexp.MustCompile(`\w+: \w+`).FindAllString(string(output), -1))
	assert.Equal(t, []string{"ACTIVE", "ACTIVE"}, c.incidents())

	// A process that cannot reach DataHub enters the decision, and serve finds it in the log.
	away := *c.Home
	away.DataHub = ""
	away.OK(t, "reject", regexp.MustCompile(`plan:\S+`).FindAllString(string(output), -1)[1], "--key", c.reviewer)
	servetest.StartIn(t, c.Home)
	servetest.Eventually(t, "the incident is resolved", func() bool { return slices.Contains(c.incidents(), "RESOLVED") })
}
