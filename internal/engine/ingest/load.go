package ingest

import (
	"errors"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A size measures stored facts. Either figure can be what fills the memory.
type size struct{ spans, bytes int }

func (s size) plus(other size) size    { return size{s.spans + other.spans, s.bytes + other.bytes} }
func (s size) exceeds(limit size) bool { return s.spans > limit.spans || s.bytes > limit.bytes }

var (
	// maxTrace is the most of one trace that is in memory at once.
	maxTrace = size{25_000, 8 << 20}
	// A trace over maxTrace gives up its oldest facts in parts of maxPart, so that
	// what remains is never a mere tail.
	maxPart = size{maxTrace.spans / 2, maxTrace.bytes / 2}
	// A process seals one trace over largeTrace at a time.
	largeTrace = size{5_000, 2 << 20}
	maxBatch   = size{25_000, 4 << 20}
)

var errPageFull = errors.New("page full")

func (t *waitingTrace) needsIsolation() bool {
	return t.Size.exceeds(largeTrace) || t.State.crashes >= crashesAlone
}

// Measure reads what is known of traces without their facts. It can be called once.
func (b *claim) Measure(traces []*waitingTrace) (err error) {
	if len(traces) == 0 {
		return nil
	}
	// The history comes first, so that the facts cover all that it has sealed.
	if b.history, err = ledger.ReadHistory(b.session, traceIDs(traces)); err != nil {
		return err
	}
	byID := indexTraces(traces)
	var trace []byte
	var measured size
	var ai bool
	var oldest, latest int64
	return b.session.EachIn(`SELECT trace_id, sum(spans), sum(length(data)), max(ai), min(received), max(received)
		FROM facts WHERE trace_id IN (*) GROUP BY trace_id`, traceKeys(traces), func() error {
		t := byID[ledger.TraceID(trace)]
		t.Size, t.AI, t.Oldest, t.Sealed = measured, ai, time.UnixMicro(oldest), b.history.Runs[t.ID]
		t.arrived(latest)
		return nil
	}, &trace, &measured.spans, &measured.bytes, &ai, &oldest, &latest)
}

// Fit returns as many of some measured traces as fit in memory together. The
// others stay due. A trace that needs isolation has its turn when it is the oldest.
func (b *claim) Fit(traces []*waitingTrace) (fitting []*waitingTrace) {
	if len(traces) > 0 && traces[0].needsIsolation() && b.claimer.isolation.TryLock() {
		b.isolated, b.Full = true, true
		for _, t := range traces[1:] {
			t.reminders = nil
		}
		return traces[:1]
	}
	var total size
	for _, t := range traces {
		if t.needsIsolation() || total.exceeds(maxBatch) {
			t.reminders = nil
			continue
		}
		total = total.plus(t.Size)
		fitting = append(fitting, t)
	}
	b.Full = b.Full || len(fitting) > 0 && len(fitting) < len(traces)
	return fitting
}

// Load reads the facts that traces had when they were measured, or the oldest part
// of a trace that is too large. What has come since has a reminder of its own.
func (b *claim) Load(traces []*waitingTrace) error {
	column, keys := "trace_id", traceKeys(traces)
	// A trace of this size is alone in its batch.
	if len(traces) == 1 && traces[0].Size.exceeds(maxTrace) {
		if err := b.choosePart(traces[0]); err != nil {
			return err
		}
		column, keys = "id", traces[0].Part
	}
	byID := indexTraces(traces)
	var trace, data []byte
	var token string
	var received int64
	return b.session.EachIn(`SELECT trace_id, received, token, data FROM facts WHERE `+column+` IN (*)`, keys, func() error {
		t := byID[ledger.TraceID(trace)]
		if received > t.Latest.UnixMicro() {
			return nil
		}
		t.Facts = append(t.Facts, data)
		if token != "" && !slices.Contains(t.Tokens, token) {
			t.Tokens = append(t.Tokens, token)
		}
		return nil
	}, &trace, &received, &token, &data)
}

func (b *claim) choosePart(t *waitingTrace) error {
	var id int64
	var row, part size
	err := b.session.Each(`SELECT id, spans, length(data) FROM facts WHERE trace_id = ? AND received <= ? ORDER BY received, id LIMIT ?`,
		[]any{t.ID[:], t.Latest.UnixMicro(), maxPart.spans}, func() error {
			t.Part, part = append(t.Part, id), part.plus(row)
			if part.exceeds(maxPart) {
				return errPageFull
			}
			return nil
		}, &id, &row.spans, &row.bytes)
	if errors.Is(err, errPageFull) {
		return nil
	}
	return err
}
