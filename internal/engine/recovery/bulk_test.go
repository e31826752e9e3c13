package recovery_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// A fleet has many runs that read the orders table, and no DataHub.
type fleet struct {
	testing.TB
	*lt.Home
	approver string
	key      *dbom.CommitmentKey
	runs     int
}

func newFleet(t testing.TB, database string) *fleet {
	return fleetIn(t, lt.New(t, database), "risk")
}

func fleetIn(t testing.TB, home *lt.Home, approver string) *fleet {
	f := &fleet{TB: t, Home: home, approver: filepath.Join(t.TempDir(), "approver.pem")}
	f.OK(t, "key", "add", "--generate", f.approver, "--name", approver, "--role", "approver")
	f.key = f.Keys().Commitment
	return f
}

func (f *fleet) run(agent string, at time.Time, refs ...string) *dbom.Document {
	f.runs++
	doc := datahubtest.Run(agent, f.runs, datahubtest.Orders)
	doc.Header.Started, doc.Header.Ended, doc.Header.Profile = at, at, 2
	for _, ref := range refs {
		doc.Header.Refs = append(doc.Header.Refs, f.key.Ref(ref))
	}
	slices.Sort(doc.Header.Refs)
	return doc
}

func (f *fleet) add(agent string, at time.Time, refs ...string) string {
	return f.Add(f, f.run(agent, at, refs...))[0]
}

func (f *fleet) addMany(n int) []string {
	docs := make([]*dbom.Document, n)
	for i := range docs {
		docs[i] = f.run("pricing", before)
	}
	return f.Add(f, docs...)
}

// redefine opens a campaign for the runs from before changedAt, and returns its id.
func (f *fleet) redefine() string {
	set := rt.Must(change.NewSet(change.Change{Asset: datahubtest.Orders, Kind: change.DefinitionChanged, OccurredAt: changedAt}))
	rt.Must(feed.AddSets(f.Context(), f.Ledger, "test", set))
	f.Run("campaigns", "--drain")
	return rt.Must(impact.Campaigns(f.Context(), f.Ledger, impact.Selection{}))[0].ID
}

func (f *fleet) approved(args ...string) string {
	f.Helper()
	id := clitest.Lines[planned](f, f.OK(f, append([]string{"--json", "recover"}, args...)...))[0].Plan
	f.OK(f, "approve", id, "--key", f.approver)
	return id
}

func (f *fleet) held(campaign string) (ids []string) {
	require.NoError(f, impact.Findings(f.Context(), f.Ledger, campaign, false, func(finding impact.Finding) error {
		if finding.Quarantined {
			ids = append(ids, finding.Receipt)
		}
		return nil
	}))
	return ids
}

func (f *fleet) verifies() {
	f.Helper()
	f.OK(f, "verify", "--complete", f.Out(f, "export"))
	f.OK(f, "doctor")
}

func TestFiltersChooseSomeOfACampaignsRuns(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	early, late := f.add("faq", before.Add(-time.Hour)), f.add("faq", before)
	first, second := f.add("refund", before, "order-1"), f.add("refund", before, "order-2")
	f.add("faq", after)
	campaign := f.redefine()

	f.Fails(t, 1, "the filters match no run", "recover", campaign, "--agent", "nobody", "--accept", "Fine.")
	f.Fails(t, 1, "the filters match no run", "recover", campaign, "--state", "unknown", "--accept", "Fine.")
	f.Fails(t, 2, "stale", "recover", campaign, "--state", "stail", "--accept", "Fine.")
	f.Fails(t, 2, "--agent is empty", "recover", campaign, "--agent", "", "--accept", "Fine.")
	f.Fails(t, 2, "--until", "recover", campaign, "--until", "", "--accept", "Fine.")
	f.Fails(t, 2, "give a campaign's id", "recover", first, "--agent", "faq", "--accept", "Fine.")
	f.OK(t, "apply", f.approved(campaign, "--agent", "faq", "--until", before.Add(-time.Minute).Format(time.RFC3339), "--accept", "Fine."))
	require.Equal(t, []string{late, first, second}, f.held(campaign), "only %s is accepted", early)
	f.OK(t, "apply", f.approved(campaign, "--ref", "order-2", "--accept", "Fine."))
	require.Equal(t, []string{late, first}, f.held(campaign))
}

func TestLinkByRef(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	paired, twice := f.add("refund", before, "order-1", "customer-1"), f.add("refund", before, "order-1", "customer-1")
	left := []string{
		f.add("refund", before), f.add("refund", before, "order-2", "customer-1"), f.add("refund", before, "order-3"), f.add("refund", before, "order-4"),
		f.add("refund", before.Add(time.Minute), "order-4"),
	}
	latest := f.add("refund", after.Add(time.Minute), "order-1", "customer-1")
	f.add("refund", after, "order-1", "customer-1")
	failed := f.run("refund", after.Add(2*time.Minute), "order-1", "customer-1")
	failed.Header.Status = dbom.StatusError
	f.Add(t, failed)
	f.add("shipping", after, "order-3")
	campaign := f.redefine()

	f.Fails(t, 2, "only by ref", "recover", campaign, "--link-by", "trace")
	f.Fails(t, 1, "no-successor", "recover", left[0], "--link-by", "ref")
	notes := f.Home.Run("recover", campaign, "--link-by", "ref", "--dry-run").Stderr
	for _, id := range left {
		require.Contains(t, notes, "Left out "+id)
	}
	f.OK(t, "apply", f.approved(campaign, "--link-by", "ref"))
	require.Equal(t, left, f.held(campaign))
	for _, id := range []string{paired, twice} {
		f.Fails(t, 1, "succeeded by "+latest, "status", id)
	}
	f.verifies()
}

func TestARunThatWasSettledSeparatelyIsSkipped(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	runs := f.addMany(4)
	campaign := f.redefine()
	all := f.approved(campaign, "--accept", "Checked.")
	f.OK(t, "apply", f.approved(runs[0], "--accept", "Fine."))
	f.OK(t, "apply", f.approved(runs[3], "--link", f.add("pricing", after)))

	f.OK(t, "apply", all, "--dry-run")
	var ended []string
	for _, s := range clitest.Lines[planned](t, f.OK(t, "--json", "apply", all))[0].Steps {
		ended = append(ended, s.Status+" "+s.Cause)
	}
	require.Equal(t, []string{"skipped already-settled", "accepted ", "accepted ", "skipped already-settled"}, ended)
	require.Empty(t, f.held(campaign))
	f.verifies()
}

func TestAnAmendedRunIsSkippedAndStaysInQuarantine(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	runs := f.addMany(2)
	campaign := f.redefine()
	all := f.approved(campaign, "--accept", "Checked.")
	doc := f.run("pricing", before)
	doc.Header.Amends = runs[:1]
	amendment := f.Add(t, doc)
	f.Fails(t, 1, "run-amended", "apply", all)
	require.Equal(t, amendment, f.held(campaign))
}

func TestAPlanThatIsCutShortBetweenBatchesGoesOn(t *testing.T) {
	testenv.Nightly(t)
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		f := newFleet(t, database)
		runs := f.addMany(1010)
		campaign := f.redefine()
		all := f.approved(campaign, "--accept", "Checked.")

		a := rt.Must(app.Open(f.Dir, "--database="+database, "--datahub=none"))
		defer a.Close()
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		_, err := rt.Must(a.Plans(ctx, nil)).Apply(ctx, all, plan.Options{Ended: func(plan.Progress, *plan.Refusal) { stop() }})
		require.ErrorContains(t, err, "step 1001")
		require.Equal(t, 1000, f.Count(t, `receipts WHERE kind = 'outcome'`))

		f.OK(t, "apply", f.approved(runs[1005], "--accept", "Fine."))
		f.OK(t, "apply", all)
		require.Equal(t, len(runs)+1, f.Count(t, `receipts WHERE kind = 'outcome'`))
		require.Empty(t, f.held(campaign))
		f.verifies()
	})
}

// chains returns conversations of 20 turns with 12 items. The first turn of each calls a bad model.
func (f *fleet) chains(runs int, model string) []*dbom.Document {
	docs := make([]*dbom.Document, runs)
	for i := range docs {
		items := rt.Run(i, 11).Items
		if i%20 == 0 {
			items[0] = dbom.Item{Type: dbom.TypeModel, Name: model}
		}
		docs[i] = f.turn(fmt.Sprint(model, "-", i/20), before.Add(time.Duration(i%20)*time.Minute), items...)
	}
	return docs
}

// BenchmarkAccept times apply among a crowd, until the 10,000 runs of a recall have left
// quarantine. The baseline signs, checks and appends those runs, and does nothing else.
func BenchmarkAccept(b *testing.B) {
	const runs = 10_000
	crowd := lt.NewCrowd(b, 2000)
	var baseline time.Duration
	for b.Loop() {
		b.StopTimer()
		// A kept crowd has the runs and keys of earlier rounds.
		size := int(rt.Must(crowd.Ledger.Size(b.Context())))
		name := fmt.Sprint("round-", size)
		f := fleetIn(b, crowd.Home, name)
		f.runs = size
		docs, started := f.chains(runs, name), time.Now()
		f.Add(b, docs...)
		baseline += time.Since(started)
		campaign := f.recall("--model", name)
		require.Len(b, f.held(campaign), runs)
		all := f.approved(campaign, "--accept", "Checked.")
		b.StartTimer()
		f.OK(b, "apply", all)
		b.StopTimer()
		require.Empty(b, f.held(campaign))
		b.StartTimer()
	}
	b.ReportMetric(float64(baseline)/float64(b.N), "baseline-ns/op")
}
