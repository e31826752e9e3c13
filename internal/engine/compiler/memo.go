package compiler

import (
	"strings"
	"sync"

	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// A memo remembers the results of a pure function within a bounded size.
type memo[V any] struct {
	mu      sync.RWMutex
	results map[string]V
	size    int
}

const memoBytes = 4 << 20

func (m *memo[V]) get(input string, compute func() V) V {
	m.mu.RLock()
	result, ok := m.results[input]
	m.mu.RUnlock()
	if ok {
		return result
	}
	result = compute()
	// Small inputs count for more, since their results can be the larger part.
	size := max(len(input), 2048)
	if size > memoBytes/8 {
		return result
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.results == nil || m.size > memoBytes {
		m.results, m.size = map[string]V{}, 0
	}
	m.results[strings.Clone(input)] = result
	m.size += size
	return result
}

// recent is a memo for short inputs and one goroutine.
type recent[V any] map[string]V

func (r *recent[V]) get(input string, compute func(string) V) V {
	result, ok := (*r)[input]
	if ok {
		return result
	}
	result = compute(input)
	if len(input) <= dialect.MaxGuess {
		if *r == nil || len(*r) == 1024 {
			*r = recent[V]{}
		}
		(*r)[strings.Clone(input)] = result
	}
	return result
}
