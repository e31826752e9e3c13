package publish_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	standin "github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

// background runs a replica's publisher until the test ends.
func (s *site) background(gather time.Duration) {
	a := s.open()
	p := receipttest.Must(a.Publisher(s.t.Context()))
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		p.Run(ctx, jobs.Pace{Poll: 10 * time.Millisecond, Gather: gather}, slog.New(slog.DiscardHandler))
	})
	s.t.Cleanup(func() {
		stop()
		running.Wait()
		a.Close()
	})
}

func (s *site) await(documents int) {
	s.t.Helper()
	servetest.Eventually(s.t, "all is published", func() bool {
		return len(s.server.Receipts()) == documents && s.jobs() == 0
	})
}

func TestATrickleIsGathered(t *testing.T) {
	t.Parallel()
	eachSite(t, func(t *testing.T, s *site) {
		const gather, requestsPerPass = time.Second, 10
		s.background(gather)
		began := time.Now()
		for range 30 {
			s.add(1, "pricing", standin.Orders)
			time.Sleep(10 * time.Millisecond)
		}
		s.await(30)
		passes := int(time.Since(began)/gather) + 1
		if requests := s.server.Counts().Requests; requests > passes*requestsPerPass+1 {
			t.Errorf("%d requests in the time of %d passes", requests, passes)
		}
	})
}

func TestReplicasBackOffTogether(t *testing.T) {
	t.Parallel()
	eachSite(t, func(t *testing.T, s *site) {
		ids := s.add(3, "pricing", standin.Orders)
		s.server.Fail(standin.Fault{Status: 429, RetryAfter: "300", Times: 1})
		s.background(time.Millisecond)
		s.background(time.Millisecond)
		servetest.Eventually(t, "the outage is noted", func() bool { return s.count(`SELECT count(*) FROM jobs`) == 1 })
		time.Sleep(1500 * time.Millisecond)
		if requests := s.server.Counts().Requests; requests != 1 {
			t.Errorf("%d requests despite Retry-After", requests)
		}
		s.Fails(t, 0, "the last attempt failed", "doctor")
		s.publish(0)
		s.holdsOnce(ids)
	})
}

func TestAJobIsTriedAgainInTheBackground(t *testing.T) {
	t.Parallel()
	eachSite(t, func(t *testing.T, s *site) {
		ids := s.add(2, "pricing", standin.Orders)
		s.server.Set(standin.Switches{UnknownAspect: "subTypes"})
		s.background(time.Millisecond)
		s.background(time.Millisecond)
		servetest.Eventually(t, "both wait as jobs", func() bool { return s.jobs() == 2 })
		s.server.Set(standin.Switches{})
		s.await(2)
		s.holdsOnce(ids)
	})
}
