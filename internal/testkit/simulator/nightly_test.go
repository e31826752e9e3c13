//go:build integration && nightly

package simulator_test

import (
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/simulator"
)

func TestRecallsAmong100000Runs(t *testing.T) {
	p := newProduct(t, simulator.New(seed(t), 100_000), "")
	// Only the fault that has no dry run gets a campaign, since each one costs several passes over the ledger.
	p.compile(func() {
		for _, fault := range p.world.Faults {
			if fault.Recall == nil {
				p.open(fault)
			}
		}
	})
	p.judge()
}
