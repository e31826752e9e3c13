// Package ordered does work on every core and hands back the results in order,
// with a bounded amount of it in memory.
package ordered

import "runtime"

// Batches make a goroutine worth starting.
const (
	batchTasks = 64
	batchBytes = 256 << 10
	// maxBytes bounds what is in flight when single tasks are large.
	maxBytes = 32 << 20
)

// A Queue is used from one goroutine, which is also where emit runs.
type Queue[Task, Result any] struct {
	work       func(Task) Result
	emit       func(Result) error
	filling    *batch[Task, Result]
	running    []*batch[Task, Result]
	bytes      int
	maxRunning int
}

type batch[Task, Result any] struct {
	tasks   []Task
	results []Result
	bytes   int
	done    chan struct{}
}

// New returns a queue that calls work concurrently, and emit in the order in
// which the tasks were added.
func New[Task, Result any](work func(Task) Result, emit func(Result) error) *Queue[Task, Result] {
	return &Queue[Task, Result]{work: work, emit: emit, maxRunning: 4 * runtime.GOMAXPROCS(0)}
}

// Add queues a task that holds size bytes. It returns emit's error, after which
// the queue must be dropped; work in flight then ends on its own.
func (q *Queue[Task, Result]) Add(task Task, size int) error {
	if q.filling == nil {
		q.filling = &batch[Task, Result]{done: make(chan struct{})}
	}
	q.filling.tasks = append(q.filling.tasks, task)
	q.filling.bytes += size
	if len(q.filling.tasks) < batchTasks && q.filling.bytes < batchBytes {
		return nil
	}
	q.start()
	return q.drain(q.maxRunning)
}

// Flush waits for every task and emits its result.
func (q *Queue[Task, Result]) Flush() error {
	if q.filling != nil {
		q.start()
	}
	return q.drain(0)
}

func (q *Queue[Task, Result]) start() {
	b := q.filling
	q.filling = nil
	q.running = append(q.running, b)
	q.bytes = q.bytes + b.bytes
	go func() {
		defer close(b.done)
		b.results = make([]Result, len(b.tasks))
		for i, task := range b.tasks {
			b.results[i] = q.work(task)
		}
	}()
}

func (q *Queue[Task, Result]) drain(leave int) error {
	for len(q.running) > leave || q.bytes > maxBytes {
		b := q.running[0]
		q.running[0] = nil
		q.running, q.bytes = q.running[1:], q.bytes-b.bytes
		<-b.done
		for _, result := range b.results {
			if err := q.emit(result); err != nil {
				return err
			}
		}
	}
	return nil
}
