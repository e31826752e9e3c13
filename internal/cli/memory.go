package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// spareMemory is the most that is spent on collecting less often than Go does.
const spareMemory = 128 << 20

// collectLess trades memory for speed until restore is called. Spans are garbage as soon
// as they are reduced, so with a small live heap the collector would otherwise never rest.
// A large heap goes back to Go's own pace, or it would take four times its size.
func collectLess() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(300)
	restored := new(atomic.Bool)
	paceAfterCollection(restored)
	return func() {
		restored.Store(true)
		debug.SetGCPercent(before)
	}
}

func paceAfterCollection(restored *atomic.Bool) {
	runtime.AddCleanup(new(*int), func(restored *atomic.Bool) {
		if restored.Load() {
			return
		}
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		percent := 100 * spareMemory / max(live[0].Value.Uint64(), 1)
		debug.SetGCPercent(int(min(max(percent, 100), 300)))
		paceAfterCollection(restored)
	}, restored)
}
