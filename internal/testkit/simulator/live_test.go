//go:build integration && unix

package simulator_test

import (
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/simulator"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// The server is killed as soon as it has acknowledged the late spans.
func TestRecallsWithALiveServer(t *testing.T) {
	testenv.Nightly(t)
	dbtest.Each(t, func(t *testing.T, database string) {
		world := simulator.New(seed(t), 1500)
		p := newProduct(t, world, database)
		server := servetest.StartIn(t, p.home, "--run-timeout", "1s")
		first, second := world.Deliveries()
		for request := range first {
			server.Send(t, request)
		}
		server.Settle(t)
		p.openCampaigns()
		for request := range second {
			server.Send(t, request)
		}
		server = server.Restart(t)
		server.Settle(t)
		server.Stop(t)
		p.judge()
	})
}
