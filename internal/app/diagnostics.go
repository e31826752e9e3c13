package app

import (
	"net/http"
	"runtime/metrics"
	"runtime/pprof"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/front/server"
)

// addDiagnostics lets an operator see where memory goes, and how near the log's lock is to its limit.
func addDiagnostics(parts *server.Parts) {
	l := parts.Ledger
	parts.Gauges = append(parts.Gauges,
		server.Gauge{Name: "log_lock_seconds", Help: "For how long this process's commits have held the lock on the log.",
			Value: func() float64 { return time.Duration(l.LogLockHeld.Load()).Seconds() }},
		server.Gauge{Name: "sqlite_memory_bytes", Help: "Memory that SQLite holds for pages and statements, outside Go's heap.",
			Value: func() float64 { return float64(l.SQLiteMemory()) }},
		server.Gauge{Name: "live_heap_bytes", Help: "Memory that was in use at Go's last collection.", Value: liveHeap},
	)
	parts.Routes["GET /v1/heap-profile"] = http.HandlerFunc(writeHeapProfile)
}

func liveHeap() float64 {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	return float64(live[0].Value.Uint64())
}

// writeHeapProfile gives sizes and the names of functions, and nothing that is in the heap.
func writeHeapProfile(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/octet-stream")
	_ = pprof.Lookup("heap").WriteTo(w, 0) // It fails only if the client has gone.
}
