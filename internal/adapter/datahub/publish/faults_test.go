package publish_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/publish"
	standin "github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestFaults(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	type fault struct {
		standin.Fault
		standin.Switches
		// cause is empty if the read-back shows that all went through.
		cause string
	}
	faults := map[string]fault{
		"429":                           {Fault: standin.Fault{Status: 429, RetryAfter: "120", Match: standin.Writes}, cause: "429"},
		"503":                           {Fault: standin.Fault{Status: 503}, cause: "503"},
		"500 after a stored write":      {Fault: standin.Fault{Status: 500, After: true, Times: 1, Match: standin.Writes}},
		"500 before the write":          {Fault: standin.Fault{Status: 500, Match: standin.Writes}, cause: "500"},
		"dropped aspect":                {Switches: standin.Switches{UnknownAspect: "subTypes"}, cause: "subTypes did not read back"},
		"401":                           {Switches: standin.Switches{Token: "another"}, cause: "token is wrong"},
		"403":                           {Switches: standin.Switches{Token: "secret", Denied: []string{standin.EditEntity}}, cause: "EDIT_ENTITY"},
		"time-out":                      {Fault: standin.Fault{Match: standin.Writes}, cause: "no answer"},
		"time-out after a stored write": {Fault: standin.Fault{After: true, Times: 1, Match: standin.Writes}},
	}
	together(t, faults, func(t *testing.T, f fault) {
		dbtest.Each(t, func(t *testing.T, database string) {
			s := newSite(t, database)
			ids := s.add(3, "pricing", standin.Orders)
			s.write("config.yaml", "datahub: {token: secret}")
			s.server.Set(f.Switches)
			if f.Status != 0 || f.Match != nil {
				s.server.Fail(f.Fault)
			}
			if f.Status == 0 && f.Match != nil {
				s.write("config.yaml", "datahub: {timeout: 500ms}")
			}
			if f.cause != "" {
				result := s.Fails(t, 2, f.cause, "publish", "--json")
				if strings.Contains(result.Stdout, `"published"`) || !strings.Contains(result.Stderr, "Still pending") {
					t.Errorf("%+v", result)
				}
				s.server.Heal()
				s.server.Set(standin.Switches{})
			}
			if got := s.publish(0)[datahub.Published]; len(got) != len(ids) || s.jobs() != 0 {
				t.Errorf("published %q, with %d jobs left", got, s.jobs())
			}
			s.holdsOnce(ids)
		})
	})
}

func TestAnOutageMakesFewJobs(t *testing.T) {
	testenv.Nightly(t)
	t.Parallel()
	eachSite(t, func(t *testing.T, s *site) {
		// Documents that are there already are no sign that writes work.
		first, rest := s.add(1, "support", standin.Orders), s.add(datahub.BatchSize+10, "pricing", standin.Orders)
		s.enqueue(first...)
		s.publish(0, "--publish", "none")
		for _, switches := range []standin.Switches{{UnknownAspect: "subTypes"}, {Token: "secret", Denied: []string{standin.EditEntity}}} {
			s.write("config.yaml", "datahub: {token: secret}")
			s.server.Set(switches)
			s.publish(2)
			if s.jobs() != 0 {
				t.Errorf("%+v made %d jobs", switches, s.jobs())
			}
		}
		s.server.Set(standin.Switches{})
		s.publish(0)
		s.holdsOnce(first, rest)
	})
}

// about matches the writes and deletions that name a receipt's Document.
func about(id string) func(standin.Request) bool {
	digits := strings.TrimPrefix(id, "dbom:sha256:")
	return func(r standin.Request) bool {
		return r.Write && (bytes.Contains(r.Body, []byte(digits)) || strings.Contains(r.Path, digits))
	}
}

func TestAPermanentFailureIsVisibleAndBlocksNothing(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		ids := s.add(9, "pricing", standin.Orders)
		s.server.Fail(standin.Fault{Status: 422, Match: about(ids[0])})
		if got := s.publish(1); !slices.Equal(got[datahub.FailedForGood], ids[:1]) || !slices.Equal(got[datahub.Published], ids[1:]) {
			t.Errorf("%q", got)
		}
		s.server.Heal()
		later := s.add(1, "pricing", standin.Orders)
		s.Fails(t, 1, "422", "publish")
		s.Fails(t, 1, "422", "doctor")
		s.holds(ids[1:], later)
		s.publish(0, "--recheck")
		s.holdsOnce(ids, later)
		s.OK(t, "doctor")

		damaged, good := s.add(1, "pricing", standin.Orders), s.add(1, "pricing", standin.Orders)
		_, err := s.SQL(t).Exec(`UPDATE receipts SET body = id WHERE seq = 10`)
		must(t, err)
		s.enqueue("nonsense")
		if got := s.publish(1); !slices.Equal(got[datahub.FailedForGood], append(damaged, "nonsense")) {
			t.Errorf("%q", got)
		}
		s.holds(ids, later, good)
	})
}

func TestPrunedReceiptsLeaveAndStayAway(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		ids := s.add(5, "pricing", standin.Orders)
		s.write("config.yaml", "{publish: {receipts: all, agents: [pricing]}, datahub: {token: secret}}")
		s.publish(0)
		unpublished := s.add(1, "pricing", standin.Orders)
		s.OK(t, "prune", "--before", "2026-06-01")
		s.enqueue(unpublished...)
		fresh := s.add(1, "pricing", standin.Orders)

		s.server.Set(standin.Switches{Token: "secret", Denied: []string{standin.DeleteEntity}})
		s.Fails(t, 2, "DELETE_ENTITY", "publish")
		s.holds(ids, fresh)

		s.server.Set(standin.Switches{})
		s.server.Fail(standin.Fault{Status: 400, Match: about(ids[2])})
		if got := s.publish(1); len(got[publish.Removed]) != 5 {
			t.Errorf("%q", got)
		}
		s.holds(ids[2:3], fresh)
		s.server.Heal()
		s.publish(0, "--recheck")
		s.holds(fresh)
	})
}
