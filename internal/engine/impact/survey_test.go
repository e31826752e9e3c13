package impact_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// addKnot adds a tangle in any order, in which runs also share traces, overlap, and are amended and superseded.
func (w *world) addKnot(random *rand.Rand, size int) {
	docs := w.tangle(random, size)
	for i, doc := range docs {
		switch random.IntN(12) {
		case 0:
			doc.Header.TraceID, doc.Header.SpanID = docs[random.IntN(i+1)].Header.TraceID, fmt.Sprintf("%016x", 4096+i)
		case 1:
			doc.Header.Ended = doc.Header.Ended.Add(5 * time.Hour)
		case 2, 3:
			doc.Items = append(doc.Items, tool("bad"), memory("m0", dbom.AccessWrite))
		case 4, 5:
			doc.Items = append(doc.Items, memory("m0", ""))
		}
	}
	random.Shuffle(size, func(i, j int) { docs[i], docs[j] = docs[j], docs[i] })
	w.add(docs...)
	for range random.IntN(5) {
		doc := docs[random.IntN(size)]
		id := w.entry(doc).Receipt().ID()
		if step := random.IntN(4); step < 3 {
			w.supersede(id, []string{"same", "changed", "changed"}[step])
			continue
		}
		doc.Header.Amends = []string{id}
		w.add(doc)
	}
}

func TestASurveyFindsWhatOneGraphDoes(t *testing.T) {
	for seed := range uint64(*histories) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w := quietWorld(t, "")
			w.addKnot(rand.New(rand.NewPCG(seed, 3)), 48)
			settings, request := impact.DefaultSettings(), impact.RecallRequest{Tool: "bad", FollowWrites: seed%2 == 1}
			if seed%4 > 1 {
				settings.Quarantine = append(settings.Quarantine, materiality.Unknown)
			}
			for _, all := range []bool{false, true} {
				want := rt.Must(impact.SolvedAtOnce(t.Context(), w.ledger, settings, request, all))
				require.Greater(t, len(want), 10)
				for _, pageSize := range []int{1, 12} {
					require.Equal(t, want, rt.Must(impact.Surveyed(t.Context(), w.ledger, settings, request, all, pageSize)), "all: %t, pages of %d", all, pageSize)
				}
			}
		})
	}
}

func TestAServersQuestionsAreBounded(t *testing.T) {
	w := quietWorld(t, "")
	var docs []*dbom.Document
	for i := range 20 {
		docs = append(docs, w.turn(float64(i), tool("bad"), memory("notes", dbom.AccessWrite)), w.turn(float64(i)+0.5, memory("notes", "")))
		docs = append(docs, w.turn(float64(i), tool([]string{"worse", "good"}[min(i, 1)]), link(dbom.LinkConversation, "c")))
	}
	w.add(docs...)
	ask := func(ctx context.Context, tool string, pageSize int) (map[string]impact.Finding, error) {
		return impact.Surveyed(ctx, w.ledger, impact.DefaultSettings(), impact.RecallRequest{Tool: tool}, false, pageSize)
	}
	bounded := impact.BoundedTo(t.Context(), 10)
	require.Len(t, rt.Must(ask(bounded, "bad", 4)), 40, "a table does not make one web of its readers and writers")
	_, err := ask(bounded, "worse", 4)
	require.ErrorContains(t, err, "20 of the runs are linked to one another")

	defer impact.TakeEveryTurn()()
	require.Len(t, rt.Must(ask(bounded, "bad", 100)), 40, "a small question takes no turn")
	require.Len(t, rt.Must(ask(t.Context(), "worse", 4)), 20, "the command line has no bounds")
	waiting, cancel := context.WithTimeout(bounded, 100*time.Millisecond)
	defer cancel()
	_, err = ask(waiting, "bad", 4)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestAListGivesFindingsBackAsTheyCame(t *testing.T) {
	id := func(n int) string { return fmt.Sprintf("dbom:sha256:%064x", n) }
	var findings []impact.Finding
	for n := range 6 {
		f := impact.Finding{Receipt: id(n), Agent: "pricing", Started: noon.Add(time.Duration(n)), AcceptedIn: id(10 + n), Label: []string{"", "Order"}[n%2]}
		f.Chain, f.Links, f.Skipped, f.Path = []string{id(20 + n), id(30 + n)}, []usage.Link{usage.Cites, usage.Cites}, n, []string{fmt.Sprint(n / 3)}
		findings = append(findings, f)
	}
	findings = append(findings, impact.Finding{Receipt: "damaged", ReleasedBy: "dbom:sha256:00", Started: materiality.Forever}, impact.Finding{Receipt: id(9)})
	var list impact.FindingList
	for _, f := range findings {
		list.Add(f)
	}
	require.Equal(t, findings, slices.Collect(list.All()))
	require.Len(t, list.Patterns(), 4)
}
