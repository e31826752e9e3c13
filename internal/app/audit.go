package app

import (
	"context"
	"math"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
)

func init() { stages = append(stages, (*App).addAudit) }

// addAudit has one of the ledger's processes audit it in each interval.
func (a *App) addAudit(_ context.Context, s *Service) error {
	l, interval := a.ledger, a.Config.Serve.AuditInterval
	if interval == 0 {
		return nil
	}
	// A process that has just started has a backlog to catch up on first.
	ready := time.Now().Add(min(interval, time.Minute))
	a.schedule(s, "audit", interval, func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Until(ready)):
		}
		report, err := audit.Run(ctx, l, audit.Options{Policy: a.Config.ReadPolicy, Gentle: true})
		if err != nil {
			return err
		}
		err = audit.Keep(ctx, l, report)
		if err != nil {
			return err
		}
		if report.Err() == nil {
			s.log.Info("the ledger agrees with its log", "receipts", report.Receipts)
		}
		return report.Err()
	})
	gauge := func(name, help string, value func(*audit.Summary) float64) Gauge {
		return Gauge{Name: name, Help: help, Value: func() float64 {
			ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
			defer cancel()
			last, err := audit.Last(ctx, l)
			switch {
			case err != nil:
				return math.NaN()
			case last == nil:
				return 0
			}
			return value(last)
		}}
	}
	s.Gauges = append(s.Gauges,
		gauge("audit_problems", "Differences between the ledger and its log that the last audit found.",
			func(last *audit.Summary) float64 { return float64(last.Problems) }),
		gauge("audit_finished_timestamp_seconds", "When the last audit of the ledger ran to its end, or 0.",
			func(last *audit.Summary) float64 { return float64(last.Finished.Unix()) }))
	return nil
}
