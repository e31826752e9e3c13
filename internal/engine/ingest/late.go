package ingest

import (
	"context"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// markIncomplete restates, with a gap, each receipt that late calls belong to and
// whose own facts are gone. It would otherwise go on claiming to be whole.
func (s *Sealer) markIncomplete(ctx context.Context, keys *keyring.Keys, t *task, spans outline, earlier *earlierRuns) error {
	named, loose := strayCalls(spans, earlier)
	var ids []string
	for i, run := range t.sealed {
		if run.Fingerprint != nil && !spans.has(run.SpanID) && (named[i] || len(loose) > 0) {
			ids = append(ids, run.ID)
		}
	}
	records, err := s.Ledger.Get(ctx, ids...)
	if err != nil {
		return err
	}
	for i, run := range t.sealed {
		if records[run.ID] == nil {
			continue
		}
		sealed, err := records[run.ID].Parse()
		if err != nil {
			return err
		}
		if !named[i] && !anyDuring(loose, sealed.Header()) {
			continue
		}
		doc := withLateSpans(sealed)
		if doc == nil {
			continue
		}
		entry, err := keys.Seal(ctx, doc)
		if err != nil {
			return err
		}
		entry.Fingerprint = run.Fingerprint
		t.outcomes = append(t.outcomes, Outcome{Trace: t.trace, Span: run.SpanID, Receipt: entry.Receipt(), entry: entry})
	}
	return nil
}

// strayCalls finds the calls that are in no receipt and lack an ancestor. It returns
// the earlier runs that have such an ancestor, and the sorted times of the calls
// that belong to whichever run was under way.
func strayCalls(spans outline, earlier *earlierRuns) (named map[int]bool, loose []time.Time) {
	named = map[int]bool{}
	for _, span := range spans {
		if !span.Evidence || len(earlier.index.Having(span.Span)) > 0 {
			continue
		}
		top, underAgent := spans.top(span)
		if top.Parent.IsEmpty() {
			continue
		}
		// A parent that several runs have, or that has an agent below it, may be a session's.
		switch owners := earlier.index.Having(top.Parent); {
		case len(owners) == 1 && (!underAgent || earlier.sealed[owners[0]].SpanID == top.Parent):
			named[owners[0]] = true
		case len(owners) > 0 || !underAgent:
			loose = append(loose, span.Start)
		}
	}
	slices.SortFunc(loose, time.Time.Compare)
	return named, loose
}

func anyDuring(sorted []time.Time, h dbom.Header) bool {
	i, _ := slices.BinarySearchFunc(sorted, h.Started, time.Time.Compare)
	return i < len(sorted) && !sorted[i].After(h.Ended)
}

// withLateSpans returns nil for a receipt that says already that it lacks spans,
// or that has been pruned.
func withLateSpans(sealed *receipt.Receipt) *dbom.Document {
	h := sealed.Header()
	if slices.Contains(h.Gaps, gapLateSpans) || slices.Contains(h.Gaps, gapMissingParent) || sealed.Shown() < h.Size {
		return nil
	}
	h.Gaps, h.Amends = withGap(h.Gaps, gapLateSpans), []string{sealed.ID()}
	doc := &dbom.Document{Header: h}
	for _, item := range sealed.Items() {
		doc.Items = append(doc.Items, item)
	}
	return doc
}

// The gaps that depend on when spans came, which the compiler cannot know.
const (
	gapLateSpans     = "late-spans"
	gapMissingParent = "missing-parent"
	gapInvalidTimes  = "invalid-times"
)

func withGap(gaps []string, gap string) []string {
	gaps = append(slices.Clone(gaps), gap)
	slices.Sort(gaps)
	return slices.Compact(gaps)
}

// clockSlack is how far ahead of ours a sender's clock may be.
const clockSlack = time.Hour

func inFarFuture(doc *dbom.Document, received time.Time) bool {
	limit := received.Add(clockSlack)
	for i := range doc.Items {
		if doc.Items[i].Ended.After(limit) {
			return true
		}
	}
	return doc.Header.Ended.After(limit)
}

// A period is when the spans came that were forgotten without a note of their trace.
type period struct{ earliest, latest time.Time }

// mayHaveLost reports whether a run was under way in the period, and began so long
// before the oldest fact of its trace that an older one could have been forgotten.
func (p period) mayHaveLost(h *dbom.Header, oldest time.Time, window time.Duration) bool {
	return oldest.Sub(h.Started) >= window && !h.Started.After(p.latest.Add(clockSlack)) && !h.Ended.Before(p.earliest)
}

// The reasons why a trace with AI attributes gives no receipt.
const (
	skippedNoCall  = "it has an agent's span and no model, tool or retriever call; instrument the model's client too"
	skippedUnknown = "its AI attributes follow no convention that Counterfoil knows; see docs/reference/dialects.md"
)

// whySkipped explains a trace that has no run, or returns "" if none was expected.
func whySkipped(facts []compiler.Fact) (reason string) {
	for i := range facts {
		if facts[i].Outline().Agent {
			return skippedNoCall
		}
		if facts[i].HasAIAttributes() {
			reason = skippedUnknown
		}
	}
	return reason
}
