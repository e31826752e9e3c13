package audit_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A round of these tests has three turns.
const day, periodDays = 24 * time.Hour, 6

// A calendar runs a home's routine audit day by day.
type calendar struct {
	*lt.Home
	derived []audit.Derived
	now     time.Time
}

// newCalendar has done the first audit, which reads everything.
func newCalendar(t *testing.T, h *lt.Home, derived ...audit.Derived) *calendar {
	t.Helper()
	c := &calendar{Home: h, derived: derived, now: time.Now()}
	first := c.next(t)
	require.NoError(t, first.Err())
	require.Equal(t, first.Receipts, first.Read)
	return c
}

// process returns the routine of a process that has just started.
func (c *calendar) process() *audit.Routine {
	return &audit.Routine{Ledger: c.Ledger, Policy: c.Config.ReadPolicy, Derived: c.derived, Interval: day, Period: periodDays * day, LeastShare: 4}
}

// next has a new process do the next day's audit.
func (c *calendar) next(t *testing.T) *audit.Report { return c.nextIn(t, c.process()) }

func (c *calendar) nextIn(t *testing.T, r *audit.Routine) *audit.Report {
	t.Helper()
	c.now = c.now.Add(day)
	report, err := r.Run(t.Context(), c.now)
	require.NoError(t, err)
	require.NotNil(t, report)
	return report
}

// finds returns the first problems within the period, as text.
func (c *calendar) finds(t *testing.T) string {
	t.Helper()
	for range periodDays {
		if report := c.next(t); report.Problems.Count > 0 {
			return fmt.Sprint(report.Problems.First)
		}
	}
	return ""
}

func (c *calendar) problems(t *testing.T) int {
	return rt.Must(audit.Last(t.Context(), c.Ledger)).Problems
}

// backup returns what restores some tables, and the calendar.
func (c *calendar) backup(t *testing.T, tables ...string) (restore func()) {
	then, undo := c.now, ""
	for _, table := range tables {
		c.Exec(t, fmt.Sprintf(`CREATE TABLE old_%s AS SELECT * FROM %[1]s`, table))
		undo += fmt.Sprintf(`DELETE FROM %s; INSERT INTO %[1]s SELECT * FROM old_%[1]s;`, table)
	}
	return func() {
		c.Exec(t, undo)
		c.now = then
	}
}

var logTables = []string{"receipts", "terms", "log_nodes", "log_head"}

func filled(t *testing.T, database string, receipts int) (*calendar, []string) {
	h := lt.New(t, database)
	ids := h.Fill(t, receipts)
	return newCalendar(t, h), ids
}

func TestTheRoutineReadsWhatIsNewAndAShare(t *testing.T) {
	t.Parallel()
	c, _ := filled(t, "", 30)
	require.EqualValues(t, 10, c.next(t).Read)
	require.Nil(t, rt.Must(c.process().Run(t.Context(), c.now.Add(day/2))), "another replica has nothing to do")
	c.Fill(t, 6)
	require.EqualValues(t, 6+10, c.next(t).Read)
	c.now = c.now.Add(day)
	require.EqualValues(t, 10+12, c.next(t).Read, "a missed day is made up, here in the next round")
	c.now = c.now.Add(1000 * day)
	require.EqualValues(t, 24+36, c.next(t).Read, "one whole round makes up for any number")
	c.now = c.now.Add(-2000 * day)
	require.EqualValues(t, 12, c.next(t).Read, "a clock that was ahead does not suspend it")
	require.Zero(t, c.problems(t))
}

func TestTheRoutineFindsAnEditOfWhatIsNewAtOnce(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		c, _ := filled(t, database, 21)
		c.Fill(t, 14)
		restore := c.backup(t, append(logTables, "audit_progress")...)
		for statement, want := range map[string]string{
			`DELETE FROM receipts WHERE seq = 33`:                  `log-mismatch.*position 33 .*row-deleted`,
			`UPDATE receipts SET started = 1 WHERE seq = 22`:       `position 22 .*row-edited`,
			`DELETE FROM terms WHERE seq = 34 AND term = 'orders'`: `position 34 .*bad-index`,
			`UPDATE receipts SET seq = 99 WHERE seq = 23; UPDATE receipts SET seq = 23 WHERE seq = 24; UPDATE receipts SET seq = 24 WHERE seq = 99`: `log-mismatch`,
		} {
			c.Exec(t, statement)
			require.Regexp(t, want, fmt.Sprint(c.next(t).Problems.First), statement)
			restore()
		}
	})
}

func TestAProblemStandsUntilARoundOrDoctorFindsItMended(t *testing.T) {
	t.Parallel()
	c, _ := filled(t, "", 30)
	c.Exec(t, `UPDATE receipts SET started = started + 1 WHERE seq = 0`)
	require.Error(t, c.next(t).Err())
	c.Exec(t, `UPDATE receipts SET started = started - 1 WHERE seq = 0`)
	for range 4 {
		require.NoError(t, c.next(t).Err())
		require.Equal(t, 1, c.problems(t))
	}
	c.next(t)
	require.Zero(t, c.problems(t))

	// The round has the sums of an index that the repair replaces.
	c.Exec(t, `DELETE FROM terms WHERE seq = 3`)
	c.next(t)
	c.OK(t, "doctor", "--repair")
	require.Empty(t, c.finds(t))
}

func TestTheSavedPositionCannotBlindTheRoutine(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		c, _ := filled(t, database, 30)
		c.next(t)
		restore := c.backup(t, "audit_progress")
		c.Exec(t, `UPDATE receipts SET started = 1 WHERE seq = 2`)
		for statement, want := range map[string]string{
			`UPDATE audit_progress SET body = replace(body, '"Read":10', '"Read":20')`: `bad-progress.*row-edited`,
			`UPDATE audit_progress SET tag = ''`:                                       `bad-progress.*row-edited`,
			`UPDATE audit_progress SET sums = NULL`:                                    `bad-progress.*row-edited`,
			`DELETE FROM audit_progress`:                                               `row-edited`,
		} {
			c.Exec(t, statement)
			require.Regexp(t, want, fmt.Sprint(c.next(t).Problems.First), statement)
			restore()
		}

		// The same good position is put back each day, before a new process.
		var found error
		for days := range time.Duration(3) {
			restore()
			c.now = c.now.Add(days * day)
			found = c.next(t).Err()
		}
		require.ErrorContains(t, found, "row-edited")

		c.Exec(t, `UPDATE audit_progress SET body = replace(body, '"Count":1', '"Count":0')`)
		c.Fails(t, 1, "bad-progress", "doctor", "--quick")
	})
}

func TestARunningRoutineNoticesARestore(t *testing.T) {
	t.Parallel()
	c, _ := filled(t, "", 20)
	restore, running := c.backup(t, append(logTables, "audit_progress")...), c.process()
	c.Fill(t, 5)
	require.NoError(t, c.nextIn(t, running).Err())
	restore()
	require.Regexp(t, `bad-progress.*rolled-back`, fmt.Sprint(c.nextIn(t, running).Problems.First))
}

func TestTheRoutineNoticesALogRewrittenWithItsOwnKeys(t *testing.T) {
	t.Parallel()
	for _, leastShare := range []int64{4, 100} {
		c, _ := filled(t, "", 20)
		restore, r := c.backup(t, logTables...), c.process()
		r.LeastShare = leastShare
		c.Fill(t, 5)
		require.NoError(t, c.nextIn(t, r).Err())
		restore()
		c.OK(t, "key", "accept-head")
		lt.Open(t, c.Home.Home).Add(t, c.NextRun(1), c.NextRun(1), c.NextRun(1), c.NextRun(1), c.NextRun(1), c.NextRun(1))
		c.now = c.now.Add(day)
		for range 2 {
			require.ErrorContains(t, c.nextIn(t, r).Err(), "[fork]")
		}
		require.Contains(t, c.OK(t, "doctor", "--repair"), "cleared what serve had found")
		require.Zero(t, c.problems(t))
		require.NoError(t, c.nextIn(t, r).Err())
	}
}

func TestAnInterruptedAuditGoesOnWhereItWas(t *testing.T) {
	t.Parallel()
	h := lt.New(t, "")
	h.Fill(t, 30)
	c := &calendar{Home: h, now: time.Now()}
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	first := c.process()
	first.Policy = func() (*trust.Policy, error) {
		if h.Count(t, `audit_progress WHERE body LIKE '%"Read":14%'`) > 0 {
			kill()
		}
		return h.Config.ReadPolicy()
	}
	_, err := first.Run(ctx, c.now)
	require.ErrorIs(t, err, context.Canceled)
	require.Nil(t, rt.Must(audit.Last(t.Context(), h.Ledger)))
	rest := rt.Must(c.process().Run(t.Context(), c.now))
	require.NoError(t, rest.Err())
	require.EqualValues(t, 16, rest.Read)
}

func TestPruningDuringARoundIsNoProblem(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		c, ids := filled(t, database, 30)
		c.next(t)
		fresh := c.Fill(t, 9)
		c.OK(t, "prune", ids[1], ids[25], fresh[0])
		require.Empty(t, c.finds(t))
		c.Exec(t, `DELETE FROM audit_prunings`)
		require.Empty(t, c.finds(t))
		require.Positive(t, c.Count(t, "audit_prunings"))
		// A pruning excuses a receipt's index rows for one round only.
		c.Exec(t, `INSERT INTO terms (kind, term, seq) VALUES (4, 'forged', 1)`)
		require.Regexp(t, `position 1 .*bad-index`, c.finds(t))
	})
}

func TestTablesGetEveryShareWhicheverProcessTakesTheTurn(t *testing.T) {
	t.Parallel()
	var shares []string
	var failure error
	feature := audit.Derived{
		Name:  "feature",
		Check: func(context.Context, func(string)) error { return nil },
		CheckShare: func(_ context.Context, s audit.Share, _ func(string)) error {
			shares = append(shares, fmt.Sprint(s))
			return failure
		},
	}
	h := lt.New(t, "")
	h.Fill(t, 30)
	c := newCalendar(t, h, feature)
	c.next(t)
	h.Fill(t, 3)
	without := c.process()
	without.Derived = nil
	for range 3 {
		c.nextIn(t, without)
	}
	rt.Must(c.process().Run(t.Context(), c.now))
	require.Equal(t, "{30 30 0} {0 10 30} {30 33 0} {10 30 30} {0 11 33}", strings.Join(shares, " "))

	// What always fails is no outage, and must not stop the rounds.
	failure = errors.New("a row is damaged")
	c.now = c.now.Add(day)
	for range 4 {
		_, err := c.process().Run(t.Context(), c.now)
		require.ErrorIs(t, err, failure)
		require.Zero(t, c.problems(t))
	}
	require.ErrorContains(t, rt.Must(c.process().Run(t.Context(), c.now)).Err(), "a row is damaged")
}

func TestTheRoutineFindsAnEditedStanding(t *testing.T) {
	t.Parallel()
	h := lt.NewSite(t, "")
	run := func(n int) {
		doc := datahubtest.Run("pricing", n, datahubtest.Orders)
		doc.Header.Started, doc.Header.Ended = lt.Noon, lt.Noon
		h.Add(t, doc)
	}
	run(100)
	deprecation := change.Change{Asset: datahubtest.Orders, Kind: change.Deprecated, Cause: change.CauseDeprecation, OccurredAt: lt.Noon.Add(-time.Hour)}
	rt.Must(feed.AddSets(t.Context(), h.Ledger, "test", rt.Must(change.NewSet(deprecation))))
	h.Run("campaigns", "--drain")
	run(101)
	h.Run("campaigns", "--drain")
	for n := range 20 {
		h.Add(t, datahubtest.Run("other", 200+n, lt.Table("other")))
	}
	h.Run("campaigns", "--drain")
	c := newCalendar(t, h.Home, rt.Must(h.App(t).StandingDerived(t.Context()))...)
	c.next(t)
	var earlierBody []byte
	rt.Must(h.Ledger.Read(t.Context()).Row(`SELECT body FROM campaigns`, nil, &earlierBody))

	run(102)
	h.Exec(t, `CREATE TABLE behind AS SELECT * FROM audit_progress; UPDATE cursors SET seq = (SELECT size FROM log_head) WHERE name = 'impact log'`)
	require.ErrorContains(t, c.next(t).Err(), "has passed over")
	h.Exec(t, `DELETE FROM audit_progress; INSERT INTO audit_progress SELECT * FROM behind; UPDATE cursors SET seq = seq - 1 WHERE name = 'impact log'`)
	c.now = c.now.Add(-day)
	h.Run("campaigns", "--drain")

	restore := c.backup(t, "audit_progress", "campaigns", "findings")
	const newest = ` WHERE run = (SELECT max(run) FROM findings)`
	for _, statement := range []string{`DELETE FROM findings` + newest, `UPDATE findings SET state = 'unaffected'` + newest} {
		h.Exec(t, statement)
		require.ErrorContains(t, c.next(t).Err(), "[bad-table]", "a new finding is checked at once")
		restore()
	}
	for _, statement := range []string{
		`DELETE FROM findings WHERE run = 0`,
		`INSERT INTO findings (campaign, run, part, state, body) SELECT campaign, 9, part, state, body FROM findings WHERE run = 0`,
		`DELETE FROM findings; DELETE FROM campaigns`,
	} {
		h.Exec(t, statement)
		require.Contains(t, c.finds(t), "[bad-table]", statement)
		restore()
	}
	require.Empty(t, c.finds(t))

	// The rows agree with each other, and with the campaign as it was before its last part.
	h.Exec(t, `DELETE FROM findings`+newest)
	h.Exec(t, `UPDATE campaigns SET quarantined = quarantined - 1, body = $1`, earlierBody)
	require.Contains(t, c.finds(t), "[bad-table]")
}
