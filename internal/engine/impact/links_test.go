package impact_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

var badTool = impact.RecallRequest{Tool: "bad"}

func memory(store, access string) dbom.Item {
	return dbom.Item{Type: dbom.TypeDependency, Via: "memory", Name: store, Access: access}
}

func follows(doc *dbom.Document) dbom.Item { return link(dbom.LinkFollows, doc.Header.TraceID) }

func TestEachLink(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		w := quietWorld(t, database)
		chat := link(dbom.LinkConversation, "c1")
		a := w.turn(1, dbom.Item{Type: dbom.TypeTool, Name: "bad", CallID: "k1"}, chat, memory("notes", dbom.AccessWrite), link(dbom.LinkAnchor, "00000000000000b1"))
		a.Header.Refs = []string{"r1"}
		inTrace := func(at float64, span string) *dbom.Document {
			doc := w.turn(at)
			doc.Header.TraceID, doc.Header.SpanID, doc.Items = a.Header.TraceID, span, nil
			return doc
		}
		spanLink := func(span string) dbom.Item { return link(dbom.LinkSpan, a.Header.TraceID+"-"+span) }
		first := w.add(a)
		a.Header.Amends = []string{first}
		origin := w.add(a)
		second := w.turn(2, chat)
		hidden := w.turn(1, tool(""))
		lost := w.turn(2, link(dbom.LinkFollows, fmt.Sprintf("%032x", 999)))
		headless := w.turn(2)
		headless.Header.Gaps = []string{"missing-parent", "no-agent-span"}
		const rests, clear = "rests-on-affected", "not-used"
		third := w.add(w.turn(3, follows(second), dbom.Item{Type: dbom.TypeTool, Name: "refund", Effect: "irreversible"}))
		cut := w.add(headless)
		reader := w.add(w.turn(2, memory("notes", "")))
		w.expectRecall(badTool, map[string]string{
			origin: "used-tool", w.add(second): rests, third: rests, w.add(w.turn(0, chat)): clear,
			w.add(w.turn(2, link(dbom.LinkHistory, "k1"), link(dbom.LinkEarlierTurns))):             rests,
			w.add(w.turn(2, link(dbom.LinkFollowsRef, "r1"))):                                       rests,
			w.add(w.turn(2, dbom.Item{Type: dbom.TypeDependency, URN: datahub.DocumentURN(first)})): rests,
			w.add(w.turn(2, spanLink("00000000000000b1"))):                                          rests,
			w.add(w.turn(2, spanLink("00000000000000ff"))):                                          rests,
			w.add(w.turn(2, spanLink("00000000000000c1"))):                                          clear,
			w.add(w.turn(0, follows(a))):                                                            clear,
			w.add(w.turn(2, link(dbom.LinkHistory, "example"))):                                     clear,
			w.add(w.turn(2, link(dbom.LinkHistory, "gone"), link(dbom.LinkEarlierTurns))):           "earlier-run-missing",
			w.add(inTrace(0, "00000000000000c1")):                                                   clear, w.add(inTrace(2, "00000000000000c2")): "may-rest-on",
			reader: "may-rest-on", w.add(w.turn(0, memory("notes", ""))): clear,
			w.add(hidden): "hidden-call", w.add(w.turn(2, follows(hidden))): "rests-on-unknown",
			w.add(lost): "earlier-run-missing", w.add(w.turn(3, follows(lost))): "rests-on-unknown",
		})
		f := w.status(third).Findings[0]
		words := rt.Must(impact.Narrate(t.Context(), w.ledger, f, func(name string) string { return name }))
		require.Regexp(t, `^pricing called refund; it says that it follows a run of pricing \(\w+\), which came after turn 2 of the same conversation \(\w+\), which called the tool bad$`, words)
		require.Equal(t, origin, f.Chain[0])
		require.EqualValues(t, "at-risk", w.dryRun(impact.RecallRequest{Tool: "bad", FollowWrites: true}, false)[reader].State)
		require.EqualValues(t, "at-risk", w.dryRun(impact.RecallRequest{Decision: first}, false)[third].State)
		require.EqualValues(t, "links-hidden", w.dryRun(impact.RecallRequest{Decision: first}, false)[cut].Reason)
		// A turn that called no tool shows in no history.
		shown := []dbom.Item{link(dbom.LinkHistory, "k1"), link(dbom.LinkEarlierTurns)}
		plain, next := w.add(w.turn(5, shown...)), w.add(w.turn(6, shown...))
		require.Equal(t, []string{plain}, w.dryRun(impact.RecallRequest{Decision: plain}, false)[next].Chain)
		w.OK(t, "doctor")
	})
}

func (w *world) supersede(id, answer string) {
	outcome := statement.Outcome{Started: noon, Settlement: statement.Settlement{Supersedes: statement.IDs{id}, Answer: answer}}
	w.add(&dbom.Document{Header: outcome.Header(noon)})
}

func TestSettlingARunSettlesWhatFollowed(t *testing.T) {
	for name, test := range map[string]struct {
		settle     func(*world, string)
		only, both string
	}{
		"accepted":       {func(w *world, id string) { w.accept(id, w.newKey("risk", "approver")) }, "at-risk", "at-risk!"},
		"same answer":    {func(w *world, id string) { w.supersede(id, "same") }, "at-risk", "at-risk!"},
		"changed answer": {func(w *world, id string) { w.supersede(id, "changed") }, "stale!", "stale!"},
		"not compared":   {func(w *world, id string) { w.supersede(id, "unknown") }, "at-risk!", "at-risk!"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := quietWorld(t, "")
			a, other := w.turn(1, tool("bad")), w.turn(1, tool("bad"))
			b := w.turn(2, follows(a))
			first := w.add(a)
			only, both := w.add(other, b, w.turn(3, follows(b))), w.add(w.turn(3, follows(b), follows(other)))
			w.recall(badTool)
			test.settle(w, first)
			w.apply()
			late := w.add(w.turn(4, follows(b)))
			w.apply()
			for id, want := range map[string]string{only: test.only, late: test.only, both: test.both} {
				answer := w.status(id)
				require.Equal(t, want, string(answer.State)+map[bool]string{true: "!"}[answer.Quarantined])
				require.Equal(t, !answer.Quarantined, answer.Stands())
			}
			if name == "accepted" { // The other outcomes cite no approval.
				w.OK(t, "doctor")
			}
		})
	}
}

// tangle returns runs that are linked at random in every way.
func (w *world) tangle(random *rand.Rand, size int) (docs []*dbom.Document) {
	for i := range size {
		items := []dbom.Item{{Type: dbom.TypeTool, Name: []string{"bad", "", "good"}[min(i%23, 2)], CallID: fmt.Sprint("k", i)}}
		for range random.IntN(3) {
			earlier := random.IntN(i + 1)
			items = append(items, []dbom.Item{
				link(dbom.LinkConversation, fmt.Sprint("c", random.IntN(size/4))), link(dbom.LinkHistory, fmt.Sprint("k", earlier)),
				link(dbom.LinkFollows, fmt.Sprintf("%032x", earlier+2)), link(dbom.LinkSpan, fmt.Sprintf("%032x-00000000000000a1", earlier+2)),
				memory(fmt.Sprint("m", random.IntN(4)), ""), memory(fmt.Sprint("m", random.IntN(4)), dbom.AccessWrite),
			}[random.IntN(6)])
		}
		docs = append(docs, w.turn(float64(i), items...))
	}
	return docs
}

func TestFindingsDoNotDependOnTheOrderOfArrival(t *testing.T) {
	testenv.Long(t)
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			dbtest.Each(t, func(t *testing.T, database string) {
				w, random := quietWorld(t, database), rand.New(rand.NewPCG(seed, 1))
				docs := w.tangle(random, 80)
				ids := []string{w.add(docs[0])}
				c, e := w.recall(badTool), w.engine()
				docs = docs[1:]
				random.Shuffle(len(docs), func(i, j int) { docs[i], docs[j] = docs[j], docs[i] })
				for i, doc := range docs {
					ids = append(ids, w.add(doc))
					if i < 70 && random.IntN(3) == 0 {
						check(t, e.Assess(t.Context()))
					}
				}
				want := w.dryRun(badTool, true)
				for _, id := range ids {
					require.Equal(t, want[id].State, w.status(id).State, "before the engine has caught up")
				}
				check(t, e.Assess(t.Context()))
				linked := 0
				check(t, impact.Findings(t.Context(), w.ledger, c.ID, true, func(f impact.Finding) error {
					require.Equal(t, want[f.Receipt].Finding, f.Finding)
					delete(want, f.Receipt)
					linked += min(len(f.Chain), 1)
					return nil
				}))
				require.Greater(t, linked, 5)
				require.NotEmpty(t, want)
				for _, f := range want {
					require.EqualValues(t, "unaffected", f.State)
				}
			})
		})
	}
}

// The second part's commit is refused once, as a crash before it would.
func TestARecallThatWasCutShortIsResumed(t *testing.T) {
	testenv.Nightly(t)
	w := quietWorld(t, "")
	const turns = 5100
	docs := []*dbom.Document{w.turn(0, tool("bad"))}
	for i := 1; i < turns; i++ {
		docs = append(docs, w.turn(float64(i)/100, link(dbom.LinkConversation, "c")))
	}
	docs[1].Items = append(docs[1].Items, follows(docs[0]))
	slices.Reverse(docs)
	origin := w.add(docs...)
	db := w.SQL(t)
	rt.Must(db.Exec(`CREATE TRIGGER crash BEFORE INSERT ON findings WHEN new.part = 1 BEGIN SELECT raise(ABORT, 'crash'); END`))
	_, _, err := w.engine().Recall(t.Context(), badTool)
	require.ErrorContains(t, err, "crash")
	require.EqualValues(t, "stale", w.status(origin).State, "its finding is in the part that was lost")
	rt.Must(db.Exec(`DROP TRIGGER crash`))
	c := w.apply()[0]
	require.Equal(t, statement.Counts{Stale: 1, AtRisk: turns - 1}, c.Counts)
	require.EqualValues(t, 2, c.Parts)
	w.expectOutside(1)
}

func TestALongChainIsCut(t *testing.T) {
	w := quietWorld(t, "")
	docs := []*dbom.Document{w.turn(0, tool("bad"))}
	for i := 1; i <= 30; i++ {
		docs = append(docs, w.turn(float64(i), follows(docs[i-1])))
	}
	origin, nearest, last := w.add(docs[0]), w.add(docs[:30]...), w.add(docs...)
	f := w.dryRun(badTool, false)[last]
	require.Equal(t, []any{24, 6, origin, nearest}, []any{len(f.Chain), f.Skipped, f.Chain[0], f.Chain[23]})
}

func TestAnAcceptanceOutlastsASupersession(t *testing.T) {
	for answer, held := range map[string]bool{"same": false, "unknown": false, "changed": true} {
		t.Run(answer, func(t *testing.T) {
			t.Parallel()
			w := quietWorld(t, "")
			a := w.turn(1, tool("bad"))
			first, follower := w.add(a), w.add(w.turn(2, follows(a)))
			c := w.recall(badTool)
			w.accept(first, w.newKey("risk", "approver"))
			w.apply()
			w.settle("superseded", statement.Settlement{Supersedes: statement.IDs{first}, Answer: answer})
			w.apply()
			late := w.add(w.turn(3, follows(a)))
			w.apply()
			rt.Must(w.engine().Close(t.Context(), c.ID, hours(9), "ann"))
			for _, id := range []string{follower, late} {
				require.Equal(t, held, w.status(id).Quarantined)
			}
			w.expectAgreement()
		})
	}
}
