package server

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"
)

// probe answers a health check on any port. It needs no token, so it tells
// nothing but which part is failing.
func (s *server) probe(w http.ResponseWriter, r *http.Request) (answered bool) {
	if r.URL.Path != "/healthz" && r.URL.Path != "/readyz" || !reads(r) {
		return false
	}
	state := "ok"
	if r.URL.Path == "/readyz" {
		if obstacle, err := s.readiness(r.Context()); obstacle != "" {
			state = "not ready: " + obstacle
			s.complain(slog.LevelWarn, state, state, "error", err)
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}
	fmt.Fprintln(w, state)
	return true
}

func (s *server) readiness(ctx context.Context) (obstacle string, err error) {
	if s.stopping.Load() {
		return "shutting down", nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if err := s.ledger.Ping(ctx); err != nil {
		return "the ledger cannot be reached", err
	}
	if _, err := s.keyring.Keys(); err != nil {
		return "the keys cannot be used", err
	}
	if err := s.writes.result(s.ledger.CheckWrites); err != nil {
		return "the ledger takes no writes", err
	}
	if s.parts.Overdue == nil {
		return "", nil
	}
	overdue, err := s.parts.Overdue(ctx)
	if err != nil {
		return "the ledger cannot be reached", err
	}
	if overdue {
		return "runs are overdue for sealing", nil
	}
	return "", nil
}

// A writeCheck keeps callers, who need no token, from causing more than one write a
// second. It also keeps a ledger that is only busy from counting as broken.
type writeCheck struct {
	mu      sync.Mutex
	started time.Time
	// running is nil between checks, and is closed when one ends.
	running chan struct{}
	last    error
}

// result waits a second for a fresh answer, and otherwise gives the one before.
func (c *writeCheck) result(check func(context.Context) error) error {
	if running := c.start(check); running != nil {
		select {
		case <-running:
		case <-time.After(time.Second):
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// SQLite's wait for another process does not end with the context.
	if c.running != nil && time.Since(c.started) > ledgerTimeout {
		return context.DeadlineExceeded
	}
	return c.last
}

func (c *writeCheck) start(check func(context.Context) error) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running != nil || time.Since(c.started) < time.Second {
		return c.running
	}
	c.started = time.Now()
	c.running = make(chan struct{})
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), ledgerTimeout)
		defer cancel()
		err := check(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		close(c.running)
		c.running, c.last = nil, err
	}()
	return c.running
}
