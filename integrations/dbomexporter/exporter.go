package dbomexporter

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap/exp/zapslog"

	"github.com/counterfoil-dev/counterfoil/internal/app/pipeline"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

// busyPause is about how long sealing needs to make room.
const busyPause = time.Second

type ledgerExporter struct {
	config *Config
	log    *slog.Logger

	// These are set by start.
	pipeline *pipeline.Pipeline

	live *ingest.Live
	// stop and stopped are nil unless the workers run.
	stop    context.CancelFunc
	stopped chan struct{}
}

func newLedgerExporter(config *Config, settings exporter.Settings) *ledgerExporter {
	const noStackTraces = slog.LevelError + 1
	handler := zapslog.NewHandler(settings.Logger.Core(), zapslog.AddStacktraceAt(noStackTraces))
	return &ledgerExporter{config: config, log: slog.New(handler)}
}

func (e *ledgerExporter) start(ctx context.Context, _ component.Host) error {
	settings, err := e.config.load()
	if err != nil {
		return err
	}
	e.pipeline = &pipeline.Pipeline{Config: settings, Created: func() {
		e.log.Warn("created a home with new keys; back them up", "home", settings.Dir, "keys", settings.Keys)
	}}
	live, err := e.pipeline.Live(ctx, e.log)
	if err != nil {
		return err
	}

	if e.config.Workers {
		if err := e.startWorkers(ctx, live); err != nil {
			return err
		}
	}
	e.live = live
	e.warnOfQueue()
	e.log.Info("writing to the ledger", "home", settings.Dir, "postgresql", settings.Shared(), "workers", e.config.Workers)
	return nil
}

func (e *ledgerExporter) startWorkers(ctx context.Context, live *ingest.Live) error {
	workers, err := e.pipeline.Workers(ctx, live, e.log)
	if err != nil {
		return err
	}
	// The Collector may end the context of Start as soon as that returns.
	ctx, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	e.stopped = make(chan struct{})
	go func() {
		defer close(e.stopped)
		workers.Run(ctx)
	}()
	return nil
}

func (e *ledgerExporter) warnOfQueue() {
	if !e.config.Queue.HasValue() {
		return
	}
	if queue := e.config.Queue.Get(); queue.StorageID != nil {
		e.log.Warn("sending_queue has storage, which keeps raw prompts and answers on disk")
	} else if !queue.WaitForResult {
		e.log.Warn("sending_queue acknowledges spans that a crash would lose; set wait_for_result, or turn it off")
	}
}

// shutdown also follows a start that failed or never came. Runs that are not
// sealed yet wait in the ledger.
func (e *ledgerExporter) shutdown(ctx context.Context) (err error) {
	if e.stop != nil {
		e.stop()
		select {
		case <-e.stopped:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if e.pipeline != nil {
		err = errors.Join(err, e.pipeline.Close())
	}
	return err
}

func (e *ledgerExporter) ready() error {
	if e.live == nil {
		return errors.New("the exporter has not started")
	}
	if e.live.Busy() {
		return exporterhelper.NewThrottleRetry(ingest.ErrBusy, busyPause)
	}
	return nil
}

// consumeLogs stores the events that hold a model's messages, and drops other logs.
func (e *ledgerExporter) consumeLogs(ctx context.Context, logs plog.Logs) error {
	if err := e.ready(); err != nil {
		return err
	}
	body, err := new(plog.ProtoMarshaler).MarshalLogs(logs)
	if err != nil {
		return consumererror.NewPermanent(err)
	}
	facts, err := e.live.ReduceLogs(body, false, "")
	if err != nil {
		return consumererror.NewPermanent(err)
	}
	if facts.Rejected > 0 {
		e.log.Warn("left out log events that cannot be read; their runs get a gap", "events", facts.Rejected, "cause", facts.Cause)
	}
	return e.live.Store(ctx, facts)
}

// consume returns a permanent error only if the spans are at fault. A failure of
// the ledger is retryable, since storing a request twice does no harm.
func (e *ledgerExporter) consume(ctx context.Context, traces ptrace.Traces) error {
	if err := e.ready(); err != nil {
		return err
	}
	// Receipts must not depend on the way that spans took, so these are read as a
	// server would read them. The Collector's batches have no limit of size.
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	if err != nil {
		return consumererror.NewPermanent(err)
	}
	stored := 0
	var unusable error
	for part := range tracefile.Split(body, ingest.ReduceStep) {
		facts, err := e.live.Reduce(part, false, "")
		if damage, ok := errors.AsType[*tracefile.Error](err); ok {
			if err := e.live.MarkUnreadable(ctx, damage.Traces); err != nil {
				return err
			}
		}
		if err != nil {
			unusable = err
			continue
		}
		if err := e.live.Store(ctx, facts); err != nil {
			return err
		}
		stored += facts.Spans
		if facts.Rejected > 0 {
			e.log.Warn("left out spans that cannot be read; their runs get a gap", "spans", facts.Rejected, "cause", facts.Cause)
		}
	}
	if unusable == nil && stored == 0 && traces.SpanCount() > 0 {
		unusable = errors.New("no span of the request can be used; each needs a trace id, a span id and attributes that are not nested too deeply")
	}
	if unusable != nil {
		return consumererror.NewPermanent(unusable)
	}
	return nil
}
