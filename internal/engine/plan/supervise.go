package plan

import (
	"context"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A Supervisor is an Executor that also looks at a run as a whole.
type Supervisor interface {
	Executor
	// Begin is called each time that a run is about to start or go on, and returns
	// what does it. A refusal leaves the approvals unused.
	Begin(ctx context.Context, r *Record) (Supervisor, error)
	// Finish gives the outcome of the whole run, once its steps have ended.
	Finish(ctx context.Context, progress []Progress) (*Result, error)
}

// wholeRun is the number under which the journal keeps a run's own outcome.
const wholeRun = 0

// finish ends a run. Its own outcome cites no approval, since it does nothing and
// also reports on the steps that had none.
func (s *Service) finish(ctx context.Context, r *Record, executor Executor, progress []Progress) error {
	r.Run.Finished = true
	change := update{Journal: Canonical(r.journal)}
	supervisor, ok := executor.(Supervisor)
	if !ok {
		return s.commit(ctx, r, change)
	}
	result, err := supervisor.Finish(ctx, progress)
	if err != nil {
		return err
	}
	_, err = s.sealOutcomes(ctx, &change, ending{wholeRun, result, &dbom.Document{
		Header: statement.Outcome{Status: result.Status, Started: r.Run.Started, Plan: r.ID}.Header(r.Run.now()),
		Items:  result.Items,
	}})
	if err != nil {
		return err
	}
	return s.commit(ctx, r, change)
}

// now is never before the start, which another host's clock may have given.
func (run *Run) now() time.Time {
	if now := time.Now(); now.After(run.Started) {
		return now
	}
	return run.Started
}

// Outcome returns the outcome of a supervised run as a whole, or nil.
func (s *Service) Outcome(ctx context.Context, r *Record) (*receipt.Receipt, error) {
	h, err := historyOf(ctx, s.Ledger, r.ID)
	_, whole := h.run()
	if whole == nil {
		return nil, err
	}
	stored, err := s.Ledger.Find(ctx, whole.id)
	if err != nil {
		return nil, err
	}
	return stored.Parse()
}
