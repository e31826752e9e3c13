package app

import (
	"context"
	"math"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/publish"
)

func init() { stages = append(stages, (*App).publishStage) }

// Publisher returns what keeps DataHub in step with the ledger. Its client is nil
// if no server is configured.
func (a *App) Publisher(ctx context.Context) (p *publish.Publisher, err error) {
	p = &publish.Publisher{URL: a.Config.DataHub.URL, Settings: a.Config.Publish}
	if p.Client, err = a.DataHub(); err != nil {
		return nil, err
	}
	if len(a.Config.Catalog.Files) > 0 {
		if p.Files, err = a.Catalog(); err != nil {
			return nil, err
		}
	}
	p.Ledger, err = a.Ledger(ctx)
	return p, err
}

func (a *App) publishStage(ctx context.Context, s *Service) error {
	if a.Config.DataHub.URL == "" {
		return nil
	}
	p, err := a.Publisher(ctx)
	if err != nil {
		return err
	}
	s.workers = append(s.workers, func(ctx context.Context) { p.Run(ctx, publish.DefaultPace, s.log) })
	gauge := func(figure func(publish.Owed) int64) func() float64 {
		return func() float64 {
			ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
			defer cancel()
			owed, err := p.Owed(ctx, 0)
			if err != nil {
				return math.NaN()
			}
			return float64(figure(owed))
		}
	}
	s.Gauges = append(s.Gauges,
		Gauge{"publish_owed", "Receipts that publication has not looked at, and its jobs that wait.",
			gauge(func(o publish.Owed) int64 { return o.Unread + o.Waiting })},
		Gauge{"publish_failed", "Publication jobs that have failed for good.",
			gauge(func(o publish.Owed) int64 { return o.Failed })})
	return nil
}
