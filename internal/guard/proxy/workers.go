package proxy

import (
	"sync"
	"sync/atomic"
)

// workers run each task at once, on a goroutine of its own. One of them stays for the next
// task, since to grow a new stack takes a twentieth of a call's time.
type workers struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
	// next leads to the goroutine that is idle, if one is.
	next chan func()
	idle atomic.Bool
}

func newWorkers() *workers { return &workers{next: make(chan func())} }

// do starts a task, unless the workers are closed.
func (w *workers) do(task func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	select {
	case w.next <- task:
	default:
		w.running.Go(func() { w.run(task) })
	}
}

func (w *workers) run(task func()) {
	for task != nil {
		task()
		if !w.idle.CompareAndSwap(false, true) {
			return
		}
		task = <-w.next
		w.idle.Store(false)
	}
}

// close waits for the tasks that have started.
func (w *workers) close() {
	w.mu.Lock()
	if !w.closed {
		w.closed = true
		close(w.next)
	}
	w.mu.Unlock()
	w.running.Wait()
}
