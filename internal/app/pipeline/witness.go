package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/witness"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/store/evidence"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// Witnesses returns what sends checkpoints to the configured witnesses and authorities.
func (p *Pipeline) Witnesses(ctx context.Context) (*witness.Client, error) {
	l, err := p.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	return witness.New(p.Config.Witness, l, p.Config.ReadPolicy)
}

// addCheckpoints signs a head that an outage left pending, and has checkpoints witnessed.
func (p *Pipeline) addCheckpoints(ctx context.Context, w *Workers) error {
	w.Add(func(ctx context.Context) {
		sign := func(ctx context.Context) (bool, error) { return false, w.ledger.SignPending(ctx) }
		retry.Backoff{First: time.Second, Longest: 10 * time.Second}.Loop(ctx, 5*time.Second, sign, func(err error) {
			w.log.Error("cannot sign the head of the log; its receipts are safe in the ledger", "error", err)
		})
	})
	if !p.Config.Witness.Enabled() {
		return nil
	}
	client, err := p.Witnesses(ctx)
	if err != nil {
		return err
	}
	w.Schedule("witness", p.Config.Witness.Interval, func(ctx context.Context) error { return w.submit(ctx, client) })
	p.addWitnessGauges(w, client)
	return nil
}

func (w *Workers) submit(ctx context.Context, client *witness.Client) error {
	round, err := client.Submit(ctx)
	if errors.Is(err, ledger.ErrEmpty) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, answer := range round.Answers {
		if answer.Conflict != "" {
			w.log.Error("a witness reports a conflict: the log has forked or was rolled back", "url", answer.URL, "error", answer.Conflict)
		}
		if answer.Failure != "" {
			w.log.Warn("the checkpoint was not signed; it is sent again later", "kind", answer.Kind, "url", answer.URL, "error", answer.Failure)
		}
	}
	return nil
}

func (p *Pipeline) addWitnessGauges(w *Workers, client *witness.Client) {
	count := func(name, help string, counts func(witness.Answer) bool) {
		w.gauge(name, help, func(ctx context.Context) (n float64, err error) {
			answers, err := client.Answers(ctx)
			for _, answer := range answers {
				if counts(answer) {
					n++
				}
			}
			return n, err
		})
	}
	count("witness_conflicts", "Witnesses that have seen another history of this log.",
		func(a witness.Answer) bool { return a.Conflict != "" })
	count("witnesses_failing", "Witnesses that did not answer with a cosignature or a conflict when last asked.",
		func(a witness.Answer) bool { return a.Kind == witness.KindWitness && a.Failure != "" })
	count("timestamp_authorities_failing", "Timestamp authorities that gave no stamp when last asked.",
		func(a witness.Answer) bool { return a.Kind == witness.KindTimestamp && a.Failure != "" })
	if len(p.Config.Witness.URLs) > 0 {
		w.gauge("unwitnessed_receipts", "Receipts after the last checkpoint that has its quorum of witnesses.", p.unwitnessed)
	}
}

func (p *Pipeline) unwitnessed(ctx context.Context) (float64, error) {
	policy, err := p.Config.ReadPolicy()
	if err != nil {
		return 0, err
	}
	size, err := p.ledger.Size(ctx)
	if err != nil {
		return 0, err
	}
	witnessed, err := evidence.LatestCosigned(ctx, p.ledger, policy, size)
	if witnessed == nil {
		return float64(size), err
	}
	return float64(size - witnessed.Size), nil
}
