package plan

import (
	"context"
	"errors"
	"slices"
)

// batchSize bounds how long one transaction holds up the log's other writers.
const batchSize = 1000

// A Batcher is an Executor with steps that do nothing but record their result. Such steps
// are evaluated and committed many at a time, and each still has its own outcome.
type Batcher interface {
	Executor
	// Batches reports whether a step is of that sort.
	Batches(step Step) bool
	// Results returns the result that each step would have now, and changes nothing. One
	// that Evaluate would refuse has the result [Refused].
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

// runNext ends one or more of the first steps, and returns their results.
func (s *Service) runNext(ctx context.Context, r *Record, executor Executor, progress []Progress, steps []int) ([]*Result, error) {
	batch := nextBatch(r, executor, steps)
	if len(batch) == 0 {
		result, err := s.runStep(ctx, r, executor, progress, steps[0])
		return []*Result{result}, err
	}
	results, err := resultsOf(ctx, r, executor, batch)
	if err != nil {
		return nil, err
	}
	err = s.conclude(ctx, r, progress, batch, results)
	if errors.Is(err, errReplaced) {
		return nil, nil // The next evaluation sees which it was.
	}
	return results, err
}
