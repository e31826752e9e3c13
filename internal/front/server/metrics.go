package server

import (
	"context"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
)

const metricPrefix = "counterfoil_"

// A Gauge is a figure that is read when metrics are scraped.
type Gauge struct {
	Name, Help string
	Value      func() float64
}

type metrics struct {
	handler  http.Handler
	requests *prometheus.CounterVec
	duration *prometheus.HistogramVec
	bytes    prometheus.Counter
}

func newMetrics(s *server) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	ours := promauto.With(prometheus.WrapRegistererWithPrefix(metricPrefix, registry))
	counts := &s.live.Counts
	counter := func(name, help string, count *atomic.Int64) {
		ours.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(count.Load()) })
	}
	counter("spans_accepted_total", "Spans whose facts were stored.", &counts.Spans)
	counter("spans_rejected_total", "Spans left out as malformed or without ids.", &counts.RejectedSpans)
	counter("receipts_sealed_total", "Receipts that this process sealed, amendments included.", &counts.Sealed)
	counter("amendments_total", "Receipts that restate a run after late spans.", &counts.Amendments)
	counter("runs_refused_total", "Runs that got no receipt.", &counts.Refused)
	counter("traces_skipped_total", "Traces that have AI attributes and gave no receipt.", &counts.Skipped)
	counter("spans_examined_total", "Spans decoded for sealing, each time that their trace was looked at.", &counts.Examined)
	counter("seal_failures_total", "Attempts to seal a batch or a trace that failed and will be repeated.", &counts.SealFailures)
	for _, gauge := range append([]Gauge{
		{Name: "seal_backlog", Help: "Arrivals that are overdue for sealing.", Value: func() float64 { return float64(counts.Backlog.Load()) }},
		{Name: "traces_waiting", Help: "Traces in the ledger with a run that could not be sealed and is tried again.", Value: s.traces(ingest.Waiting)},
		{Name: "traces_set_aside", Help: "Traces in the ledger that sealers died on.", Value: s.traces(ingest.SetAside)},
		{Name: "request_memory_bytes", Help: "Memory held for the bodies of requests.", Value: func() float64 { return float64(s.budget.inUse()) }},
	}, s.parts.Gauges...) {
		ours.NewGaugeFunc(prometheus.GaugeOpts{Name: strings.TrimPrefix(gauge.Name, metricPrefix), Help: gauge.Help}, gauge.Value)
	}
	return &metrics{
		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests: ours.NewCounterVec(prometheus.CounterOpts{
			Name: "otlp_requests_total", Help: "OTLP requests by what became of them.",
		}, []string{"transport", "result"}),
		duration: ours.NewHistogramVec(prometheus.HistogramOpts{
			Name: "otlp_request_duration_seconds", Help: "Time from a request's headers to its answer.",
		}, []string{"transport"}),
		bytes: ours.NewCounter(prometheus.CounterOpts{Name: "otlp_received_bytes_total", Help: "Bytes of OTLP requests, after decompression."}),
	}
}

// traces returns a gauge of the traces that have a status.
func (s *server) traces(status string) func() float64 {
	return func() float64 {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		n, err := s.live.Count(ctx, status)
		if err != nil {
			return math.NaN()
		}
		return float64(n)
	}
}
