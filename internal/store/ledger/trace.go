package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A Trace is the runs and the verdicts that have one trace id, amended runs included.
type Trace struct {
	Runs, Verdicts []Placed
	// having maps each span to the top spans of the runs that have it.
	having map[string][]string
}

// A Placed receipt has its position in the log.
type Placed struct {
	Seq int64
	*receipt.Receipt
}

// ReadTrace takes a trace's id as a header has it.
func (l *Ledger) ReadTrace(ctx context.Context, id string) (*Trace, error) {
	var trace TraceID
	copy(trace[:], db.Unhex(id))
	t := &Trace{having: map[string][]string{}}
	err := EachParsed(l.Records(ctx, Filter{Trace: &trace}), func(seq int64, r *receipt.Receipt) error {
		switch h := r.Header(); h.Kind {
		case dbom.KindVerdict:
			t.Verdicts = append(t.Verdicts, Placed{seq, r})
		case dbom.KindRun:
			t.Runs = append(t.Runs, Placed{seq, r})
			for _, span := range usage.Read(r).Ties().Spans {
				t.having[span] = append(t.having[span], h.SpanID)
			}
		}
		return nil
	})
	return t, err
}

// gateSlack allows for the clocks of an agent and of a gate to differ.
const gateSlack = time.Minute

// Askers returns the top spans of the runs that may have asked for a verdict: those that have
// its span, or else the trace's only run, or else those that were under way.
func (t *Trace) Askers(verdict *receipt.Receipt) []string {
	v := verdict.Header()
	var all, underWay []string
	for _, run := range t.Runs {
		h := run.Header()
		all = append(all, h.SpanID)
		if v.Started.After(h.Started.Add(-gateSlack)) && v.Started.Before(h.Ended.Add(gateSlack)) {
			underWay = append(underWay, h.SpanID)
		}
	}
	distinct := func(spans []string) []string { return slices.Compact(slices.Sorted(slices.Values(spans))) }
	if having := t.having[v.SpanID]; having != nil {
		return distinct(having)
	}
	if only := distinct(all); len(only) == 1 {
		return only
	}
	return distinct(underWay)
}

// Settling returns the outcomes that accept or supersede any of some runs.
func (l *Ledger) Settling(ctx context.Context, ids ...string) (outcomes []Placed, err error) {
	var positions PositionSet
	var seq int64
	err = l.Read(ctx).EachIn(fmt.Sprintf(`SELECT t.seq FROM terms t CROSS JOIN receipts r WHERE r.seq = t.seq AND r.kind = 'outcome'
		AND (SELECT 1 FROM void_links v WHERE v.seq = t.seq) IS NULL AND t.kind IN (%d, %d) AND t.term IN (*)`, termFlags, termSupersedes),
		db.Keys(ids, func(id string) any { return id }), func() error { positions.Add(seq); return nil }, &seq)
	if err != nil {
		return nil, err
	}
	err = EachParsed(l.RecordsAt(ctx, &positions), func(seq int64, r *receipt.Receipt) error {
		outcomes = append(outcomes, Placed{seq, r})
		return nil
	})
	return outcomes, err
}
