//go:build integration && nightly

package simulator_test

import (
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/simulator"
)

func TestRecallsAmong100000Runs(t *testing.T) {
	fromFiles(t, simulator.New(seed(t), 100_000))
}
