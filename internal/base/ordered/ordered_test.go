package ordered

import (
	"errors"
	"testing"
)

func TestKeepsOrderAndBoundsWhatIsInFlight(t *testing.T) {
	for _, size := range []int{0, 10 << 10, 20 << 20} {
		emitted := 0
		q := New(func(n int) int { return -n }, func(result int) error {
			if result != -emitted {
				t.Fatalf("result %d is %d", emitted, result)
			}
			emitted++
			return nil
		})
		const tasks = 50_000
		for n := range tasks {
			if err := q.Add(n, size); err != nil {
				t.Fatal(err)
			}
			if held := n + 1 - emitted; held > (q.maxRunning+1)*batchTasks || held*size > maxBytes+batchBytes {
				t.Fatalf("%d tasks of %d bytes are in flight", held, size)
			}
		}
		if err := q.Flush(); err != nil || emitted != tasks {
			t.Fatalf("%d results, %v", emitted, err)
		}
	}
}

func TestBatchesRunAtOnce(t *testing.T) {
	second := make(chan struct{})
	stop := errors.New("stop")
	q := New(func(first bool) bool {
		if first {
			<-second
		} else {
			close(second)
		}
		return first
	}, func(bool) error { return stop })
	if err := errors.Join(q.Add(true, batchBytes), q.Add(false, batchBytes), q.Flush()); !errors.Is(err, stop) {
		t.Errorf("got %v, want the error of emit", err)
	}
}
