package browse

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// keptFor bounds how long an answer is given again, and held in memory.
	keptFor = 5 * time.Minute
	// gracePeriod is how long a lenient memo gives a slow answer again though the ledger has grown.
	gracePeriod = 30 * time.Second
	// lengthyTask is how long a task has run when pages no longer wait for it.
	lengthyTask = 4 * Patience
)

// A memo works out a few answers at a time in the background, and keeps the latest.
type memo[T any] struct {
	background *background
	size       int
	// abandonAfter is how long a task goes on that nobody waits for.
	abandonAfter time.Duration
	// lenient accepts an answer of an earlier version, since every new receipt is a new version.
	lenient bool

	mu    sync.Mutex
	tasks *simplelru.LRU[string, *task[T]]
}

// A task's fields are guarded by its memo.
type task[T any] struct {
	version        int64
	started, ended time.Time
	cancel         context.CancelFunc
	done           chan struct{}
	// waiters counts the requests that wait for it now, and asked is when the last one left.
	waiters int
	asked   time.Time
	// value is the last that was published, by this task or by the one that it replaced.
	value T
	err   error
}

// A job publishes its answer, and may publish earlier ones that are not yet whole.
type job[T any] func(ctx context.Context, publish func(T)) error

func newMemo[T any](b *background, size int, abandonAfter time.Duration) *memo[T] {
	tasks, _ := simplelru.NewLRU(size, func(_ string, t *task[T]) { t.cancel() }) // The size is positive.
	return &memo[T]{background: b, size: size, abandonAfter: abandonAfter, tasks: tasks}
}

// get waits so long for the answer of a version or a later one. If that is not enough, or
// there is no room to begin, it reports that it is still counting, with the last answer or
// else the zero value.
func (m *memo[T]) get(ctx context.Context, key string, version int64, wait time.Duration, do job[T]) (value T, counting bool, err error) {
	for deadline := time.Now().Add(wait); ; {
		t := m.join(key, version, do)
		if t == nil {
			return value, true, ctx.Err()
		}
		if wait > Patience || time.Since(t.started) < lengthyTask {
			select {
			case <-t.done:
			case <-time.After(time.Until(deadline)):
			case <-ctx.Done():
			}
		}
		value, counting, err = m.leave(key, t)
		if err != nil {
			return value, false, err
		}
		if counting || m.lenient || t.version >= version {
			return value, counting, ctx.Err()
		}
	}
}

// join returns the task that is running or will do, and otherwise starts one. It returns nil
// if every place has a task that is running.
func (m *memo[T]) join(key string, version int64, do job[T]) *task[T] {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := &task[T]{version: version, started: time.Now(), done: make(chan struct{}), waiters: 1}
	if last, found := m.tasks.Get(key); found {
		excused := m.lenient && last.ended.Sub(last.started) > Patience && time.Since(last.ended) < gracePeriod
		if last.ended.IsZero() || last.version >= version || excused {
			last.waiters++
			return last
		}
		t.value = last.value
	} else if !m.makeRoom() {
		return nil
	}
	var ctx context.Context
	ctx, t.cancel = context.WithCancel(m.background.ctx)
	m.tasks.Add(key, t)
	m.background.work.Go(func() {
		defer close(t.done)
		defer t.cancel()
		err := do(ctx, func(value T) {
			m.mu.Lock()
			defer m.mu.Unlock()
			t.value = value
		})
		m.mu.Lock()
		defer m.mu.Unlock()
		t.err, t.ended = err, time.Now()
		m.expireAfter(keptFor, key)
	})
	return t
}

// makeRoom drops, if it must, the answer that was asked for longest ago.
func (m *memo[T]) makeRoom() bool {
	if m.tasks.Len() < m.size {
		return true
	}
	for _, key := range m.tasks.Keys() {
		if t, _ := m.tasks.Peek(key); !t.ended.IsZero() {
			return m.tasks.Remove(key)
		}
	}
	return false
}

// leave returns what a task has so far. One that has failed is forgotten, to be tried again.
func (m *memo[T]) leave(key string, t *task[T]) (value T, counting bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t.waiters--
	t.asked = time.Now()
	if kept, _ := m.tasks.Peek(key); kept == t && t.err != nil {
		m.tasks.Remove(key)
	}
	if t.ended.IsZero() {
		m.expireAfter(m.abandonAfter, key)
	}
	return t.value, t.ended.IsZero(), t.err
}

// expireAfter drops a key's task if it is by then too old, or running for nobody. The timer
// holds only the key, so that an answer which is replaced is freed at once.
func (m *memo[T]) expireAfter(delay time.Duration, key string) {
	time.AfterFunc(delay, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		t, found := m.tasks.Peek(key)
		if !found {
			return
		}
		abandoned := t.ended.IsZero() && t.waiters == 0 && time.Since(t.asked) >= m.abandonAfter
		if abandoned || !t.ended.IsZero() && time.Since(t.ended) >= keptFor {
			m.tasks.Remove(key)
		}
	})
}
