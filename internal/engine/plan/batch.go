package plan

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// batchSize bounds how long one transaction holds up the log's other writers.
const batchSize = 1000

// batchFresh is how long a sealed batch may wait for its turn before it is evaluated again.
const batchFresh = time.Second

// A Batcher is an Executor with steps that do nothing but record their result. Such steps
// are evaluated and committed many at a time, and each still has its own outcome.
type Batcher interface {
	Executor
	// Batches reports whether a step is of that sort.
	Batches(step Step) bool
	// Results returns the result that each step would have now, and changes nothing. One
	// that Evaluate would refuse has the result [Refused]. The steps before them may not have
	// been committed yet.
	Results(ctx context.Context, f *File, steps []Step) ([]*Result, error)
}

// nextBatch returns the first of some steps that can be committed together, or none.
func nextBatch(r *Record, executor Executor, steps []int) []int {
	batcher, ok := executor.(Batcher)
	if !ok {
		return nil
	}
	steps = steps[:min(len(steps), batchSize)]
	alone := slices.IndexFunc(steps, func(n int) bool {
		step := r.Plan.Steps[n-1]
		return len(step.Needs) > 0 || !batcher.Batches(step)
	})
	if alone < 0 {
		return steps
	}
	return steps[:alone]
}

func resultsOf(ctx context.Context, r *Record, executor Executor, batch []int) ([]*Result, error) {
	steps := make([]Step, len(batch))
	for i, n := range batch {
		steps[i] = r.Plan.Steps[n-1]
	}
	return executor.(Batcher).Results(ctx, r.File, steps)
}

// evaluateNext evaluates one or more of the first steps, and returns the refusal of each or nil.
func evaluateNext(ctx context.Context, r *Record, executor Executor, steps []int) ([]*Refusal, error) {
	batch := nextBatch(r, executor, steps)
	if len(batch) == 0 {
		err := executor.Evaluate(ctx, r.File, r.Plan.Steps[steps[0]-1])
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			return []*Refusal{refusal}, nil
		}
		return []*Refusal{nil}, err
	}
	results, err := resultsOf(ctx, r, executor, batch)
	refusals := make([]*Refusal, len(results))
	for i, result := range results {
		refusals[i] = result.Refusal
	}
	return refusals, err
}

// runNext ends some of the first steps, and hands their results to ended.
func (s *Service) runNext(ctx context.Context, r *Record, executor Executor, progress []Progress, steps []int, ended func(...*Result)) error {
	if len(nextBatch(r, executor, steps)) > 0 {
		return s.runBatches(ctx, r, executor, progress, steps, ended)
	}
	result, err := s.runStep(ctx, r, executor, progress, steps[0])
	if err != nil {
		return err
	}
	ended(result)
	return nil
}

// runBatches commits each batch while the next is evaluated and sealed.
func (s *Service) runBatches(ctx context.Context, r *Record, executor Executor, progress []Progress, steps []int, ended func(...*Result)) error {
	next, err := s.sealBatch(ctx, r, executor, steps)
	for next != nil && time.Since(next.sealed) < batchFresh {
		batch := next
		steps = steps[len(batch.steps):]
		var ahead errgroup.Group
		ahead.Go(func() (err error) {
			next, err = s.sealBatch(ctx, r, executor, steps)
			return err
		})
		refused := s.commitSteps(ctx, r, progress, batch)
		err = ahead.Wait()
		if errors.Is(refused, errReplaced) {
			return nil // The next evaluation sees which it was.
		}
		if refused != nil {
			return refused
		}
		ended(batch.results...)
	}
	return err
}

// sealBatch returns nil unless some steps start with a batch.
func (s *Service) sealBatch(ctx context.Context, r *Record, executor Executor, steps []int) (*conclusion, error) {
	batch := nextBatch(r, executor, steps)
	if len(batch) == 0 {
		return nil, nil
	}
	results, err := resultsOf(ctx, r, executor, batch)
	if err != nil {
		return nil, err
	}
	return s.sealSteps(ctx, r, batch, results)
}
