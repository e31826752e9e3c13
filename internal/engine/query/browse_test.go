package query_test

import (
	"context"
	"fmt"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

func browseOf(t *testing.T, s *query.Service, limits browse.Limits) *browse.Service {
	b := browse.New(s, limits)
	t.Cleanup(b.Close)
	return b
}

// counted returns the progress of a count that has ended.
func counted(t *testing.T, b *browse.Service) browse.Progress {
	t.Helper()
	progress := rt.Must(b.Count(t.Context(), time.Minute))
	require.NoError(t, progress.Failure)
	require.False(t, progress.Counting)
	return progress
}

func standings(t *testing.T, b *browse.Service) map[string]int {
	t.Helper()
	counted(t, b)
	counts := map[string]int{}
	for _, standing := range browse.Standings {
		if n := rt.Must(b.Totals(t.Context(), browse.Filter{Standing: standing})).Count; n > 0 {
			counts[standing] = n
		}
	}
	return counts
}

func TestANewCampaignCostsOnlyItsOwnFindings(t *testing.T) {
	w := newWorld(t, "")
	using := func(model string, minutes int, items ...dbom.Item) *dbom.Document {
		doc := w.run("pricing", minutes, customers, "id")
		doc.Items = append(append(doc.Items, dbom.Item{Type: dbom.TypeModel, Name: model}), items...)
		return doc
	}
	chat := dbom.Item{Type: dbom.TypeLink, Via: dbom.LinkConversation, Keys: []string{"c"}}
	w.Add(t, using("old", 90), using("bad", 80), using("good", 70), using("", 60, chat), using("good", 50, chat), using("", 20))
	engine := rt.Must(appOf(t, w.Home.Home).Campaigns(t.Context()))
	recall := func(r impact.RecallRequest) *impact.Campaign {
		c, _, err := engine.Recall(t.Context(), r)
		return rt.Must(c, err)
	}
	recall(impact.RecallRequest{Model: "old", Until: noon.Add(-85 * time.Minute)})
	rt.Must(engine.Drain(t.Context()))
	b := browseOf(t, w.service(), browse.DefaultLimits())
	require.Equal(t, map[string]int{"stale": 1, "unaffected": 5}, standings(t, b))

	// Judging the first run again would now fail.
	w.Exec(t, `UPDATE findings SET body = ?`, []byte("damaged"))
	c := recall(impact.RecallRequest{Model: "bad"})
	require.Equal(t, map[string]int{"stale": 2, "unknown": 3, "unaffected": 1}, standings(t, b))
	rt.Must(engine.Close(t.Context(), c.ID, noon.Add(-30*time.Minute), "on-call"))
	require.Equal(t, map[string]int{"stale": 2, "unknown": 2, "unaffected": 2}, standings(t, b))
}

func TestTheCensusIsBounded(t *testing.T) {
	w := newWorld(t, "")
	w.Fill(t, 30)
	service, limits := w.service(), browse.DefaultLimits()
	total := func(b *browse.Service) int { return rt.Must(b.Totals(t.Context(), browse.Filter{})).Count }
	limits.Receipts = 10
	b := browseOf(t, service, limits)
	for _, step := range []struct{ added, older int }{{0, 20}, {6, 26}, {24, 50}} {
		w.Fill(t, step.added)
		require.EqualValues(t, step.older, counted(t, b).Older)
		require.Equal(t, 10, total(b))
	}

	limits.Unused = time.Millisecond
	b = browseOf(t, service, limits)
	rt.Must(b.Count(t.Context(), time.Minute))
	servetest.Eventually(t, "a census that no page uses is freed", func() bool { return total(b) == 0 })

	// One run has more names than may be kept, and then three more come.
	wordy := func(n int) *dbom.Document {
		doc := w.run("pricing", 1, orders)
		for i := range 60 {
			doc.Items = append(doc.Items, dbom.Item{Type: dbom.TypeTool, Name: fmt.Sprint("tool-", n, "-", i)})
		}
		return doc
	}
	b = browseOf(t, service, browse.Limits{Receipts: 10, Bytes: 4000, Unused: time.Hour})
	w.Add(t, wordy(0))
	require.EqualValues(t, 59, counted(t, b).Older)
	w.Add(t, wordy(1), wordy(2), wordy(3))
	require.EqualValues(t, 62, counted(t, b).Older)
}

// A silentSource answers no question about lineage, and says why each was taken back.
type silentSource struct {
	catalog.Source
	asked sync.Map
	ended chan error
}

func (s *silentSource) Holders(ctx context.Context, target string, _ catalog.Role) ([]string, error) {
	_, again := s.asked.LoadOrStore(target, true)
	<-ctx.Done()
	if !again {
		s.ended <- ctx.Err()
	}
	return nil, ctx.Err()
}

func TestWhatIfsRunAFewAtATimeAndOnlyWhileSomeoneWaits(t *testing.T) {
	service := newWorld(t, "").service()
	source := &silentSource{Source: catalog.NewSnapshot(nil), ended: make(chan error, 16)}
	service.Catalog = catalog.New(source, 0)
	ask := func(b *browse.Service, table string) {
		question := query.WhatIfRequest{Planned: []change.Change{{Asset: ledgertest.Table(table), Kind: change.AssetRemoved}}}
		answer, counting, err := b.WhatIf(t.Context(), question, browse.Terms{})
		require.NoError(t, err)
		require.True(t, counting)
		require.Nil(t, answer)
	}
	asked := func(table string) bool { _, found := source.asked.Load(ledgertest.Table(table)); return found }
	b := browseOf(t, service, browse.DefaultLimits())
	for _, table := range []string{"a", "b", "c", "d", "e"} {
		ask(b, table)
	}
	servetest.Eventually(t, "four have begun", func() bool { return asked("a") && asked("b") && asked("c") && asked("d") })
	require.Empty(t, source.ended, "one question pushed another out")
	b.Close()
	require.False(t, asked("e"))

	limits := browse.DefaultLimits()
	limits.Abandoned = 50 * time.Millisecond
	source.ended = make(chan error, 1)
	b = browseOf(t, service, limits)
	servetest.Eventually(t, "it has begun", func() bool { ask(b, "f"); return asked("f") })
	require.ErrorIs(t, <-source.ended, context.Canceled)
}

// BenchmarkCensus counts a ledger as after a restart. Its floor reads and decodes every receipt.
func BenchmarkCensus(b *testing.B) {
	crowd := ledgertest.NewCrowd(b, 3000)
	b.Run("floor", func(b *testing.B) {
		for b.Loop() {
			for record, err := range crowd.Ledger.Records(b.Context(), ledger.Filter{}) {
				usage.Read(rt.Must(rt.Must(record, err).Parse()))
			}
		}
	})
	b.Run("count", func(b *testing.B) {
		for b.Loop() {
			counter := browse.New(serviceOf(b, crowd.Home.Home), browse.DefaultLimits())
			if progress := rt.Must(counter.Count(b.Context(), time.Hour)); progress.Counting {
				b.Fatal(progress.Failure)
			}
			counter.Close()
		}
	})
}

// BenchmarkEveryRunAffected reports the most live memory that a what-if needs beside its time.
func BenchmarkEveryRunAffected(b *testing.B) {
	crowd := ledgertest.NewCrowd(b, 3000)
	question := query.WhatIfRequest{Asset: crowd.Popular, Kind: "field-removed", Fields: []string{"id"}}
	live, peak := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, uint64(0)
	for b.Loop() {
		asker := browse.New(serviceOf(b, crowd.Home.Home), browse.DefaultLimits())
		for counting := true; counting; {
			var answer *browse.Assessment
			var err error
			answer, counting, err = asker.WhatIf(b.Context(), question, browse.Terms{Sealed: true, Wait: browse.Patience})
			if err != nil || !counting && answer.Counts.Stale != crowd.Runs {
				b.Fatal(answer, err)
			}
			metrics.Read(live)
			peak = max(peak, live[0].Value.Uint64())
		}
		asker.Close()
	}
	b.ReportMetric(float64(peak)/1e6, "live-MB")
}
