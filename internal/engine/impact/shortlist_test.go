package impact_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

var worldSeed = flag.Uint64("world", 1, "the seed of the world in which standings are compared")

func deprecated(asset string) change.Change {
	return change.Change{Asset: asset, Kind: change.Deprecated, Cause: change.CauseDeprecation, OccurredAt: noon}
}

func reads(asset string) dbom.Item {
	return dbom.Item{Type: dbom.TypeDependency, URN: asset, State: "observed", Role: "input", Via: "db-span"}
}

// oddities returns one item for each way in which a run can bear on the campaigns of a
// mixed world. Fresh is a table that no run has used before.
func (w *world) oddities(random *rand.Rand, fresh string) []dbom.Item {
	known := reads(lt.Table(fresh))
	known.Schema = fmt.Sprintf("%064x", 1)
	spelled := func(table string) dbom.Item {
		return dbom.Item{Type: dbom.TypeDependency, Table: table, Via: "db-span"}
	}
	return []dbom.Item{
		{Type: dbom.TypeModel, Name: "OpenAI/GPT-4o-2024-08-06"}, {Type: dbom.TypeModel, Name: "alias", ResponseModel: "llama-3-8b"},
		tool("Shop__Look-Up"), {Type: dbom.TypePrompt, Name: "GREETING", Version: "v1"}, {Type: dbom.TypePrompt, Name: "other", Version: "7"},
		{Type: dbom.TypeAgent, Name: "Helper"}, {Type: dbom.TypeRetrieval, Keys: []string{w.keys.Commitment.Document("policy")}, KeyCoverage: "complete"},
		reads(orders), reads(customers), reads(events), reads(lt.Table("raw.clicks")), reads(lt.Table("lost.t")), reads(lt.Table("raw." + fresh)), known,
		spelled("orders"), spelled("other.orders"), spelled("clicks"), spelled("t"), tool(""), tool("look_up"),
		link(dbom.LinkConversation, fmt.Sprint("c", random.IntN(2))), link(dbom.LinkFollows, fmt.Sprintf("%032x", 2+random.IntN(w.runs+3))),
		memory("notes", ""), memory("notes", dbom.AccessWrite),
	}
}

func (w *world) oddRun(random *rand.Rand, items ...dbom.Item) *dbom.Document {
	doc := w.turn(float64(random.IntN(8)-4), append(items, dbom.Item{Type: dbom.TypeModel, Name: "good"})...)
	switch random.IntN(20) {
	case 0:
		doc.Header.Gaps = [][]string{{"opaque-tool"}, {"missing-parent"}, {"missing-parent", "no-agent-span"}, {"invalid-times"}}[random.IntN(4)]
	case 1:
		doc.Header.Profile = 1
	case 2:
		doc.Header.Refs = []string{w.keys.Commitment.Ref("order-1")}
	case 3:
		doc.Items[0].Salt = fmt.Sprintf("%032x", 1) // As under another key.
	}
	return doc
}

// expectPlain compares each run's standing with the plain evaluation, and returns their states.
func (w *world) expectPlain(when string) (states []materiality.State) {
	w.t.Helper()
	ctx, plain := w.t.Context(), impact.NewPlain(w.t, w.ledger)
	var records []*ledger.Record
	var ids []string
	for record, err := range w.ledger.Records(ctx, ledger.Filter{Kind: dbom.KindRun}) {
		check(w.t, err)
		records, ids = append(records, record), append(ids, record.ID)
	}
	// One blind finding says as much as any other.
	evidence := func(s *impact.Standing) []any {
		return []any{s.State, s.Quarantined, slices.DeleteFunc(append([]impact.Finding{}, s.Findings...), func(f impact.Finding) bool { return f.Blind() && !f.Quarantined })}
	}
	together, held := rt.Must(impact.Standings(ctx, w.ledger, records)), rt.Must(impact.StoredQuarantines(ctx, w.ledger, ids))
	for _, record := range records {
		alone := rt.Must(impact.Standings(ctx, w.ledger, []*ledger.Record{record}))[record.ID]
		want, missed, _ := plain.Standing(w.t, record)
		require.Empty(w.t, missed, "%s: %s", when, record.Body)
		require.Equal(w.t, evidence(want), evidence(alone), "%s: %s", when, record.Body)
		require.False(w.t, want.State.Outranks(together[record.ID].State), when)
		if held[record.ID] != nil {
			require.Equal(w.t, evidence(want), evidence(held[record.ID]), when)
		}
		states = append(states, want.State)
	}
	return states
}

// Each campaign is opened by another process than the one that asks, which has an index by then.
func TestStandingsAreThoseOfThePlainEvaluation(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w, random := quietWorld(t, database), rand.New(rand.NewPCG(*worldSeed, 1))
		arrive := func(fresh string) {
			var docs []*dbom.Document
			for _, item := range w.oddities(random, fresh) {
				items := []dbom.Item{item}
				if others := w.oddities(random, fresh); random.IntN(3) == 0 {
					items = append(items, others[len(others)-1-random.IntN(4)])
				}
				docs = append(docs, w.oddRun(random, items...))
			}
			w.add(docs...)
		}
		first := w.turn(-5)
		first.Header.Refs = []string{w.keys.Commitment.Ref("order-1")}
		recalled := w.add(first)
		arrive("early")

		e := w.engine()
		e.Settings.SourceTables = []string{"raw.*"}
		open := func(changes ...change.Change) {
			for _, each := range changes {
				w.store(each)
			}
			check(t, e.Assess(t.Context()))
		}
		open(deprecated(lt.Table("raw.clicks")))
		require.Subset(t, w.expectPlain("with one campaign"), []materiality.State{"unaffected", "unknown"})
		e.Catalog = rt.Must(metadata.Load(datahubtest.ExampleCatalog()))
		open(retyped(customers, "id"), failing(-2, false), failing(1, true))
		e.Settings.LookBack = time.Hour
		open(deprecated(events))
		e.Settings.LookBack = 0
		for i, r := range []impact.RecallRequest{
			{Model: "gpt-4o"}, {Model: "llama*", From: hours(-3), Until: hours(2)}, {Tool: "shop.look_up"}, {Agent: "helper"}, {Decision: recalled},
			{Ref: "order-1"}, {Document: "policy", Until: hours(1)}, {Prompt: "greeting@1", From: hours(-4)}, {Prompt: "@7", From: hours(-2)},
			{Tool: "look_up", FollowWrites: true},
		} {
			if i == 9 {
				e.Settings.Quarantine = append(e.Settings.Quarantine, materiality.Unknown)
			}
			_, _, err := e.Recall(t.Context(), r)
			check(t, err)
		}
		arrive("late")
		first.Header.Amends = []string{recalled}
		w.add(first)
		require.Subset(t, w.expectPlain("before the engine has caught up"), []materiality.State{"stale", "at-risk", "superseded"})
		open()
		w.expectPlain("after it has")
	})
}

func TestOnlyTheCampaignsThatBearOnARunAreRead(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w := quietWorld(t, database, "catalog: {source_tables: ['*']}")
		w.add(w.turn(0, reads(orders)), w.turn(0, reads(lt.Table("old.t0"))))
		for i := range 3 {
			w.store(deprecated(lt.Table(fmt.Sprint("old.t", i))))
		}
		w.apply()
		w.apply()
		expect := func(doc *dbom.Document, state string, listed, passes int) {
			t.Helper()
			record := rt.Must(w.ledger.Find(t.Context(), w.add(doc)))
			_, _, n := impact.NewPlain(t, w.ledger).Standing(t, record)
			require.Equal(t, []any{state, listed, passes}, []any{string(w.status(record.ID).State), n, rt.Must(w.engine().Passes(t.Context(), record.Seq))})
		}
		expect(w.turn(1, reads(orders)), "unaffected", 0, 0)
		expect(w.turn(1, reads(lt.Table("old.t0"))), "stale", 1, 1)

		// Neither a later turn nor a receipt that was amended hands anything on.
		chat := link(dbom.LinkConversation, "c")
		partial := opaque(w.turn(1, chat))
		partial.Header.Amends = []string{w.add(opaque(w.turn(3, chat)), partial)}
		partial.Header.Gaps = nil
		expect(partial, "unaffected", 0, 0)

		// The campaigns of an earlier release have no scopes.
		rt.Must(w.SQL(t).Exec(`DELETE FROM campaign_index`))
		expect(w.turn(1, reads(lt.Table("old.t0"))), "stale", 3, 3)
		w.apply()
		expect(w.turn(1, reads(orders)), "unaffected", 0, 0)
		expect(w.turn(1, reads(lt.Table("new.t"))), "unaffected", 0, 3)

		// The gate finds the oldest campaign behind any number that only doubt the run.
		draft := usage.Read(w.entry(opaque(w.turn(2, reads(lt.Table("old.t0"))))).Receipt())
		concerns := rt.Must(w.engine().NewForecaster().Forecast(t.Context(), nil, []*usage.Run{draft}, nothingWaits{}))
		require.Len(t, concerns, 2)
		require.Equal(t, []materiality.State{"stale", "unknown"}, []materiality.State{concerns[0].State, concerns[1].State})
	})
}

type nothingWaits struct{}

func (nothingWaits) Giving(context.Context, []usage.Topic) ([]*usage.Run, error) { return nil, nil }
func (nothingWaits) All(context.Context) ([]*usage.Run, error)                   { return nil, nil }
