package schemagate_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/derivedtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

func (c *clinic) plans() *plan.Service {
	a := rt.Must(app.Open(c.Dir, "--database="+c.Database, "--datahub=none"))
	c.Cleanup(func() { a.Close() })
	return rt.Must(a.Plans(c.Context(), nil))
}

func (c *clinic) derived() []audit.Derived {
	plans := c.plans()
	return []audit.Derived{plans.Derived(), schemagate.Derived(plans)}
}

func TestAnUpheldBlockSurvivesEditsAndImport(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		c := newClinic(t, database)
		c.configure("catalog:\n  files: ['" + clinicFile + "']\n")
		held := c.judge(dropInsurer)
		c.OK(t, "reject", held.Plan, "--key", c.reviewer)
		upheld := func() {
			t.Helper()
			report := c.judge(dropInsurer, "--requester", "someone else")
			require.Equal(t, []any{schemagate.Upheld, held.Plan, []string{"dba"}}, []any{report.State, report.Plan, report.Reviewers})
		}
		derived := c.derived()
		require.Empty(t, derivedtest.Differences(t, derived...))
		for _, edit := range []string{`DELETE FROM proposal_plans`, `UPDATE proposal_plans SET proposal = plan`, `DELETE FROM plan_bodies`} {
			derivedtest.Edit(t, c.Home, edit)
			require.NotEmpty(t, derivedtest.Differences(t, derived...), edit)
			derivedtest.Repair(t, derived...)
			upheld()
		}
		derivedtest.Edit(t, c.Home, `DELETE FROM proposal_plans`)
		upheld()

		c.OK(t, "key", "rotate", "dba", "--grace", "0s")
		require.Contains(t, c.gate(dropInsurer).Stdout, "upheld by dba.")
		c.Home = derivedtest.Imported(t, c.Home)
		upheld()
		require.Empty(t, derivedtest.Differences(t, c.derived()...))
	})
}

// expander stands in for PostgreSQL.
type expander struct{ plan.Executor }

func (expander) Evaluate(context.Context, *plan.File, plan.Step) error { return nil }

func (expander) Execute(context.Context, *plan.File, plan.Step, bool) (*plan.Result, error) {
	return &plan.Result{Status: schemagate.Expanded}, nil
}

func TestOverridesAndMigrationsFollowTheLog(t *testing.T) {
	c := offline(t)
	const rename = "ALTER TABLE billing RENAME COLUMN insurer TO payer;\n"
	c.approve(c.judge(dropInsurer).Plan, "--reason", "Nothing reads it.")
	renaming := c.judge(rename)
	c.approve(renaming.Migration.Plan)
	plans := c.plans()
	plans.Executors[schemagate.Kind] = expander{}
	rt.Must(plans.Apply(t.Context(), renaming.Migration.Plan, plan.Options{}))

	c.Home = derivedtest.Imported(t, c.Home)
	derivedtest.Repair(t, c.derived()...)
	require.Contains(t, c.OK(t, "plans", renaming.Migration.Plan), "finished")
	require.Equal(t, schemagate.Expanded, c.judge(rename).State)
	require.True(t, c.judge(dropInsurer, "--requester", "someone else").Passes)
}

func TestAnAuthorCannotApproveUnderTheirAddress(t *testing.T) {
	c := offline(t)
	c.reviewer += ".pat"
	c.OK(t, "key", "add", "--generate", c.reviewer, "--name", "pat@acme.test", "--role", "approver")
	refused := func(sql, requester string) {
		t.Helper()
		id := c.judge(sql, "--requester", requester).Plan
		c.Fails(t, 1, "self-approval", "approve", id, "--key", c.reviewer, "--reason", "Mine.", "--opening", c.reviewer+".opening")
		require.Contains(t, c.OK(t, "plans", id, "--json"), `"authenticated":"account:`)
	}
	refused(dropInsurer, "pat")
	c.configure("catalog:\n  files: ['" + clinicFile + "']\naliases:\n  pat@acme.test: [plee-gh]\n")
	refused("DROP TABLE billing;", "plee-gh")
}

func TestSQLIsEncryptedAndCanBeErased(t *testing.T) {
	c := offline(t)
	const canary = "canary-7f3a91"
	id := c.judge("-- " + canary + "\n" + dropInsurer).Plan
	require.False(t, derivedtest.OnDisk(t, c.Home, canary))
	require.Contains(t, c.OK(t, "plans", id), canary)

	var sealed []byte
	require.NoError(t, c.SQL(t).QueryRow(`SELECT sealed FROM plan_texts WHERE lower(hex(id)) = ?`, id[len("plan:sha256:"):]).Scan(&sealed))
	c.OK(t, "plans", id, "--erase")
	require.False(t, derivedtest.OnDisk(t, c.Home, string(sealed)))
	require.Contains(t, c.OK(t, "plans", id), "has been erased")
	require.Contains(t, c.OK(t, "plans", "--json"), "superseded")
	c.Fails(t, 2, "missing", "approve", id, "--key", c.reviewer)
	require.Empty(t, derivedtest.Differences(t, c.derived()...))
}
