package impact_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/recompute"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

var histories = flag.Int("histories", 4, "how many random histories to recompute")

// recompute runs the rules again with nothing but the log's receipts, after an edit of each.
func (w *world) recompute(edit func(*receipt.Receipt) *receipt.Receipt) []*recompute.Report {
	log := recompute.NewLog(w.keys.Policy)
	var runs [][]byte
	check(w.t, ledger.EachParsed(w.ledger.Records(w.t.Context(), ledger.Filter{}), func(_ int64, r *receipt.Receipt) error {
		if r := edit(r); log.Add(r) {
			runs = append(runs, r.Bytes())
		}
		return nil
	}))
	return rt.Must(log.Recompute(w.t.Context(), func(yield func([]byte, error) bool) {
		for i := 0; i < len(runs) && yield(runs[i], nil); i++ {
		}
	}))
}

func unedited(r *receipt.Receipt) *receipt.Receipt { return r }

func codesOf(notes []recompute.Note) (codes []string) {
	for _, note := range notes {
		codes = append(codes, note.Code)
	}
	return codes
}

// expectAgreement returns what the last campaign's report leaves open.
func (w *world) expectAgreement() (notChecked []string) {
	w.t.Helper()
	for _, report := range w.recompute(unedited) {
		for _, d := range report.Differences {
			w.t.Errorf("%s\nsealed     %+v\nrecomputed %+v", d.Receipt, d.Sealed, d.Recomputed)
		}
		require.Empty(w.t, report.Reasons)
		require.True(w.t, report.Recomputed)
		notChecked = codesOf(report.NotChecked)
	}
	return notChecked
}

// settle adds an outcome that cites an approval, as one in a valid bundle does.
func (w *world) settle(status string, s statement.Settlement) {
	outcome := statement.Outcome{Status: status, Started: noon, Step: new(1), Approvals: []string{"an approval"}, Settlement: s}
	w.add(&dbom.Document{Header: outcome.Header(noon)})
}

// Runs arrive in any order, some with fast clocks, and are amended, superseded, accepted and pruned.
func TestRecomputingAgreesWhateverTheHistory(t *testing.T) {
	testenv.Long(t)
	for seed := range uint64(*histories) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w := quietWorld(t, "", []string{"", "  quarantine: [stale, at-risk, unknown]"}[seed%2])
			random, approver := rand.New(rand.NewPCG(seed, 2)), w.newKey("risk", "approver")
			docs := w.tangle(random, 60)
			ids := []string{w.add(docs[0])}
			w.recall(badTool)
			e := w.engine()
			random.Shuffle(len(docs)-1, func(i, j int) { docs[i+1], docs[j+1] = docs[j+1], docs[i+1] })
			for _, doc := range docs[1:] {
				if random.IntN(12) == 0 {
					doc.Header.Started = time.Now().Add(time.Duration(1+random.IntN(50)) * time.Minute)
					doc.Header.Ended = doc.Header.Started
				}
				ids = append(ids, w.add(doc))
				i := random.IntN(len(ids))
				switch step := random.IntN(24); {
				case step < 2:
					docs[i].Header.Amends, docs[i].Items = []string{ids[i]}, docs[i].Items[:len(docs[i].Items)-step*min(1, len(docs[i].Items)-1)]
					ids[i] = w.add(docs[i])
				case step < 4:
					w.settle("superseded", statement.Settlement{Supersedes: statement.IDs{ids[i]}, Answer: []string{"same", "changed", "unknown"}[random.IntN(3)]})
				case step == 4 && seed%4 > 1:
					w.OK(t, "prune", ids[i])
				case step == 5:
					check(t, e.Assess(t.Context()))
					if w.status(ids[i]).Quarantined {
						w.accept(ids[i], approver)
					}
				case step < 12:
					check(t, e.Assess(t.Context()))
				case step < 14:
					report := w.recompute(unedited)[0]
					require.NotEqual(t, recompute.Differs, report.Result, "while the engine is behind: %s", rt.Must(json.Marshal(report)))
				}
			}
			check(t, e.Assess(t.Context()))
			w.expectAgreement()
		})
	}
}

func TestRecomputingNeedsNoKey(t *testing.T) {
	w := quietWorld(t, "")
	query := func(column string) dbom.Item {
		return dbom.Item{Type: dbom.TypeDependency, Via: "db-span", Table: "orders", KeyCoverage: "complete", Keys: []string{w.keys.Commitment.Column(column)}}
	}
	foreign := w.turn(1, query("id"))
	foreign.Items[0].Salt = ""
	w.expectRecall(badTotals, map[string]string{
		w.add(w.turn(1, query("id"))): "field-unused", w.add(w.turn(1, query("net_total"))): "name-match", w.add(foreign): "name-match",
	})
	require.Equal(t, []string{"cause-claimed", "lineage-claimed", "digests-claimed"}, w.expectAgreement())
}

// Only the ledger knows that the second run was recorded before the first began.
func TestAFastClockThatClearsARunIsSealed(t *testing.T) {
	w := quietWorld(t, "")
	first := w.turn(0, tool("bad"))
	fast := w.turn(0)
	fast.Header.TraceID, fast.Header.SpanID = first.Header.TraceID, "00000000000000b2"
	fast.Header.Started, fast.Header.Ended = time.Now().Add(time.Hour), time.Now().Add(time.Hour)
	first.Header.Ended = time.Now().Add(time.Minute)
	w.add(first)
	w.recall(badTool)
	w.add(fast)
	require.Equal(t, statement.Counts{Stale: 1}, w.apply()[0].Counts)
	require.Contains(t, w.expectAgreement(), "recording-claimed")
}

func TestRecomputingNamesEachFault(t *testing.T) {
	w := quietWorld(t, "")
	a := w.turn(1, tool("bad"), dbom.Item{Type: dbom.TypeTool, Name: "refund", Effect: "irreversible"})
	origin := w.add(a)
	w.recall(badTool)
	follower := w.add(w.turn(2, follows(a)))
	behind := w.out("export")
	w.Fails(t, 2, "Behind       "+follower+" is at-risk", "verify", "--recompute", behind)
	w.apply()
	require.Contains(t, w.OK(t, "verify", "--recompute", w.out("export")), "run again on 2 runs, give its 2 findings and no other")

	header := func(name string, value any) func(*dbom.Document) {
		return func(doc *dbom.Document) {
			doc.Header.Extra[name] = statement.Members(map[string]any{name: value})[name]
		}
	}
	finding := func(id string, edit func(*statement.Finding)) func(*dbom.Document) {
		return func(doc *dbom.Document) {
			for i, item := range doc.Items {
				if f, _ := statement.ReadFinding(item); f.Receipt == id {
					edit(&f)
					doc.Items[i] = f.Item()
				}
			}
		}
	}
	drop := finding(follower, func(f *statement.Finding) { f.Receipt = "" })
	for name, test := range map[string]struct {
		edit func(*dbom.Document)
		want string
	}{
		"a dropped finding":         {drop, "finding-missing"},
		"a softer state":            {finding(origin, func(f *statement.Finding) { f.State = "at-risk" }), "finding-differs"},
		"a harsher state":           {finding(follower, func(f *statement.Finding) { f.State = "stale" }), "finding-differs"},
		"a false supersession":      {finding(origin, func(f *statement.Finding) { f.State, f.Reason = "superseded", "replaced" }), "finding-differs"},
		"a release with no outcome": {finding(follower, func(f *statement.Finding) { f.AcceptedIn = origin }), "finding-differs"},
		"another chain":             {finding(follower, func(f *statement.Finding) { f.Chain[0] = follower }), "finding-differs"},
		"a hidden refund":           {finding(origin, func(f *statement.Finding) { f.Irreversible = nil }), "finding-differs"},
		"false counts":              {header("counts", statement.Counts{}), "counts-differ"},
		"the first rules":           {header("rules", 1), "terms-differ"},
		"later rules":               {header("rules", 99), "unknown-rules"},
		"no cause":                  {header("changes", []int{}), "campaign-incomplete"},
		"a low log size":            {func(doc *dbom.Document) { drop(doc); header("log_size", 0)(doc) }, "campaign-behind"},
		"another cause later": {func(doc *dbom.Document) {
			if statement.ReadCampaign(doc.Header).Part > 0 {
				header("recall", statement.Recall{Tool: "other"})(doc)
			}
		}, "terms-differ"},
	} {
		previous := ""
		report := w.recompute(func(r *receipt.Receipt) *receipt.Receipt {
			if r.Header().Kind != dbom.KindCampaign {
				return r
			}
			doc := &dbom.Document{Header: r.Header()}
			for _, item := range r.Items() {
				doc.Items = append(doc.Items, item)
			}
			header("previous", previous)(doc)
			test.edit(doc)
			forged := rt.Must(receipt.Seal(doc, w.keys.Issuer))
			previous = forged.ID()
			return forged
		})[0]
		require.Contains(t, codesOf(report.Reasons), test.want, name)
	}
	for kind, want := range map[string]string{dbom.KindRun: "withheld-without-record", dbom.KindCampaign: "campaign-incomplete"} {
		report := w.recompute(func(r *receipt.Receipt) *receipt.Receipt {
			if r.Header().Kind == kind {
				return rt.Must(r.Disclose())
			}
			return r
		})[0]
		require.Equal(t, []string{want}, codesOf(report.Reasons))
	}
	w.OK(t, "prune", origin)
	w.Fails(t, 0, "pruned: 1; findings that lead through them: 1 [pruned-runs]", "verify", "--recompute", w.out("export"))
}

func TestACampaignOfTheFirstRulesIsNotRecomputed(t *testing.T) {
	w, lines := vectorWorld(t)
	w.addSealed(lines[:4]...)
	report := w.recompute(unedited)[0]
	require.Equal(t, []any{recompute.Agrees, false, []string{"first-rules"}}, []any{report.Result, report.Recomputed, codesOf(report.NotChecked)})
}

func TestAProofForOneRunWithholdsOtherFindings(t *testing.T) {
	w := quietWorld(t, "")
	var ids []string
	for range 40 {
		ids = append(ids, w.add(w.turn(1, tool("bad"))))
	}
	c := w.recall(impact.RecallRequest{Tool: "bad", Reason: "It rounds."})
	named := func(args ...string) (found []string) {
		bundle := w.OK(t, slices.Concat([]string{"export", "--out", "-"}, args)...)
		return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !strings.Contains(bundle, id) })
	}
	require.Equal(t, []string{ids[7], ids[30]}, named(ids[7], ids[30]))
	require.Equal(t, ids, named(ids[7], "--all-findings"))
	require.Equal(t, ids, named(c.Receipt))

	small := w.out("export", ids[7])
	require.Contains(t, w.OK(t, "verify", small), "flagged (stale) by "+c.Receipt)
	other, policy := clitest.New(t, ""), w.out("trust", "export")
	other.Fails(t, 1, "--all-findings", "import", "--trust", policy, "--add-keys", small)
	other.OK(t, "import", "--trust", policy, "--add-keys", w.out("export", ids[7], "--all-findings"))
	other.Fails(t, 1, "stale", "status", ids[7])
}
