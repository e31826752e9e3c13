package proxy

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoTaskWaitsForAnother(t *testing.T) {
	w := newWorkers()
	var ended atomic.Int32
	for range 3 {
		var started sync.WaitGroup
		started.Add(4)
		for range 4 {
			w.do(func() {
				started.Done()
				started.Wait()
				ended.Add(1)
			})
		}
		started.Wait()
	}
	w.close()
	w.do(func() { ended.Add(1) })
	w.close()
	require.EqualValues(t, 12, ended.Load())
}
