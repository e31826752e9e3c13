package sdk_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/counterfoil-dev/counterfoil/sdk"
)

func defaultRig(t *testing.T, options ...sdktrace.TracerProviderOption) (*rig, *sdk.TracerProvider) {
	r := new(rig)
	exporter, err := sdk.NewExporter(keys, r.store, sdk.ExporterOptions{})
	require.NoError(t, err)
	provider := sdk.NewTracerProvider(exporter, options...)
	r.Recorder = &sdk.Recorder{TracerProvider: provider, CommitmentKey: keys.Commitment, Logger: slog.New(slog.DiscardHandler)}
	return r, provider
}

func (r *rig) decide(ctx context.Context) error {
	ctx, run := r.StartAgent(ctx, sdk.Agent{Name: "pricing"})
	r.callModel(ctx)
	return run.End("answer", nil)
}

func unsampledCaller(ctx context.Context) context.Context {
	return trace.ContextWithRemoteSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}}))
}

func TestEveryDecisionIsRecordedWhateverTheCallerSampled(t *testing.T) {
	t.Setenv("OTEL_TRACES_SAMPLER", "always_off")
	local := func(sampler sdktrace.Sampler) context.Context {
		ctx, _ := sdktrace.NewTracerProvider(sdktrace.WithSampler(sampler)).Tracer("app").Start(t.Context(), "GET /quote")
		return ctx
	}
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	for name, ctx := range map[string]context.Context{
		"no caller": t.Context(), "canceled": canceled, "remote and unsampled": unsampledCaller(t.Context()),
		"local and unsampled": local(sdktrace.NeverSample()), "sampled for another backend": local(sdktrace.AlwaysSample()),
	} {
		t.Run(name, func(t *testing.T) {
			r, provider := defaultRig(t, sdktrace.WithSampler(sdktrace.NeverSample()))
			require.NoError(t, r.decide(ctx))
			require.NoError(t, provider.Shutdown(t.Context()))
			header := r.sealed(t, 1)[0].Header()
			require.Empty(t, header.Gaps)
			if caller := trace.SpanContextFromContext(ctx); caller.IsValid() {
				require.Equal(t, caller.TraceID().String(), header.TraceID)
			}
		})
	}
}

func TestAnotherProvidersSpanDoesNotSplitARun(t *testing.T) {
	r, provider := defaultRig(t)
	ctx, run := r.StartAgent(t.Context(), sdk.Agent{Name: "pricing"})
	ctx, between := sdktrace.NewTracerProvider().Tracer("app").Start(ctx, "retry")
	r.callModel(ctx)
	between.End()
	require.NoError(t, run.End("answer", nil))
	require.NoError(t, provider.Shutdown(t.Context()))
	sealed := r.sealed(t, 1)[0]
	require.Empty(t, sealed.Header().Gaps)
	require.Contains(t, string(sealed.Bytes()), "gpt-4o")
}

func TestARunIsDeliveredWhenItEnds(t *testing.T) {
	r, provider := defaultRig(t)
	var runs sync.WaitGroup
	for range 50 {
		runs.Go(func() { assert.NoError(t, r.decide(t.Context())) })
	}
	runs.Wait()
	r.sealed(t, 50)
	require.NoError(t, provider.Shutdown(t.Context()))
}

func TestAnUnrecordedDecisionIsAnError(t *testing.T) {
	own := newRig(t, sdk.ExporterOptions{})
	own.Logger = slog.New(slog.DiscardHandler)
	require.NoError(t, own.decide(t.Context()))
	require.ErrorIs(t, own.decide(unsampledCaller(t.Context())), sdk.ErrNotRecorded)

	r, provider := defaultRig(t)
	full := errors.New("the disk is full")
	r.failWith(full)
	err := r.decide(t.Context())
	require.ErrorIs(t, err, sdk.ErrNotRecorded)
	require.ErrorIs(t, err, full)
	r.failWith(nil)
	require.NoError(t, r.decide(t.Context()), "another run's failure is not this one's")

	_, late := r.StartAgent(t.Context(), sdk.Agent{Name: "late"})
	require.ErrorIs(t, provider.Shutdown(t.Context()), full)
	require.ErrorIs(t, late.End("", nil), sdk.ErrNotRecorded)
	require.ErrorIs(t, r.decide(t.Context()), sdk.ErrNotRecorded)
}
