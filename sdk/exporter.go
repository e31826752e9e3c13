package sdk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/otlp"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// ExporterOptions tune an [Exporter]. The zero value suits most programs.
type ExporterOptions struct {
	// Settings and Catalog are as in package otlp. With no catalog, tables stay names.
	Settings otlp.Settings
	Catalog  otlp.Catalog

	// QuietPeriod is how long a trace must go without a new span before a run that
	// was called from another process is sealed, late spans make an amendment, or a
	// failure is retried. The default is 5 seconds.
	QuietPeriod time.Duration
	// RunTimeout is how long an unfinished run may go without a new span before it
	// is sealed with a gap. A sealed run can be amended for as long again. The
	// default is 10 minutes.
	RunTimeout time.Duration
	// MaxSpans bounds the spans held in memory, without their content. Past it the
	// oldest sealed traces are forgotten, and then the oldest unfinished ones are
	// sealed with a gap. The default is 100,000.
	MaxSpans int
}

// An Exporter is a span exporter that seals receipts inside the process. They
// have the ids that a server with the same keys, settings and catalog would give.
//
// A run is sealed when its trace's root span is exported. Spans wait in memory
// only, so shut the tracer provider down before the program exits. Failures in the
// background go to [otel.Handle].
type Exporter struct {
	encoder *otlptrace.Exporter
	stop    context.CancelFunc
	stopped chan struct{}

	mu sync.Mutex
	// held is nil after Shutdown.
	held *assembler
}

// NewExporter returns an exporter that hands each receipt to sink.
func NewExporter(keys Keys, sink Sink, options ExporterOptions) (*Exporter, error) {
	switch {
	case sink == nil:
		return nil, errors.New("an exporter needs a sink for its receipts, such as sdk.SaveIn")
	case keys.Issuer == nil || slices.Contains(keys.Cosigners, nil):
		return nil, errors.New("an exporter needs a signing key, such as sdk.ReadKeys gives")
	case options.QuietPeriod < 0 || options.RunTimeout < 0 || options.MaxSpans < 0:
		return nil, errors.New("an exporter's periods and limits cannot be negative")
	}
	for _, signer := range append(slices.Clone(keys.Cosigners), keys.Issuer) {
		if _, err := trust.KeyOf(signer); err != nil {
			return nil, err
		}
	}
	c, err := compiler.New(keys.Commitment, options.Settings)
	if err != nil {
		return nil, err
	}
	options.QuietPeriod = cmp.Or(options.QuietPeriod, 5*time.Second)
	options.RunTimeout = cmp.Or(options.RunTimeout, 10*time.Minute)
	options.MaxSpans = cmp.Or(options.MaxSpans, 100_000)

	ctx, stop := context.WithCancel(context.Background())
	e := &Exporter{stop: stop, stopped: make(chan struct{}), held: newAssembler(c, keys, sink, options)}
	e.encoder = otlptrace.NewUnstarted(localClient{e, c})
	go e.sweep(ctx, max(min(options.QuietPeriod, options.RunTimeout)/4, time.Millisecond))
	return e, nil
}

// ExportSpans takes finished spans, and seals the runs that they complete.
func (e *Exporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	return e.encoder.ExportSpans(ctx, spans)
}

// Shutdown seals every run that is still held, with a gap if it is unfinished.
// Its error names each trace that is left without a receipt.
func (e *Exporter) Shutdown(ctx context.Context) error {
	e.stop()
	select {
	case <-e.stopped:
	case <-ctx.Done():
		return fmt.Errorf("counterfoil: runs are left unsealed: %w", ctx.Err())
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	held := e.held
	e.held = nil
	if held == nil {
		return nil
	}
	return held.drain(ctx)
}

func (e *Exporter) sweep(ctx context.Context, every time.Duration) {
	defer close(e.stopped)
	for retry.After(ctx, every) {
		e.mu.Lock()
		err := e.held.sweep(ctx, time.Now())
		e.mu.Unlock()
		if err != nil && ctx.Err() == nil {
			otel.Handle(err)
		}
	}
}

// A localClient replaces an OTLP exporter's connection. OpenTelemetry's own
// encoder thus decides what a span looks like, as it does on the way to a server.
type localClient struct {
	exporter *Exporter
	compiler *compiler.Compiler
}

func (localClient) Start(context.Context) error { return nil }
func (localClient) Stop(context.Context) error  { return nil }

func (c localClient) UploadTraces(ctx context.Context, resources []*tracepb.ResourceSpans) error {
	wire, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: resources})
	if err != nil {
		return err
	}
	facts, _, err := c.compiler.ReduceProto(wire) // An SDK gives every span its ids, so none is rejected.
	if err != nil {
		return err
	}
	e := c.exporter
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.held == nil {
		return errors.New("counterfoil: the exporter is shut down, so these spans get no receipt")
	}
	return e.held.add(ctx, time.Now(), facts, rootsIn(resources))
}

// rootsIn returns the highest kind of root that each trace has among the spans.
func rootsIn(resources []*tracepb.ResourceSpans) map[pcommon.TraceID]root {
	roots := map[pcommon.TraceID]root{}
	for _, resource := range resources {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				id := pcommon.TraceID(span.TraceId)
				if len(span.ParentSpanId) == 0 {
					roots[id] = traceRoot
				} else if span.Flags&uint32(tracepb.SpanFlags_SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK) != 0 {
					roots[id] = max(roots[id], localRoot)
				}
			}
		}
	}
	return roots
}
