package cli

import (
	"os"
	"runtime/debug"
)

// collectLess trades memory for speed until restore is called. Spans are garbage as soon
// as they are reduced, so with a small live heap the collector would otherwise never rest.
func collectLess() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(300)
	return func() { debug.SetGCPercent(before) }
}
