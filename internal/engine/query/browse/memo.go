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
)

// A memo works out answers in the background, and keeps the latest few.
type memo[T any] struct {
	background *background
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
	// value is the last that was published, by this task or by the one that it replaced.
	value T
	err   error
}

// A job publishes its answer, and may publish earlier ones that are not yet whole.
type job[T any] func(ctx context.Context, publish func(T)) error

func newMemo[T any](b *background, size int) *memo[T] {
	tasks, _ := simplelru.NewLRU(size, func(_ string, t *task[T]) { t.cancel() }) // The size is positive.
	return &memo[T]{background: b, tasks: tasks}
}

// get waits so long for the answer of a version or a later one. If that is not enough, it
// reports that it is still counting, with the last answer or else the zero value.
func (m *memo[T]) get(ctx context.Context, key string, version int64, wait time.Duration, do job[T]) (value T, counting bool, err error) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		t := m.task(key, version, do)
		select {
		case <-t.done:
		case <-waiting.Done():
		}
		m.mu.Lock()
		value, counting, err = t.value, t.ended.IsZero(), t.err
		m.mu.Unlock()
		if err != nil {
			m.forget(key, t)
			return value, false, err
		}
		if counting || m.lenient || t.version >= version {
			return value, counting, ctx.Err()
		}
	}
}

// task returns the one that is running or will do, and otherwise starts one.
func (m *memo[T]) task(key string, version int64, do job[T]) *task[T] {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := &task[T]{version: version, started: time.Now(), done: make(chan struct{})}
	if last, found := m.tasks.Get(key); found {
		excused := m.lenient && last.ended.Sub(last.started) > Patience && time.Since(last.ended) < gracePeriod
		if last.ended.IsZero() || last.version >= version || excused {
			return last
		}
		t.value = last.value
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
		// The timer holds only the key, so that an answer which is replaced is freed at once.
		time.AfterFunc(keptFor, func() { m.expire(key) })
	})
	return t
}

func (m *memo[T]) forget(key string, t *task[T]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if kept, _ := m.tasks.Peek(key); kept == t {
		m.tasks.Remove(key)
	}
}

func (m *memo[T]) expire(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t, found := m.tasks.Peek(key); found && !t.ended.IsZero() && time.Since(t.ended) >= keptFor {
		m.tasks.Remove(key)
	}
}
