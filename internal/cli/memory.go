package cli

import (
	"os"
	"runtime"
)

// reserveHeap trades a fixed amount of memory for speed until release is called.
// Spans are garbage as soon as they are reduced, so with its small live heap the
// collector would otherwise never rest. The reserve itself is never touched.
func reserveHeap() (release func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	reserve := make([]byte, 32<<20)
	return func() { runtime.KeepAlive(reserve) }
}
