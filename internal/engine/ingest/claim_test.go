package ingest

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

var dawn = time.Unix(1_800_000_000, 0)

// arrive brings one span for each trace, each due a second after the one before.
func (h *rig) arrive(from time.Time, traces ...byte) {
	h.Helper()
	for i, trace := range traces {
		one := arrival{Trace: ledger.TraceID{trace}, Facts: []byte{trace}}
		h.check(addFacts(h.Context(), h.sealer.Ledger, []arrival{one}, from.Add(time.Duration(i)*time.Second), 0))
	}
}

// claim fails unless a batch of up to limit has exactly the wanted traces.
func (h *rig) claim(c *claimer, limit int, want ...byte) *claim {
	h.Helper()
	batch, err := c.ClaimDue(h.Context(), dawn.Add(time.Minute), limit)
	h.Cleanup(batch.Release)
	h.check(err)
	var got []byte
	for _, t := range batch.Traces {
		got = append(got, t.ID[0])
	}
	if !slices.Equal(got, want) {
		h.Fatalf("claimed the traces %v, want %v", got, want)
	}
	return batch
}

func TestBatchesHaveNoTraceInCommon(t *testing.T) {
	eachRig(t, func(h *rig) {
		h.arrive(dawn, 1, 2, 1, 1, 3, 4, 5)
		h.arrive(dawn.Add(time.Hour), 6)
		c := newClaimer(h.sealer.Ledger)
		first := h.claim(c, 2, 1, 2)
		if one := first.Traces[0]; !first.Full || !one.Since.Equal(dawn) || !one.Latest.Equal(dawn.Add(3*time.Second)) {
			t.Errorf("the first batch is full: %v, and has %+v", first.Full, one)
		}
		h.claim(c, 2, 3, 4)
		if h.claim(c, 2, 5).Full {
			t.Error("the last batch says that more is due")
		}
		h.claim(c, 2)

		first.Release()
		h.claim(c, 2, 1, 2)
		first.Release() // It must not give up what another batch holds by now.
		h.arrive(dawn, 1)
		h.claim(c, 2)
	})
}

func TestASpanThatComesDuringABatchStaysDue(t *testing.T) {
	eachRig(t, func(h *rig) {
		h.arrive(dawn, 1, 2, 3)
		c := newClaimer(h.sealer.Ledger)
		batch := h.claim(c, 8, 1, 2, 3)
		h.check(batch.Measure(batch.Traces))
		h.check(batch.Load(batch.Traces))
		h.arrive(dawn, 2)
		batch.Traces[2].Again = dawn.Add(time.Second)
		h.check(batch.Commit(h.Context(), rt.Must(h.sealer.Keyring.Keys()), dawn))
		batch.Release()

		batch = h.claim(c, 8, 2, 3)
		loaded := batch.Traces
		h.check(batch.Measure(loaded))
		h.check(batch.Load(loaded))
		if len(loaded[0].Facts) != 2 || len(loaded[1].Facts) != 1 {
			t.Errorf("loaded %+v and %+v", loaded[0], loaded[1])
		}
	})
}

func TestATraceThatIsOvertakenStaysDue(t *testing.T) {
	eachRig(t, func(h *rig) {
		h.arrive(dawn, 1, 2)
		keys := rt.Must(h.sealer.Keyring.Keys())
		run := func(trace ledger.TraceID, agent string) *ledger.Entry {
			return rt.Must(keys.Seal(h.Context(), &dbom.Document{
				Header: dbom.Header{Kind: dbom.KindRun, Profile: 1, Agent: agent, Status: "ok", Started: dawn, Ended: dawn,
					TraceID: hex.EncodeToString(trace[:]), SpanID: "00000000000000a1"},
				Items: []dbom.Item{{Type: dbom.TypeDependency, Table: "shop.orders", Salt: strings.Repeat("0", 32)}},
			}))
		}
		c := newClaimer(h.sealer.Ledger)
		batch := h.claim(c, 8, 1, 2)
		h.check(batch.Measure(batch.Traces))
		for _, t := range batch.Traces {
			t.Entries, t.Since = []*ledger.Entry{run(t.ID, "slow")}, dawn.Add(time.Minute)
		}
		rt.Must(h.sealer.Ledger.Append(h.Context(), keys, run(ledger.TraceID{1}, "quick")))
		h.check(batch.Commit(h.Context(), keys, dawn.Add(time.Minute)))
		batch.Release()

		if since := h.claim(c, 8, 1).Traces[0].Since; !since.Equal(dawn) {
			t.Errorf("it has waited since %v", since)
		}
	})
}
