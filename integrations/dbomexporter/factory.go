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
		exporter.WithTraces(createTraces, component.StabilityLevelAlpha))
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
	helper, err := exporterhelper.NewTraces(ctx, settings, c, e.consume,
		exporterhelper.WithCapabilities(consumer.Capabilities{MutatesData: false}),
		exporterhelper.WithStart(e.start),
		exporterhelper.WithShutdown(e.shutdown),
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{Timeout: c.Timeout}),
		exporterhelper.WithRetry(c.Retry),
		exporterhelper.WithQueue(c.Queue),
	)
	if err != nil {
		return nil, err
	}
	return &shutOnce{Traces: helper}, nil
}

// shutOnce keeps a component's promise that Shutdown can be repeated. The
// helper's own panics.
type shutOnce struct {
	exporter.Traces
	once sync.Once
}

func (s *shutOnce) Shutdown(ctx context.Context) (err error) {
	s.once.Do(func() { err = s.Traces.Shutdown(ctx) })
	return err
}
