package ingest

import (
	"context"
	"errors"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// ErrTraceKnown means that spans which should be new belong to a sealed trace.
var ErrTraceKnown = errors.New("the ledger already has receipts for this trace id")

// Prepare seals the runs in some new traces and leaves it to the caller to append
// them, together with whatever depends on them. It returns why any was refused.
func (s *Sealer) Prepare(ctx context.Context, facts []compiler.Fact) (entries []*ledger.Entry, refusals []string, err error) {
	r := new(round)
	arrivals, _ := arrivalsOf(facts)
	byTrace := map[ledger.TraceID]*task{}
	for _, arrival := range arrivals {
		t := byTrace[arrival.Trace]
		if t == nil {
			t = &task{trace: arrival.Trace, ai: true, received: time.Now()}
			byTrace[t.trace], r.tasks = t, append(r.tasks, t)
		}
		t.facts = append(t.facts, arrival.Facts)
	}
	if err := s.sealRound(ctx, r); err != nil {
		return nil, nil, err
	}
	for _, t := range r.tasks {
		if len(t.sealed) > 0 {
			return nil, nil, ErrTraceKnown
		}
		entries = append(entries, t.entries(nil)...)
		for _, outcome := range t.outcomes {
			if outcome.Refusal != "" {
				refusals = append(refusals, outcome.Refusal)
			}
		}
	}
	return entries, refusals, nil
}
