// Package gcpace makes the program that imports it trade some memory for speed, unless
// GOGC is set. Spans are garbage as soon as they are reduced, so with a small live heap
// the collector would otherwise never rest.
//
// It acts in an initialiser because those of the libraries, which run later, allocate
// enough to start a collection.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// spareMemory is the most that is spent on collecting less often than Go does.
	spareMemory = 128 << 20

	usualPercent, mostPercent = 100, 300
)

func init() {
	if os.Getenv("GOGC") == "" {
		pace(mostPercent)
	}
}

// pace sets the growth of the heap that starts the next collection, and is called again after it.
// A large heap goes back to Go's own pace, or it would take four times its size.
func pace(percent uint64) {
	debug.SetGCPercent(int(min(max(percent, usualPercent), mostPercent)))
	runtime.AddCleanup(new(*int), func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		pace(100 * spareMemory / max(live[0].Value.Uint64(), 1))
	}, struct{}{})
}
