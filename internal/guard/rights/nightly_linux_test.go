//go:build integration && nightly

package rights_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

// killAt applies a plan in a process that gets SIGKILL while the world holds up the
// nth of its requests. It reports whether there were so many.
func (w *world) killAt(plan string, n int) bool {
	worker := exec.CommandContext(w.Context(), servetest.Binary(w), append(w.Flags(), "apply", plan)...)
	var mu sync.Mutex
	mu.Lock()
	w.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		n--
		if n == 0 {
			_ = worker.Process.Kill()
		}
		return false
	})
	rt.Must(0, worker.Start())
	mu.Unlock()
	_ = worker.Wait()
	w.intercept(nil)
	return !worker.ProcessState.Exited()
}

// killInCommit kills a process inside the transaction that journals a step, on
// PostgreSQL. A step that has ended has then had its effect, and left no outcome.
func (w *world) killInCommit(plan string, step int, started bool) {
	db := w.SQL(w)
	defer db.Close()
	gate := rt.Must(db.Conn(w.Context()))
	defer gate.Close()
	rt.Must(gate.ExecContext(w.Context(), fmt.Sprintf(`SELECT pg_advisory_lock(7, 7);
		CREATE OR REPLACE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(7, 7); RETURN NEW; END';
		CREATE TRIGGER stall AFTER INSERT OR UPDATE ON plan_steps FOR EACH ROW WHEN (NEW.step = %d AND (NEW.status = 'started') = %t) EXECUTE FUNCTION stall()`, step, started)))
	worker := exec.CommandContext(w.Context(), servetest.Binary(w), append(w.Flags(), "apply", plan)...)
	rt.Must(0, worker.Start())
	servetest.Eventually(w, fmt.Sprint("step ", step, " is journalled"), func() (stalled bool) {
		rt.Must(0, db.QueryRow(`SELECT EXISTS (SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'
			AND query LIKE 'INSERT INTO plan_steps%')`).Scan(&stalled))
		return stalled
	})
	rt.Must(0, worker.Process.Kill())
	_ = worker.Wait()
	rt.Must(gate.ExecContext(w.Context(), `SELECT pg_advisory_unlock(7, 7)`))
	rt.Must(gate.ExecContext(w.Context(), `DROP TRIGGER stall ON plan_steps`))
}

func (w *world) checkRanOnce(r *report, steps int) {
	w.Helper()
	keys := map[string]string{}
	w.locked(func() {
		for _, task := range w.started {
			job := task.Action + " " + task.Asset
			if key, again := keys[job]; again && key != task.Key {
				w.Errorf("%s was started with two keys", job)
			}
			keys[job] = task.Key
		}
	})
	outcomes := 0
	for outcome := range strings.Lines(w.OK(w, "--json", "list", "--kind", "outcome")) {
		id := clitest.Lines[struct{ ID string }](w, outcome)[0].ID
		if strings.Contains(w.OK(w, "--json", "show", id), `"plan":"`+r.Plan) {
			outcomes++
		}
	}
	equal(w, "one outcome a step, and the run's", outcomes, steps+1)
}

func TestSIGKILLAtAnyStepResumes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, dbtest.Postgres(t)).containable()
	killThroughout := func(plan string, steps int, status string) {
		for step := 1; step <= steps; step++ {
			w.killInCommit(plan, step, true)
			w.killInCommit(plan, step, false)
			// The run's own steps can change the lineage, and it must go on all the same.
			w.write("catalog.json", table(source, ""))
		}
		w.killInCommit(plan, 0, false)
		w.checkRanOnce(w.apply(plan, status), steps)
	}
	plan := w.approve(w.plan())
	killThroughout(plan, 10, rights.Contained)
	equal(t, "contained", []any{w.serviceStatus(), w.exists("files/reviews.csv"), len(w.jobsStarted())}, "[451 false 7]")
	killThroughout(w.approve(w.planUndo(plan)), 4, rights.Undone)
	equal(t, "undone", []any{w.serviceStatus(), ledgertest.Read(w.path("files/reviews.csv"))}, "[200 id,body\n]")
}

func TestSIGKILLInsideAConnectorResumes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").containable()
	plan := w.approve(w.plan())
	kills := 0
	for n := 1; w.report(plan).State != "finished" && w.killAt(plan, n); n = min(n+1, 3+kills/4) {
		kills++
	}
	r := w.report(plan)
	equal(t, "the outcome", []any{r.Status, kills > 5, w.serviceStatus()}, "[contained true 451]")
	w.checkRanOnce(r, 10)
}

func TestTenThousandDescendantsStayWithinTheLimitsOfReceipts(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.settings["catalog"] = map[string]any{"files": []string{largeCatalog(t, 10_000, func(i int) int { return i / 8 })}}
	decisions := w.decisions()
	r := w.apply(w.approve(decisions[0].Plan, "--step", "2"), rights.Residual)
	equal(t, "decisions and assets", []int{len(decisions), len(r.Assets)}, "[10000 10001]")
	for _, id := range []string{decisions[0].Receipt, r.Receipt} {
		// The most descendants that a plan can have are four times as many.
		if size := len(rt.Must(w.Ledger.Find(t.Context(), id)).Body); size > 16<<20 {
			t.Errorf("%s has %d bytes", id, size)
		} else {
			t.Logf("%d bytes", size)
		}
	}
}
