package dbomexporter

import (
	"errors"
	"testing"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter/exportertest"

	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
)

func TestABacklogIsRetryable(t *testing.T) {
	e := newLedgerExporter(&Config{Home: t.TempDir()}, exportertest.NewNopSettings(NewFactory().Type()))
	if err := e.start(t.Context(), componenttest.NewNopHost()); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = e.shutdown(t.Context()) }()
	e.live.Counts.Backlog.Store(1 << 30)
	err := e.consume(t.Context(), corpus.Named(t, "vercel-ai5-basic").Requests(t)[0])
	if !errors.Is(err, ingest.ErrBusy) || consumererror.IsPermanent(err) {
		t.Errorf("got %v", err)
	}
}
