package console

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
)

// runs are the plans that this process applies. A replay can take longer than a
// browser waits, so they outlive their requests.
type runs struct {
	ctx    context.Context
	cancel context.CancelFunc
	mu     sync.Mutex
	// active is closed when a plan's run ends, and failures say why the last one did.
	active   map[string]chan struct{}
	failures map[string]failure
}

// A failure is what a run had to say, which no outcome keeps. It is for approvers.
type failure struct {
	// whole is why the run stopped, and steps are why some were refused.
	whole string
	steps map[int]string
}

func newRuns() *runs {
	r := &runs{active: map[string]chan struct{}{}, failures: map[string]failure{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

// start runs a plan unless it is running, and returns what is closed at its end.
func (r *runs) start(id string, run func(context.Context) failure) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.active[id] == nil {
		done := make(chan struct{})
		r.active[id] = done
		delete(r.failures, id)
		go func() {
			defer close(done)
			failed := run(r.ctx)
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.active, id)
			if failed.whole != "" || len(failed.steps) > 0 {
				r.failures[id] = failed
			}
		}()
	}
	return r.active[id]
}

func (r *runs) busy() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.active))
}

func (r *runs) failure(id string) failure {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failures[id]
}

func (r *runs) stop() {
	r.cancel()
	r.mu.Lock()
	active := slices.Collect(maps.Values(r.active))
	r.mu.Unlock()
	for _, done := range active {
		<-done
	}
}

func (c *Console) apply(_ http.ResponseWriter, r *http.Request) (*page, error) {
	record, err := c.findPlan(r, 64)
	if err != nil {
		return nil, err
	}
	switch {
	case record.State == plan.Finished:
	case record.Obstacle != nil:
		return c.planWithProblem(r, record.Obstacle)
	default:
		c.startApplying(r, record.ID)
	}
	return seeOther(href(record.ID)), nil
}

// startApplying waits a little, since most plans end at once.
func (c *Console) startApplying(r *http.Request, id string) {
	c.log.Info("applying a plan", "plan", id, "by", signin.From(r.Context()).Name)
	done := c.runs.start(id, func(ctx context.Context) failure {
		failed := failure{steps: map[int]string{}}
		_, err := c.planner.Apply(ctx, id, plan.Options{Ended: func(p plan.Progress, refusal *plan.Refusal) {
			if refusal != nil && p.Status == plan.Failed {
				failed.steps[p.Number] = sentence(refusal.Detail)
			}
		}})
		if refusal, ok := errors.AsType[*plan.Refusal](err); ok {
			failed.whole = explainRefusal(refusal)
		} else if err != nil {
			c.log.Error("a plan could not be applied", "plan", id, "error", err)
			failed.whole = "It could not go on: " + strings.TrimSuffix(err.Error(), ".") + ". When that is put right, apply it again."
		}
		return failed
	})
	select {
	case <-done:
	case <-time.After(3 * time.Second):
	}
}

// dismiss takes the work that a plan left off the queue.
func (c *Console) dismiss(_ http.ResponseWriter, r *http.Request) (*page, error) {
	record, err := c.findPlan(r, 64)
	if err != nil {
		return nil, err
	}
	why := typed(r, "why")
	if why == "" {
		return c.planWithProblem(r, badRequest("Say what became of the work that is left, so that others can read it here."))
	}
	if err := c.planner.Dismiss(r.Context(), record.ID, signin.From(r.Context()).Name, why); err != nil {
		return c.planWithProblem(r, err)
	}
	return seeOther(href(record.ID)), nil
}

// judgeAgain has the schema gate offer the next plan for a migration.
func (c *Console) judgeAgain(_ http.ResponseWriter, r *http.Request) (*page, error) {
	record, err := c.findPlan(r, 64)
	if err != nil {
		return nil, err
	}
	schemas := c.reviews.SchemaGate()
	if schemas == nil || record.Plan.Kind != schemagate.Kind {
		return c.planWithProblem(r, badRequest("Only a schema change can be judged again, and only while the gate's settings are sound. counterfoil doctor checks them."))
	}
	// The prefix keeps the person from counting as its requester.
	report, err := schemas.JudgeAgain(r.Context(), record, "console:"+signin.From(r.Context()).Name)
	switch {
	case err != nil:
		return c.planWithProblem(r, err)
	case report.Outage != "":
		return c.planWithProblem(r, &problem{http.StatusBadGateway, "The catalog could not be read, so no plan was made. Try again when Connections shows that it answers."})
	case report.Migration != nil:
		return seeOther(href(report.Migration.Plan)), nil
	}
	return seeOther(href(cmp.Or(report.Plan, report.Receipt))), nil
}
