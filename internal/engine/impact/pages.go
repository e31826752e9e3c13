package impact

import (
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

// workPage is small enough to share a few hundred runs among the cores, and maxWorkers
// leaves connections to the ledger for others.
const workPage, maxWorkers = 128, 4

// inPages does work on pages of the inputs side by side, and joins the results in order.
func inPages[In, Out any](inputs []In, work func(page []In) ([]Out, error)) ([]Out, error) {
	if len(inputs) <= workPage {
		return work(inputs)
	}
	pages := slices.Collect(slices.Chunk(inputs, workPage))
	results := make([][]Out, len(pages))
	var workers errgroup.Group
	workers.SetLimit(min(runtime.GOMAXPROCS(0), maxWorkers))
	for i, page := range pages {
		workers.Go(func() (err error) {
			results[i], err = work(page)
			return err
		})
	}
	if err := workers.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(results...), nil
}
