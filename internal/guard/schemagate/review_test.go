package schemagate_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

const (
	tier      = "urn:li:tag:Tier1"
	contained = "urn:li:tag:counterfoil-contained"
)

func TestOverride(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		c := online(t, database)
		datasets := c.hub.URNs("dataset")
		held := c.judge(dropInsurer)
		assert.ElementsMatch(t, []string{tier, contained}, c.tags(billing))
		again := c.judge(dropInsurer, "--requester", "someone else")
		assert.Equal(t, []any{held.Plan, held.Score, schemagate.Pending}, []any{again.Plan, again.Score, again.State}, "our tag and incident count for nothing")
		assert.Equal(t, []string{"ACTIVE"}, c.incidents())

		c.Fails(t, 1, "reason-required", "approve", held.Plan, "--key", c.reviewer)
		c.approve(held.Plan, "--reason", "The model no longer uses it.")
		assert.Equal(t, []string{tier}, c.tags(billing))
		assert.Equal(t, []string{"RESOLVED"}, c.incidents())
		require.Len(t, c.decisions(), 1)
		document := c.decisions()[0]
		assert.Equal(t, []string{"Decision"}, c.stored(document, "subTypes", "typeNames"))
		assert.Equal(t, []string{billing}, c.stored(document, "documentInfo", "relatedAssets.asset"))
		for _, fact := range []string{"drop-column billing.insurer", "55 of 100", "sensitive 25", "production-consumer", "`dba`", held.Plan, held.Receipt} {
			assert.Contains(t, c.stored(document, "documentInfo", "contents.text")[0], fact)
		}

		passed := c.judge(strings.ReplaceAll(dropInsurer, "\n", "\r\n"))
		assert.Equal(t, []any{true, gate.Review, held.Plan, []string{"dba"}}, []any{passed.Passes, passed.Verdict, passed.Plan, passed.Reviewers})
		c.OK(t, "apply", held.Plan)
		assert.True(t, c.judge(dropInsurer).Passes)
		assert.False(t, c.judge(dropInsurer+"DROP INDEX i;").Passes, "another change")

		c.addConsumer("clinic.reports.unpaid", billing)
		reopened := c.judge(dropInsurer)
		assert.Equal(t, []any{false, held.Score}, []any{reopened.Passes, reopened.Score}, "a consumer that the reviewer did not see")
		assert.NotEqual(t, held.Plan, reopened.Plan)
		assert.Len(t, c.hub.URNs("dataset"), len(datasets)+1)
		assert.Empty(t, c.hub.URNs("tag"))
	})
}

// signed is an approval with no reason, as another program might write it.
func (c *clinic) signed(id string) string {
	key, err := keyfile.ReadSigner(c.reviewer)
	require.NoError(c, err)
	decision := statement.Approval{Plan: id, Decision: statement.Approve, Scope: []int{1}, Expires: time.Now().Add(time.Hour), Requester: "ci", Approver: "dba"}
	sealed, err := receipt.Seal(&dbom.Document{Header: dbom.Header{Kind: dbom.KindApproval, Started: time.Now(), Ended: time.Now(), Extra: statement.Members(decision)}}, key)
	require.NoError(c, err)
	return ledgertest.File(c, string(sealed.Bytes()))
}

func TestAnOverrideNeedsAReasonAndAnotherPersonAndEnds(t *testing.T) {
	c := offline(t)
	own := c.judge("DROP TABLE appointments", "--requester", "dba")
	c.Fails(t, 1, "self-approval", "approve", own.Plan, "--key", c.reviewer, "--reason", "mine", "--opening", ledgertest.File(t))

	held := c.judge(dropInsurer)
	c.Fails(t, 1, "reason-required", "approve", held.Plan, "--from", c.signed(held.Plan))
	c.approve(held.Plan, "--reason", "agreed", "--expires", "1ns")
	assert.False(t, c.judge(dropInsurer).Passes, "expired")

	c.approve(held.Plan, "--reason", "agreed")
	c.OK(t, "apply", held.Plan)
	require.True(t, c.judge(dropInsurer).Passes)
	c.OK(t, "key", "revoke", "dba")
	assert.False(t, c.judge(dropInsurer).Passes, "revoked")
}

func TestUpholding(t *testing.T) {
	c := online(t, "")
	first, second := c.judge(dropInsurer), c.judge("DROP TABLE billing")
	c.OK(t, "reject", first.Plan, "--key", c.reviewer)
	assert.Equal(t, []string{"ACTIVE", "RESOLVED"}, c.incidents())
	assert.Contains(t, c.tags(billing), contained, "another review is open")
	c.OK(t, "reject", second.Plan, "--key", c.reviewer)

	again := c.judge(dropInsurer)
	assert.Equal(t, []any{false, schemagate.Upheld, first.Plan}, []any{again.Passes, again.State, again.Plan})
	assert.Equal(t, []string{"RESOLVED", "RESOLVED"}, c.incidents())
	assert.Equal(t, []string{tier}, c.tags(billing))
}

func TestNoApprovalUnlocksWhatHasBecomeCritical(t *testing.T) {
	c := online(t, "")
	held := c.judge(dropInsurer)
	c.approve(held.Plan, "--reason", "agreed")
	c.approve(held.Migration.Plan)
	c.hub.Put(billing, "ownership", `{"owners":[]}`)
	c.hub.Put("urn:li:incident:late", "incidentInfo", `{"type":"FRESHNESS","entities":["`+billing+`"],"created":{"time":1,"actor":"urn:li:corpuser:a"},
		"status":{"state":"ACTIVE","lastUpdated":{"time":1,"actor":"urn:li:corpuser:a"}}}`)
	denied := c.judge(dropInsurer)
	assert.Equal(t, []any{gate.Deny, 80, false}, []any{denied.Verdict, *denied.Score, denied.Passes})
	assert.ElementsMatch(t, []string{tier, "urn:li:tag:counterfoil-denied"}, c.tags(billing))
	c.Fails(t, 1, "plan-changed", "apply", held.Migration.Plan)
}

func TestAReviewEndsWhenTheConsumersHaveMoved(t *testing.T) {
	c := online(t, "")
	const sql = "ALTER TABLE appointments DROP ward"
	c.ran(1, "counter", "clinic", "SELECT count(1) FROM appointments")
	held := c.judge(sql)
	c.hub.Remove("urn:li:chart:(superset,41)")
	assert.Equal(t, gate.Warn, c.judge(sql).Verdict)
	assert.Equal(t, []string{"RESOLVED"}, c.incidents())
	assert.Equal(t, []string{"urn:li:tag:counterfoil-flagged"}, c.tags(ledgertest.Table("clinic.public.appointments")))
	c.Fails(t, 1, "plan-changed", "approve", held.Migration.Plan, "--key", c.reviewer)
	assert.Equal(t, "0 active incidents, 1 failing assertion", c.judge("DELETE FROM lab_results").Factors[4].Evidence)
}

func TestWhatDataHubMissedStaysPending(t *testing.T) {
	c := online(t, "")
	c.hub.Fail(datahubtest.Fault{Status: http.StatusForbidden, Match: datahubtest.Writes})
	result := c.gate(dropInsurer)
	assert.Equal(t, 1, result.Status)
	assert.Contains(t, result.Stderr, "DataHub has not been told")
	assert.Empty(t, c.incidents())
	c.hub.Heal()
	assert.Contains(t, c.Home.Run("doctor", "--quick").Stdout, "schema-review: the last attempt failed")
	c.judge("CREATE TABLE n ()")
	assert.NotContains(t, c.Home.Run("doctor", "--quick").Stdout, "schema-review")
	assert.Equal(t, []string{"ACTIVE"}, c.incidents())
	assert.Contains(t, c.tags(billing), contained)
}

func TestAnIncidentDoesNotWaitBehindATag(t *testing.T) {
	c := online(t, "")
	c.hub.Fail(datahubtest.Fault{Status: http.StatusForbidden, Match: func(r datahubtest.Request) bool { return r.Write && strings.HasSuffix(r.Path, "/dataset") }})
	assert.Contains(t, c.gate(dropInsurer).Stderr, "DataHub has not been told")
	assert.Equal(t, []string{"ACTIVE"}, c.incidents())
}

func TestATableThatOnlyTheFileHasIsNotCreatedInDataHub(t *testing.T) {
	c := offline(t)
	c.hub = datahubtest.New(t)
	c.DataHub = c.hub.URL
	c.judge(dropInsurer + "TRUNCATE parking")
	assert.Empty(t, c.hub.URNs(""))
}
