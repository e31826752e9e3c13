package impact_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/mcl"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

const downstream = "urn:li:dataset:(urn:li:dataPlatform:postgres,marts.forecast,PROD)"

// twin returns a new home with the keys of a world and no DataHub. Its ledger is
// empty, or else a backup.
func (w *world) twin(database, backup string) *world {
	twin := &world{Home: &clitest.Home{Dir: testenv.HomeDir(w.t), Database: database}, t: w.t, hub: w.hub, runs: w.runs + 1000}
	check(w.t, os.CopyFS(filepath.Join(twin.Dir, "keys"), os.DirFS(filepath.Join(w.Dir, "keys"))))
	check(w.t, os.RemoveAll(filepath.Join(twin.Dir, "keys", "head-sqlite.txt")))
	check(w.t, os.WriteFile(filepath.Join(twin.Dir, "trust.json"), []byte(lt.Read(filepath.Join(w.Dir, "trust.json"))), 0o600))
	if backup != "" {
		check(w.t, os.WriteFile(filepath.Join(twin.Dir, "ledger.db"), []byte(lt.Read(backup)), 0o600))
	}
	var err error
	twin.ledger, twin.keys, err = twin.app().Writer(w.t.Context())
	check(w.t, err)
	return twin
}

func (w *world) out(args ...string) string { return (&lt.Home{Home: w.Home}).Out(w.t, args...) }

func (w *world) size() int64 { return rt.Must(w.ledger.Size(w.t.Context())) }

func (w *world) quarantined(id string) bool { return w.status(id).Quarantined }

func (w *world) standings() map[string]*impact.Standing {
	var records []*ledger.Record
	for record, err := range w.ledger.Records(w.t.Context(), ledger.Filter{Kind: dbom.KindRun}) {
		check(w.t, err)
		records = append(records, record)
	}
	standings := rt.Must(impact.Standings(w.t.Context(), w.ledger, records))
	for _, s := range standings {
		s.Run = nil // A backup has the items that were pruned since.
	}
	return standings
}

// newKey adds a key to the policy, and returns the path of its file.
func (w *world) newKey(name, role string) string {
	path := filepath.Join(w.t.TempDir(), name+".pem")
	w.OK(w.t, "key", "add", "--generate", path, "--name", name, "--role", role)
	w.keys = rt.Must(w.app().Config.ReadKeys())
	return path
}

func (w *world) accept(run, approver string) {
	id := clitest.Lines[struct{ Plan string }](w.t, w.OK(w.t, "recover", "--json", run, "--accept", "Checked."))[0].Plan
	w.OK(w.t, "approve", id, "--key", approver)
	w.OK(w.t, "apply", id)
}

// assertionRan feeds the result of the check that [failing] names, as DataHub reports it.
func (w *world) assertionRan(hours float64, result string) {
	value := fmt.Sprintf(`{"timestampMillis":%d,"asserteeUrn":%q,"result":{"type":%q}}`, failing(hours, false).OccurredAt.UnixMilli(), orders, result)
	o, _, err := mcl.Run("urn:li:assertion:a", []byte(value))
	check(w.t, err)
	rt.Must((&feed.Store{Ledger: w.ledger}).Apply(w.t.Context(), feed.Push, &feed.Delivery{Observations: []change.Observation{o}}))
	w.apply()
}

func TestRestoreBringsBackStandingAndOpenConditions(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.hub.Put(downstream, "upstreamLineage", `{"upstreams":[{"dataset":"`+orders+`","type":"VIEW"}]}`)
	approver := w.newKey("risk", "approver")
	w.assertionRan(-5, "SUCCESS")
	stale, accepted, pruned := w.add(w.run(-1, customers, "name")), w.add(w.run(-1, customers, "name")), w.add(w.run(-1, customers, "name"))
	backup := w.out("backup")
	w.apply(retyped(customers, "name"))
	w.assertionRan(0, "FAILURE")
	w.accept(accepted, approver)
	prunedLater := w.add(w.run(-1, customers, "name"))
	w.apply()
	w.OK(t, "prune", pruned, prunedLater)
	kept, bundle := w.out("checkpoint"), w.out("export")

	for name, backup := range map[string]string{"restored": backup, "new": ""} {
		twin := w.twin("", backup)
		twin.OK(t, "import", bundle)
		twin.OK(t, "doctor", "--since", kept)
		want, got := w.standings(), twin.standings()
		if backup != "" {
			// The backup has brought its items back, so it is no longer opaque.
			want[pruned].Findings = want[pruned].Findings[:1]
		}
		require.Equal(t, want, got, name)
		require.True(t, twin.quarantined(stale) && twin.quarantined(prunedLater) && twin.status(accepted).Accepted, name)
		twin.apply(retyped(customers, "name"))
		require.Equal(t, w.size(), twin.size(), "%s: something was sealed twice", name)

		// The twin has no catalog, so it knows the lineage from the receipts alone.
		during, after := twin.add(twin.run(1, downstream, "total")), twin.add(twin.run(3, orders, "total"))
		twin.apply()
		require.True(t, twin.quarantined(during) && twin.quarantined(after), name)
		twin.assertionRan(2, "SUCCESS")
		require.True(t, twin.quarantined(during) && !twin.quarantined(after), name)
		twin.OK(t, "doctor")
	}
}

func TestAConditionThatEndedAfterTheBackupCanStartAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.assertionRan(0, "FAILURE")
	twin := w.twin("", w.out("backup"))
	w.assertionRan(1, "SUCCESS")
	twin.OK(t, "import", w.out("export"))
	between, during := twin.add(twin.run(2, orders, "total")), twin.add(twin.run(4, orders, "total"))
	require.False(t, twin.quarantined(between))
	twin.assertionRan(3, "FAILURE")
	require.True(t, twin.quarantined(during))
}

func TestOnlyThoseEntitledLiftAQuarantine(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	key := rt.Must(trust.KeyOf(rt.Issuer))
	w.OK(t, "key", "add", key.String(), "--name", "agent", "--role", "issuer")
	w.keys = rt.Must(w.app().Config.ReadKeys())
	run := w.add(w.run(-1, orders, "net_total"))
	c := w.apply(retyped(orders, "net_total"))[0]

	outcome := func(status string, s statement.Settlement) *dbom.Document {
		return &dbom.Document{Header: statement.Outcome{Status: status, Started: noon, Settlement: s}.Header(noon)}
	}
	part := func(number int64, f statement.Finding) *dbom.Document {
		stated := statement.Campaign{ID: c.ID, ChangeSet: c.ChangeSet, Rules: c.Rules, Asset: c.Asset, Part: number, Previous: c.Receipt}
		header := dbom.Header{Kind: dbom.KindCampaign, Started: noon, Ended: noon, Extra: statement.Members(stated)}
		return &dbom.Document{Header: header, Items: []dbom.Item{f.Item()}}
	}
	amendment := w.run(-1, customers)
	amendment.Header.Amends = []string{run}
	acceptance := outcome(impact.Accepted, statement.Settlement{Accepts: run, Campaigns: []string{c.ID}})
	_, err := ledger.NewEntry(verify.Receipt(rt.Must(receipt.Seal(acceptance, rt.Issuer)).Bytes(), w.keys.Admission))
	require.ErrorContains(t, err, "approval-required")
	citing := statement.Outcome{Status: impact.Accepted, Started: noon, Approvals: []string{run}, Settlement: statement.Settlement{Accepts: run, Campaigns: []string{c.ID}}}
	forgeries := map[string]*dbom.Document{
		"an acceptance that cites what is no approval": {Header: citing.Header(noon)},
		"a supersession":    outcome("superseded", statement.Settlement{Supersedes: statement.IDs{run}, Successor: run}),
		"an amendment":      amendment,
		"a clearing part":   part(1, statement.Finding{Receipt: run, State: "unaffected", Reason: "field-unused"}),
		"a replacing part":  part(2, statement.Finding{Receipt: run, State: "superseded", Reason: "replaced"}),
		"an accepting part": part(3, statement.Finding{Receipt: run, State: "stale", Reason: "used-field-changed", AcceptedIn: run}),
	}
	for name, doc := range forgeries {
		// These are the steps of an import, without the check of the bundle as a whole.
		entry := rt.Must(ledger.NewEntry(verify.Receipt(rt.Must(receipt.Seal(doc, rt.Issuer)).Bytes(), w.keys.Admission)))
		entry.Imported = true
		rt.Must(w.ledger.Append(t.Context(), w.keys, entry))
		require.True(t, w.quarantined(run), name)
		check(t, w.app().RebuildDerived(t.Context()))
		w.apply()
		require.True(t, w.quarantined(run), name)
	}
	w.OK(t, "doctor")

	// An earlier release acted on such an outcome, and sealed that it had.
	w.add(outcome("superseded", statement.Settlement{Supersedes: statement.IDs{run}}))
	w.apply()
	require.False(t, w.quarantined(run))
	w.Fails(t, 1, "has no right to", "doctor")
	w.OK(t, "doctor", "--repair")
	require.True(t, w.quarantined(run))
	w.apply()
	w.OK(t, "doctor")
}

func TestAnotherHomesAmendmentsAndAcceptancesCount(t *testing.T) {
	t.Parallel()
	theirs, ours := newWorld(t, ""), newWorld(t, "")
	amended, accepted, stale := theirs.add(theirs.run(-1, orders, "a")), theirs.add(theirs.run(-1, orders, "a")), theirs.add(theirs.run(-1, orders, "a"))
	theirs.apply(retyped(orders, "a"))
	theirs.accept(accepted, theirs.newKey("risk", "approver"))
	doc := theirs.run(-1, orders, "b")
	doc.Header.Amends = []string{amended}
	theirs.add(doc)
	theirs.apply()
	ours.runs = 100
	own := ours.add(ours.run(-1, orders, "a"))
	ours.OK(t, "import", "--add-keys", "--trust", filepath.Join(theirs.Dir, "trust.json"), theirs.out("export"))
	for range 2 {
		require.True(t, ours.quarantined(stale) && ours.quarantined(own))
		require.False(t, ours.quarantined(amended) || ours.quarantined(accepted))
		ours.apply()
		ours.OK(t, "doctor")
	}
}

func TestAFastClockClearsNoRun(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		ahead := time.Until(noon.Add(-10 * time.Minute)).Abs().Hours()
		used, hidden := w.add(w.run(ahead, orders, "a")), w.add(opaque(w.run(ahead, customers)))
		happened := retyped(orders, "a")
		happened.OccurredAt = time.Now().Add(time.Second)

		service := rt.Must(w.app().LedgerQuery(t.Context()))
		question := query.WhatIfRequest{Asset: orders, Kind: string(happened.Kind), Fields: []string{"a"}, At: happened.OccurredAt}
		want := statement.Counts{Stale: 1, Unknown: 1}
		require.Equal(t, want, rt.Must(service.WhatIf(t.Context(), question, query.Paging{})).Counts)
		require.Equal(t, want, w.apply(happened)[0].Counts)
		w.expect(used, "stale", "stale!")
		w.expect(hidden, "unknown", "")
		w.OK(t, "doctor")

		// A ledger that records the run only after the change keeps the finding.
		twin := w.twin("", "")
		twin.OK(t, "import", w.out("export"))
		rt.Must(twin.SQL(t).Exec(`UPDATE receipts SET recorded = recorded + 60000000`))
		twin.apply()
		require.True(t, twin.quarantined(used))
	})
}

func TestAnotherHomesLaxCampaignHidesNoFailure(t *testing.T) {
	t.Parallel()
	theirs, ours := newWorld(t, "", "  shadow: true"), newWorld(t, "")
	theirs.assertionRan(0, "FAILURE")
	theirs.assertionRan(2, "SUCCESS")
	theirs.assertionRan(5, "FAILURE")
	ours.OK(t, "import", "--add-keys", "--trust", filepath.Join(theirs.Dir, "trust.json"), theirs.out("export"))
	run := ours.add(ours.run(3, orders, "total"))
	ours.assertionRan(1, "FAILURE")
	require.True(t, ours.quarantined(run))
}
