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
	entry := func(n int) *ledger.Entry {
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
		return w.entry(doc)
	}
	for from := 0; from < size; from += 10_000 {
		entries := make([]*ledger.Entry, min(10_000, size-from))
		var sealers sync.WaitGroup
		cores := runtime.GOMAXPROCS(0)
		for first := range cores {
			sealers.Go(func() {
				for i := first; i < len(entries); i += cores {
					entries[i] = entry(from + i)
				}
			})
		}
		sealers.Wait()
		rt.Must(w.ledger.Append(b.Context(), w.keys, entries...))
	}
	return w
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
