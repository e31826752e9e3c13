// Package erasure finds all that a ledger keeps about a person or a ref, and has it pruned.
package erasure

import (
	"context"
	"encoding/hex"
	"errors"
	"maps"
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/store/retention"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A Request names subjects and refs as the application states them.
type Request struct {
	Subjects, Refs []string
	// Calls are the plans of the held calls that themselves state one of the Refs.
	Calls []string
}

// A Result says what an erasure has done besides pruning, and has left for someone to act on.
type Result struct {
	// Calls counts the request's.
	Calls int
	// Waiting are traces whose spans were acknowledged and are not sealed yet. They
	// are never dropped, so the erasure has to be repeated for them.
	Waiting []string
	// Plans accepted or replaced a pruned run, and may keep a reason or a replay's input.
	Plans []string
}

// Erase prunes the runs that a request names, the other receipts of those runs, their
// verdicts and their successors. It then deletes the stored spans that gave no receipt.
// If it is interrupted, it can be repeated.
func Erase(ctx context.Context, p *retention.Pruner, key *dbom.CommitmentKey, request Request) (Result, error) {
	if slices.Contains(request.Subjects, "") || slices.Contains(request.Refs, "") {
		return Result{}, errors.New("a subject or a ref is empty; give it as the application states it")
	}
	s := &search{ledger: p.Ledger, traces: map[string]*ledger.Trace{}, runs: map[[2]string]bool{}, plans: map[string]bool{}}
	var filters []ledger.Filter
	for _, subject := range request.Subjects {
		filters = append(filters, ledger.Filter{Subject: key.Subject(subject)})
	}
	for _, ref := range request.Refs {
		filters = append(filters, ledger.Filter{Ref: key.Ref(ref)})
	}
	for _, filter := range filters {
		if err := s.addMatches(ctx, filter); err != nil {
			return Result{}, err
		}
	}
	// The related receipts are found only through the matches, so those go last.
	var related ledger.PositionSet
	for seq := range s.all.All() {
		if !s.matched.Has(seq) {
			related.Add(seq)
		}
	}
	for _, positions := range []*ledger.PositionSet{&related, &s.matched} {
		if err := p.Prune(ctx, p.Ledger.RecordsAt(ctx, positions)); err != nil {
			return Result{}, err
		}
	}
	slices.Sort(s.waiting)
	result := Result{Calls: len(request.Calls), Waiting: slices.Compact(s.waiting), Plans: slices.Sorted(maps.Keys(s.plans))}
	if p.Keyring == nil {
		return result, nil
	}
	err := p.Ledger.Write(ctx, func(tx db.Session) error {
		return tx.Erasing(func() error { return retention.EraseHeldCalls(tx, request.Calls) })
	})
	if err != nil {
		return result, err
	}
	return result, ingest.ForgetTraces(ctx, p.Ledger, s.settled)
}

type search struct {
	ledger       *ledger.Ledger
	matched, all ledger.PositionSet
	traces       map[string]*ledger.Trace
	// runs has the trace and the span of each run that has been added.
	runs  map[[2]string]bool
	plans map[string]bool
	// These are the traces whose stored spans match.
	settled []ledger.TraceID
	waiting []string
}

// addMatches looks at what is waiting before what is sealed, so that a run which is
// sealed in between is not missed by both.
func (s *search) addMatches(ctx context.Context, filter ledger.Filter) error {
	settled, waiting, err := ingest.TracesWithKey(ctx, s.ledger, filter.Subject+filter.Ref)
	if err != nil {
		return err
	}
	s.settled = append(s.settled, settled...)
	for _, trace := range waiting {
		s.waiting = append(s.waiting, hex.EncodeToString(trace[:]))
	}
	for _, id := range settled {
		trace, err := s.trace(ctx, hex.EncodeToString(id[:]))
		if err != nil {
			return err
		}
		// A run that was refused may still have asked a gate.
		for _, verdict := range trace.Verdicts {
			if len(trace.Runs) == 0 {
				s.all.Add(verdict.Seq)
			}
		}
	}
	return ledger.EachParsed(s.ledger.Records(ctx, filter), func(seq int64, r *receipt.Receipt) error {
		s.matched.Add(seq)
		return s.addRun(ctx, r.Header(), filter)
	})
}

func (s *search) trace(ctx context.Context, id string) (*ledger.Trace, error) {
	if s.traces[id] != nil {
		return s.traces[id], nil
	}
	trace, err := s.ledger.ReadTrace(ctx, id)
	// Only a trace of several runs is asked for again.
	if err == nil && len(trace.Runs) > 1 {
		s.traces[id] = trace
	}
	return trace, err
}

// addRun adds every receipt of a run. An earlier one may lack the span that named the subject.
func (s *search) addRun(ctx context.Context, run dbom.Header, filter ledger.Filter) error {
	if s.runs[[2]string{run.TraceID, run.SpanID}] {
		return nil
	}
	s.runs[[2]string{run.TraceID, run.SpanID}] = true
	trace, err := s.trace(ctx, run.TraceID)
	if err != nil {
		return err
	}
	for _, verdict := range trace.Verdicts {
		if slices.Contains(trace.Askers(verdict.Receipt), run.SpanID) {
			s.all.Add(verdict.Seq)
		}
	}
	var ids, amended []string
	// A run that was sealed before its top span came has another span's id.
	for _, each := range slices.Backward(trace.Runs) {
		h := each.Header()
		if h.SpanID == run.SpanID || slices.Contains(amended, each.ID()) {
			s.all.Add(each.Seq)
			ids, amended = append(ids, each.ID()), append(amended, h.Amends...)
		}
	}
	return s.addOutcomes(ctx, ids, filter)
}

// addOutcomes notes the plans that settled some receipts, and adds the successors that
// do not say that they are about someone else.
func (s *search) addOutcomes(ctx context.Context, ids []string, filter ledger.Filter) error {
	outcomes, err := s.ledger.Settling(ctx, ids...)
	if err != nil {
		return err
	}
	for _, each := range outcomes {
		outcome := statement.ReadOutcome(each.Header())
		if outcome.Plan != "" {
			s.plans[outcome.Plan] = true
		}
		successors, err := s.ledger.Get(ctx, outcome.Successor)
		if err != nil {
			return err
		}
		for _, record := range successors {
			successor, err := record.Parse()
			if err != nil {
				return err
			}
			run := usage.Read(successor)
			if filter.Subject != "" && run.Subjects() != nil || filter.Ref != "" && len(run.Refs) > 0 {
				continue
			}
			if err := s.addRun(ctx, run.Header, filter); err != nil {
				return err
			}
		}
	}
	return nil
}
