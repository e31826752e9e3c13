// Package workers runs tasks that must not wait for each other.
package workers

import (
	"sync"
	"sync/atomic"
)

// A Pool runs each task at once, on a goroutine of its own. One of them stays for the next
// task, since to grow a new stack takes a twentieth of the time of a proxied call.
type Pool struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
	// next leads to the goroutine that is idle, if one is.
	next chan func()
	idle atomic.Bool
}

// New returns an open pool.
func New() *Pool { return &Pool{next: make(chan func())} }

// Do starts a task, unless the pool is closed.
func (p *Pool) Do(task func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	select {
	case p.next <- task:
	default:
		p.running.Go(func() { p.run(task) })
	}
}

func (p *Pool) run(task func()) {
	for task != nil {
		task()
		if !p.idle.CompareAndSwap(false, true) {
			return
		}
		task = <-p.next
		p.idle.Store(false)
	}
}

// Close waits for the tasks that have started.
func (p *Pool) Close() {
	p.mu.Lock()
	if !p.closed {
		p.closed = true
		close(p.next)
	}
	p.mu.Unlock()
	p.running.Wait()
}
