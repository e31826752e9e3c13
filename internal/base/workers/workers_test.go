package workers

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoTaskWaitsForAnother(t *testing.T) {
	w := New()
	var ended atomic.Int32
	for range 3 {
		var started sync.WaitGroup
		started.Add(4)
		for range 4 {
			w.Do(func() {
				started.Done()
				started.Wait()
				ended.Add(1)
			})
		}
		started.Wait()
	}
	w.Close()
	w.Do(func() { ended.Add(1) })
	w.Close()
	require.EqualValues(t, 12, ended.Load())
}
