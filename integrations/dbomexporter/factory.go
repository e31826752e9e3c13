// Package dbomexporter is an exporter for the OpenTelemetry Collector that turns
// the traces of AI agents into signed receipts in a Counterfoil ledger.
//
// It acknowledges a request once the raw-free facts of its spans are durable, and
// gives the receipts that counterfoil serve and counterfoil compile give. See
// docs/guides/collector.md, and builder.yaml and collector.yaml in this folder.
package dbomexporter

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
)

// NewFactory returns the factory of the exporter, whose type is dbom.
func NewFactory() exporter.Factory {
	return exporter.NewFactory(component.MustNewType("dbom"), defaultConfig,
		exporter.WithTraces(createTraces, component.StabilityLevelAlpha),
		exporter.WithLogs(createLogs, component.StabilityLevelAlpha))
}

func defaultConfig() component.Config {
	// The SDKs wait ten seconds for an answer.
	retry := configretry.NewDefaultBackOffConfig()
	retry.InitialInterval, retry.MaxInterval, retry.MaxElapsedTime = 250*time.Millisecond, time.Second, 4*time.Second
	return &Config{
		Workers: true,
		Timeout: exporterhelper.NewDefaultTimeoutConfig().Timeout,
		Retry:   retry,
		Queue:   configoptional.Default(exporterhelper.NewDefaultQueueConfig()),
	}
}

// createTraces is called once for each configured name, however many pipelines
// list it.
func createTraces(ctx context.Context, settings exporter.Settings, config component.Config) (exporter.Traces, error) {
	c := config.(*Config)
	e := newLedgerExporter(c, settings)
	helper, err := exporterhelper.NewTraces(ctx, settings, c, e.consume, e.options()...)
	if err != nil {
		return nil, err
	}
	return &tracesExporter{helper, &shutOnce{Component: helper}}, nil
}

// createLogs makes an exporter that only stores. That for traces runs the workers.
func createLogs(ctx context.Context, settings exporter.Settings, config component.Config) (exporter.Logs, error) {
	c := *config.(*Config)
	c.Workers = false
	e := newLedgerExporter(&c, settings)
	helper, err := exporterhelper.NewLogs(ctx, settings, &c, e.consumeLogs, e.options()...)
	if err != nil {
		return nil, err
	}
	return &logsExporter{helper, &shutOnce{Component: helper}}, nil
}

func (e *ledgerExporter) options() []exporterhelper.Option {
	return []exporterhelper.Option{
		exporterhelper.WithCapabilities(consumer.Capabilities{MutatesData: false}),
		exporterhelper.WithStart(e.start),
		exporterhelper.WithShutdown(e.shutdown),
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{Timeout: e.config.Timeout}),
		exporterhelper.WithRetry(e.config.Retry),
		exporterhelper.WithQueue(e.config.Queue),
	}
}

type tracesExporter struct {
	consumer.Traces
	component.Component
}

type logsExporter struct {
	consumer.Logs
	component.Component
}

// shutOnce keeps a component's promise that Shutdown can be repeated. The
// helper's own panics.
type shutOnce struct {
	component.Component
	once sync.Once
}

func (s *shutOnce) Shutdown(ctx context.Context) (err error) {
	s.once.Do(func() { err = s.Component.Shutdown(ctx) })
	return err
}
