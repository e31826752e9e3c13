package testenv

import (
	"testing"
	"time"
)

// Beside times work and its floor in short turns, so that a busy machine slows
// both. It reports ns/op, floor-ns/op and their ratio, x-floor.
func Beside(b *testing.B, work, floor func()) {
	const turn = 50
	timed := func(do func()) time.Duration {
		start := time.Now()
		for range turn {
			do()
		}
		return time.Since(start)
	}
	var workTime, floorTime time.Duration
	for b.Loop() {
		workTime += timed(work)
		floorTime += timed(floor)
	}
	b.ReportMetric(float64(workTime)/float64(b.N*turn), "ns/op")
	b.ReportMetric(float64(floorTime)/float64(b.N*turn), "floor-ns/op")
	b.ReportMetric(float64(workTime)/float64(floorTime), "x-floor")
}
