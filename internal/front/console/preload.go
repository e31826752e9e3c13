package console

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/counterfoil-dev/counterfoil/internal/guard/review"
)

// A preload reads large plans in the background, so that no page waits for one.
type preload struct {
	mu      sync.Mutex
	running bool
	// read has the large plans that the queue has met.
	read map[string]bool
}

// readingPlans reports whether the queue would keep a page waiting. It then reads it in the background.
func (c *Console) readingPlans(ctx context.Context) (bool, error) {
	slow, err := c.planner.Slow(ctx)
	if err != nil {
		return false, err
	}
	p := &c.preload
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.ContainsFunc(slow, func(id string) bool { return !p.read[id] }) {
		return false, nil
	}
	if !p.running {
		p.running = true
		go c.readPlans(context.WithoutCancel(ctx), slow)
	}
	return true, nil
}

func (c *Console) readPlans(ctx context.Context, slow []string) {
	_, _ = c.reviews.All(ctx) // The next page meets any error itself, and shows it.
	p := &c.preload
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running, p.read = false, map[string]bool{}
	for _, id := range slow {
		p.read[id] = true
	}
}

// plansAbout returns the open plans that would settle a run or a campaign. While those are
// being read, it returns none and marks the page as pending.
func (c *Console) plansAbout(ctx context.Context, p *page, id string) (_ []review.Entry, err error) {
	p.Pending, err = c.readingPlans(ctx)
	if p.Pending || err != nil {
		return nil, err
	}
	return c.reviews.About(ctx, id)
}

// afterPreload makes a page that has nothing to show without the queue say so meanwhile.
func (c *Console) afterPreload(h handler) handler {
	return func(w http.ResponseWriter, r *http.Request) (*page, error) {
		reading, err := c.readingPlans(r.Context())
		if err != nil {
			return nil, err
		}
		if reading {
			return &page{template: "reading", Title: "Review", Section: "/plans", Pending: true}, nil
		}
		return h(w, r)
	}
}
