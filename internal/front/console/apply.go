package console

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
)

// runs are the plans that this process applies. A replay can take longer than a
// browser waits, so they outlive their requests.
type runs struct {
	ctx    context.Context
	cancel context.CancelFunc
	mu     sync.Mutex
	// active is closed when a plan's run ends, and failures say why the last one did.
	active   map[string]chan struct{}
	failures map[string]string
}

func newRuns() *runs {
	r := &runs{active: map[string]chan struct{}{}, failures: map[string]string{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

// start runs a plan unless it is running, and returns what is closed at its end.
func (r *runs) start(id string, run func(context.Context) (failure string)) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.active[id] == nil {
		done := make(chan struct{})
		r.active[id] = done
		delete(r.failures, id)
		go func() {
			defer close(done)
			failure := run(r.ctx)
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.active, id)
			if failure != "" {
				r.failures[id] = failure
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

func (r *runs) failure(id string) string {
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
	if record.Obstacle != nil {
		return nil, record.Obstacle
	}
	c.log.Info("applying a plan", "plan", record.ID, "by", signin.From(r.Context()).Name)
	done := c.runs.start(record.ID, func(ctx context.Context) string {
		_, err := c.planner.Apply(ctx, record.ID, plan.Options{})
		if known := problemOf(err); known != nil {
			return known.message
		} else if err != nil {
			c.log.Error("a plan could not be applied", "plan", record.ID, "error", err)
			return "It could not go on, and the server's log says why. Apply it again when that is put right."
		}
		return ""
	})
	select {
	case <-done:
	case <-time.After(3 * time.Second):
	}
	return seeOther(href(record.ID)), nil
}
