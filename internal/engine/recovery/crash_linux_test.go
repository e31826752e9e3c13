//go:build integration && nightly

package recovery_test

import (
	"bytes"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

// A worker is a process that applies a plan.
type worker struct {
	*exec.Cmd
	printed bytes.Buffer
}

func (s *shop) startWorker(plan string) *worker {
	w := &worker{Cmd: exec.CommandContext(s.Context(), servetest.Binary(s), append(s.Flags(), "apply", plan)...)}
	w.Stdout, w.Stderr = &w.printed, &w.printed
	rt.Must(0, w.Start())
	return w
}

// killWhen applies a plan until something holds, and then sends SIGKILL.
func (s *shop) killWhen(plan, what string, holds func() bool) {
	s.Helper()
	w := s.startWorker(plan)
	servetest.Eventually(s, what, holds)
	rt.Must(0, w.Process.Kill())
	_ = w.Wait()
	if w.ProcessState.Exited() {
		s.Fatalf("the worker ended before %s: %s", what, &w.printed)
	}
}

// killInCommit stalls the transaction that writes a certain row to the journal, on
// PostgreSQL. All commits before it have then been made, and it never is.
func (s *shop) killInCommit(plan, table, row string) {
	s.Helper()
	if s.Database == "" {
		return
	}
	db, events := s.SQL(s), map[string]string{"plans": "UPDATE", "plan_steps": "INSERT OR UPDATE"}[table]
	gate := rt.Must(db.Conn(s.Context()))
	defer gate.Close()
	rt.Must(gate.ExecContext(s.Context(), `SELECT pg_advisory_lock(7, 7);
		CREATE OR REPLACE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(7, 7); RETURN NEW; END';
		CREATE TRIGGER stall AFTER `+events+` ON `+table+` FOR EACH ROW WHEN (`+row+`) EXECUTE FUNCTION stall()`))
	s.killWhen(plan, table+" gets "+row, func() (stalled bool) {
		rt.Must(0, db.QueryRow(`SELECT EXISTS (SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory' AND query LIKE '%`+
			table+`%' AND pid <> pg_backend_pid())`).Scan(&stalled))
		return stalled
	})
	rt.Must(gate.ExecContext(s.Context(), `SELECT pg_advisory_unlock(7, 7)`))
	rt.Must(gate.ExecContext(s.Context(), `DROP TRIGGER stall ON `+table))
}

// killInReplay lets some replays through, and kills while the next waits for its model.
func (s *shop) killInReplay(plan string, through int32) {
	s.Helper()
	fatal, killed := s.asked.Load()+through+1, make(chan struct{})
	s.onAsk.Store(new(func() {
		if s.asked.Load() == fatal {
			<-killed
		}
	}))
	defer close(killed)
	s.killWhen(plan, "the agent asks its model", func() bool { return s.asked.Load() == fatal })
}

// killInWrite kills before or after DataHub stores a write with some text in it.
func (s *shop) killInWrite(plan, text string, after bool) {
	s.Helper()
	var seen atomic.Bool
	s.hub.Fail(datahubtest.Fault{After: after, Match: func(r datahubtest.Request) bool {
		matches := r.Write && bytes.Contains(r.Body, []byte(text))
		seen.CompareAndSwap(false, matches)
		return matches
	}})
	defer s.hub.Heal()
	s.killWhen(plan, "DataHub is sent "+text, seen.Load)
}

func TestKilledAroundEveryStep(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		s := newShop(t, database)
		runs := s.decide(2)
		plan := s.replayAll(s.roundTotals(runs), runs)
		s.server.Stop(t) // It would finish what the workers leave.

		s.killInCommit(plan, "plans", "true")
		s.killInCommit(plan, "plan_steps", "NEW.step = 1 AND NEW.status = 'started'")
		s.killInReplay(plan, 0)
		s.killInCommit(plan, "plan_steps", "NEW.step = 1 AND NEW.status = 'superseded'")
		s.expectReceipts("run", 2)
		s.expectReceipts("outcome", 0)

		if database == "" {
			s.killInReplay(plan, 1)
		} else {
			s.killInCommit(plan, "plan_steps", "NEW.step = 2 AND NEW.status = 'started'")
			s.killInReplay(plan, 0)
			s.killInCommit(plan, "plan_steps", "NEW.step = 2 AND NEW.status = 'superseded'")
		}
		s.expectReceipts("outcome", 1)
		s.expectIncident("ACTIVE")

		s.killInCommit(plan, "plans", "NEW.journal <> OLD.journal")
		s.killInWrite(plan, "RESOLVED", false)
		s.expectIncident("ACTIVE")
		s.killInWrite(plan, "RESOLVED", true)
		asked := s.asked.Load()
		s.Home.Run("apply", plan)
		s.Fails(t, 1, "approval-used", "apply", plan)
		s.expectClosure(plan, runs)
		if s.asked.Load() != asked {
			t.Error("a finished step ran again")
		}
	})
}

func TestTwoWorkersCloseOnce(t *testing.T) {
	t.Parallel()
	s := newShop(t, dbtest.Postgres(t))
	runs := s.decide(2)
	plan := s.replayAll(s.roundTotals(runs), runs)
	succeeded := 0
	for _, w := range []*worker{s.startWorker(plan), s.startWorker(plan)} {
		if w.Wait() == nil {
			succeeded++
		} else if !strings.Contains(w.printed.String(), "approval-used") {
			t.Errorf("a worker said %s", &w.printed)
		}
	}
	s.expectClosure(plan, runs)
	if succeeded != 1 || s.asked.Load() != 4 {
		t.Errorf("%d workers succeeded, and the model was asked %d times", succeeded, s.asked.Load())
	}
}
