// Package cache keeps the answers of a slow source for a while.
package cache

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// failureTTL spares a server that is down the full rate of our misses.
const failureTTL = time.Second

// A Cache keeps the answers of load, loads all the misses of a call together,
// and lets concurrent calls share a load.
type Cache[K comparable, V any] struct {
	ttl  time.Duration
	load func(context.Context, []K) ([]V, error)
	// Timeout bounds a load, which no single caller may cancel for the others.
	Timeout time.Duration

	mu      sync.Mutex
	entries *simplelru.LRU[K, entry[V]]
}

// An entry is one element of a load's answer.
type entry[V any] struct {
	*loading[V]
	index int
}

type loading[V any] struct {
	// done is closed once the other fields are set.
	done    chan struct{}
	values  []V
	err     error
	expires time.Time
}

// New returns a cache of so many answers.
func New[K comparable, V any](size int, ttl time.Duration, load func(context.Context, []K) ([]V, error)) *Cache[K, V] {
	entries, _ := simplelru.NewLRU[K, entry[V]](max(size, 1), nil)
	return &Cache[K, V]{ttl: ttl, load: load, Timeout: 3 * time.Minute, entries: entries}
}

// OneByOne adapts a loader that gains nothing from batches.
func OneByOne[K, V any](load func(context.Context, K) (V, error)) func(context.Context, []K) ([]V, error) {
	return func(ctx context.Context, keys []K) (values []V, err error) {
		values = make([]V, len(keys))
		for i, key := range keys {
			if values[i], err = load(ctx, key); err != nil {
				return nil, err
			}
		}
		return values, nil
	}
}

// Get returns the answer for a key.
func (c *Cache[K, V]) Get(ctx context.Context, key K) (V, error) {
	var found [1]entry[V]
	c.find([]K{key}, found[:])
	return found[0].wait(ctx)
}

// GetAll returns an answer for each key.
func (c *Cache[K, V]) GetAll(ctx context.Context, keys []K) ([]V, error) {
	found := make([]entry[V], len(keys))
	c.find(keys, found)
	values := make([]V, len(keys))
	for i := range found {
		var err error
		if values[i], err = found[i].wait(ctx); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Prefetch starts loading key unless it is fresh or on its way.
func (c *Cache[K, V]) Prefetch(key K) { c.find([]K{key}, make([]entry[V], 1)) }

// Forget drops an answer. It also disowns a load under way, which may have read the old value.
func (c *Cache[K, V]) Forget(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
}

// ForgetAll drops every answer.
func (c *Cache[K, V]) ForgetAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Purge()
}

// find sets an entry for each key, and starts one load for all that lack one.
func (c *Cache[K, V]) find(keys []K, found []entry[V]) {
	var missing []K
	var next *loading[V]
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, key := range keys {
		e, cached := c.entries.Get(key)
		if !cached || e.finished() && !now.Before(e.expires) {
			if next == nil {
				next = &loading[V]{done: make(chan struct{})}
			}
			e = entry[V]{next, len(missing)}
			missing = append(missing, key)
			c.entries.Add(key, e)
		}
		found[i] = e
	}
	if next != nil {
		go c.fill(next, missing)
	}
}

func (c *Cache[K, V]) fill(l *loading[V], keys []K) {
	ctx, cancel := context.WithTimeout(context.Background(), c.Timeout)
	defer cancel()
	l.values, l.err = c.load(ctx, keys)
	l.expires = time.Now().Add(c.ttl)
	if l.err != nil {
		l.expires = time.Now().Add(min(c.ttl, failureTTL))
	}
	close(l.done)
}

func (l *loading[V]) finished() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

// wait returns a cached value even when ctx has ended.
func (e entry[V]) wait(ctx context.Context) (value V, err error) {
	if !e.finished() {
		select {
		case <-e.done:
		case <-ctx.Done():
			return value, fmt.Errorf("the catalog did not answer in time: %w", ctx.Err())
		}
	}
	if e.err != nil {
		return value, e.err
	}
	return e.values[e.index], nil
}

// Len returns how many answers are kept.
func (c *Cache[K, V]) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries.Len()
}
