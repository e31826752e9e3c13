package sdk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// ErrNotRecorded is in the error of [Step.End] for a step that may be in no receipt.
var ErrNotRecorded = errors.New("counterfoil: the decision was not recorded")

var errNotSampled = fmt.Errorf("%w, because it was not sampled or its tracer provider is shut down; give the recorder one from sdk.NewTracerProvider", ErrNotRecorded)

const (
	// deliveryTimeout is how long the end of a run waits for its exporter.
	deliveryTimeout = 30 * time.Second
	// maxFailedTraces is far more than the runs that a process has under way.
	maxFailedTraces = 100_000
)

// A TracerProvider records every decision, whatever its caller sampled, and drops no
// span when its queue is full. With it, [Step.End] of a run waits until the exporter has
// taken the run's spans, and reports if it did not.
//
// An application can keep another provider, with any sampling, for its diagnostics.
type TracerProvider struct {
	*sdktrace.TracerProvider
	exporter *watchedExporter
	closed   atomic.Bool
}

// NewTracerProvider returns a provider that sends spans to an [Exporter] or to an OTLP
// exporter. The options can add a resource or further processors, and cannot change
// the sampler. Shut it down before the program exits.
func NewTracerProvider(exporter sdktrace.SpanExporter, options ...sdktrace.TracerProviderOption) *TracerProvider {
	failed, _ := lru.New[trace.TraceID, error](maxFailedTraces) // The size is positive.
	watched := &watchedExporter{next: exporter, failed: failed}
	options = append(slices.Clone(options), sdktrace.WithSampler(sdktrace.AlwaysSample()), sdktrace.WithBatcher(watched, sdktrace.WithBlocking()))
	return &TracerProvider{TracerProvider: sdktrace.NewTracerProvider(options...), exporter: watched}
}

// Shutdown exports the spans that are left. It also returns the first failure that the
// exporter ever had, which OpenTelemetry's own provider would only log.
func (p *TracerProvider) Shutdown(ctx context.Context) error {
	p.closed.Store(true)
	err := p.TracerProvider.Shutdown(ctx)
	p.exporter.mu.Lock()
	defer p.exporter.mu.Unlock()
	if errors.Is(err, p.exporter.first) {
		return err
	}
	return errors.Join(err, p.exporter.first)
}

// adopt keeps a step from having a parent that belongs to another provider. Our exporter
// would never see that span, so the run would wait for it and then get a gap.
func (p *TracerProvider) adopt(ctx context.Context, isAgent bool) context.Context {
	caller := trace.SpanFromContext(ctx)
	ids := caller.SpanContext()
	if !ids.IsValid() || ids.IsRemote() || caller.TracerProvider() == trace.TracerProvider(p.TracerProvider) {
		return ctx
	}
	outer := Current(ctx)
	if outer != nil && outer.span.SpanContext().TraceID() == ids.TraceID() && outer.span.TracerProvider() == trace.TracerProvider(p.TracerProvider) {
		return trace.ContextWithSpan(ctx, outer.span)
	}
	if isAgent {
		return trace.ContextWithRemoteSpanContext(ctx, ids)
	}
	return ctx
}

// deliver waits until the spans that have ended are exported, even if ctx has ended.
func (p *TracerProvider) deliver(ctx context.Context, id trace.TraceID) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deliveryTimeout)
	defer cancel()
	_ = p.ForceFlush(ctx) // Its error can be about other traces, and misses earlier batches.
	failure, _ := p.exporter.failed.Peek(id)
	if cause := cmp.Or(failure, ctx.Err()); cause != nil {
		return fmt.Errorf("%w, because its spans were not all exported: %w", ErrNotRecorded, cause)
	}
	if p.closed.Load() {
		return errNotSampled
	}
	return nil
}

// A watchedExporter remembers which traces an exporter has failed on.
type watchedExporter struct {
	next   sdktrace.SpanExporter
	failed *lru.Cache[trace.TraceID, error]

	mu    sync.Mutex
	first error
}

func (w *watchedExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	err := w.next.ExportSpans(ctx, spans)
	if err == nil {
		return nil
	}
	for _, span := range spans {
		w.failed.Add(span.SpanContext().TraceID(), err)
	}
	return w.note(err)
}

func (w *watchedExporter) Shutdown(ctx context.Context) error { return w.note(w.next.Shutdown(ctx)) }

func (w *watchedExporter) note(err error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.first = cmp.Or(w.first, err)
	return err
}
