package impact_test

import (
	"flag"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

var largeLedger = flag.Int("receipts", 50_000, "receipts in the larger ledger of the benchmarks; at least 20000")

const fewMatches, manyMatches, smallLedger = 100, 10_000, 10_000

// crowd fills a ledger with runs of 12 items, 30% of them opaque. Spread evenly
// among them are fewMatches on orders and, where they fit, manyMatches on customers.
func crowd(b *testing.B, size int) *world {
	w := newWorld(b, "")
	w.DataHub = ""
	w.fill(size, func(n int) *dbom.Document {
		doc := rt.Run(n, 12)
		doc.Header.Started = noon.Add(time.Duration(n-size) * time.Second)
		doc.Header.Ended, doc.Header.Gaps = doc.Header.Started, nil
		if n%10 < 3 {
			opaque(doc)
		}
		asset := fmt.Sprintf("urn:li:dataset:(urn:li:dataPlatform:postgres,other.t%d,PROD)", n%500)
		if step := size / fewMatches; n%step == 0 && n/step < fewMatches {
			asset = orders
		} else if step := size / manyMatches; n%step == 1 && n/step < manyMatches {
			asset = customers
		}
		for i := range doc.Items {
			if item := &doc.Items[i]; item.Type == dbom.TypeDependency {
				item.URN, item.Columns = asset, []string{"id"}
			}
		}
		return doc
	})
	return w
}

// fill appends so many receipts, and seals them on every core.
func (w *world) fill(size int, run func(n int) *dbom.Document) {
	for from := 0; from < size; from += 10_000 {
		entries := make([]*ledger.Entry, min(10_000, size-from))
		var sealers sync.WaitGroup
		cores := runtime.GOMAXPROCS(0)
		for first := range cores {
			sealers.Go(func() {
				for i := first; i < len(entries); i += cores {
					entries[i] = w.entry(run(from + i))
				}
			})
		}
		sealers.Wait()
		rt.Must(w.ledger.Append(w.t.Context(), w.keys, entries...))
	}
}

func BenchmarkImpact(b *testing.B) {
	for _, size := range []int{smallLedger, max(*largeLedger, 2*manyMatches)} {
		w := crowd(b, size)
		b.Run(fmt.Sprintf("what-if/100-of-%d", size), func(b *testing.B) {
			question := impact.Question{Changes: []change.Change{retyped(orders, "id")}}
			for b.Loop() {
				got := rt.Must(impact.WhatIf(b.Context(), w.ledger, nil, impact.Settings{}, question, func(impact.Finding) error { return nil }))
				if got.Counts.Stale != fewMatches || !got.Counts.MoreUnknown {
					b.Fatalf("got %+v", got)
				}
			}
		})
		if size == smallLedger {
			continue
		}
		at := noon
		b.Run(fmt.Sprintf("campaign/10000-of-%d", size), func(b *testing.B) {
			for b.Loop() {
				at = at.Add(time.Second)
				if c := w.apply(change.Change{Asset: customers, Kind: change.FieldRemoved, Field: "id", OccurredAt: at})[0]; c.Quarantined != manyMatches {
					b.Fatalf("got %+v", c)
				}
			}
		})
	}
}

// linkedRun returns the nth run of a ledger in which one starts each second.
func linkedRun(n int, items ...dbom.Item) *dbom.Document {
	doc := rt.Run(n, 6)
	doc.Header.Started = noon.Add(time.Duration(n) * time.Second)
	doc.Header.Ended, doc.Header.Gaps = doc.Header.Started, nil
	doc.Items = append(doc.Items, items...)
	return doc
}

func (w *world) benchmarkDryRun(b *testing.B, want int) {
	for b.Loop() {
		got := rt.Must(impact.DryRun(b.Context(), w.ledger, nil, impact.DefaultSettings(), badTool, false, func(impact.Finding) error { return nil }))
		if got.Quarantined != want {
			b.Fatalf("got %+v", got)
		}
	}
}

// BenchmarkRecall has manyMatches findings over chains of 20. Its floor reads and decodes those runs.
func BenchmarkRecall(b *testing.B) {
	const chain = 20
	size := max(*largeLedger, 2*manyMatches)
	step := size / manyMatches
	w := quietWorld(b, "")
	w.fill(size, func(n int) *dbom.Document {
		switch {
		case n%step != 0 || n/step >= manyMatches:
			return linkedRun(n)
		case n/step%chain == 0:
			return linkedRun(n, tool("bad"))
		}
		return linkedRun(n, link(dbom.LinkFollows, fmt.Sprintf("%032x", n-step+1)))
	})
	b.Run("floor", func(b *testing.B) {
		var seqs []int64
		for i := range manyMatches {
			seqs = append(seqs, int64(i*step))
		}
		for b.Loop() {
			for _, record := range rt.Must(w.ledger.RunsAt(b.Context(), seqs)) {
				usage.Read(rt.Must(record.Parse()))
			}
		}
	})
	b.Run(fmt.Sprintf("dry-run/10000-of-%d", size), func(b *testing.B) { w.benchmarkDryRun(b, manyMatches) })
	b.Run(fmt.Sprintf("seal/10000-of-%d", size), func(b *testing.B) {
		request := impact.RecallRequest{Tool: "bad", From: noon}
		for b.Loop() {
			request.From = request.From.Add(-time.Second)
			if c := w.recall(request); c.Quarantined != manyMatches {
				b.Fatalf("got %+v", c)
			}
		}
	})
}

func BenchmarkConversation(b *testing.B) {
	for _, turns := range []int{1000, 10_000} {
		w := quietWorld(b, "")
		w.fill(turns, func(n int) *dbom.Document {
			return linkedRun(n, link(dbom.LinkConversation, "c"), tool([]string{"bad", "good"}[min(n, 1)]))
		})
		b.Run(fmt.Sprint(turns), func(b *testing.B) { w.benchmarkDryRun(b, turns) })
	}
}
