package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func showCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "show ID",
		Short: "Read one receipt",
		Long:  "Shows a receipt from the ledger as a tree, with the run's label and what is known\nagainst it. With --json, prints the receipt itself. An ID can be shortened like a git hash.",
		Args:  takes(1, 1, "the id of one receipt"),
		RunE: e.action(func(ctx context.Context, args []string) error {
			l, record, r, err := e.findReceipt(ctx, args[0])
			if err != nil {
				return err
			}
			if e.json {
				return writeLine(e.stdout, r.Bytes())
			}
			amendedBy, err := l.AmendedBy(ctx, record.ID)
			if err != nil {
				return err
			}
			e.printf("%ssigned by %s", describe(r), r.Header().Issuer)
			e.printf("position %d in the log, recorded %s", record.Seq, formatTime(record.Recorded))
			if record.Token != "" {
				e.printf("sent with the token %s", safe(record.Token))
			}
			for _, id := range amendedBy[record.ID] {
				e.printf("AMENDED by %s", id)
			}
			return printStanding(ctx, e, record.ID)
		}),
	}
}

// findReceipt reads the receipt that a whole or shortened id names.
func (e *env) findReceipt(ctx context.Context, id string) (*ledger.Ledger, *ledger.Record, *receipt.Receipt, error) {
	l, err := e.app.Ledger(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	record, err := l.Find(ctx, id)
	if err != nil {
		return nil, nil, nil, err
	}
	r, err := record.Parse()
	return l, record, r, err
}

// printStanding adds what the ledger knows of a run and its receipt does not say.
func printStanding(ctx context.Context, e *env, id string) error {
	service, err := e.app.LedgerQuery(ctx)
	if err != nil {
		return err
	}
	label, err := service.Label(ctx, id)
	if err != nil {
		return err
	}
	if label != "" {
		e.printf("label: %s", safe(label))
	}
	answer, err := service.Status(ctx, status.Query{ID: id})
	if err != nil || answer.Receipt != id || len(answer.Findings) == 0 {
		return err
	}
	return printState(ctx, e, service, answer)
}
