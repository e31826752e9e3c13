package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/status"
)

func init() { register(groupReceipts, statusCommand) }

func statusCommand(e *env) *cobra.Command {
	var query status.Query
	cmd := &cobra.Command{
		Use:   "status ID | --trace ID | --ref KEY",
		Short: "Find the receipt that stands for a run",
		Long: `Says whether a run is sealed, pending, refused or not found, and follows
amendments to the receipts that stand.

Exit status: 0 sealed, 1 refused, 2 pending or not found.`,
		Args: takes(0, 1, "the id of one receipt, or --trace or --ref"),
		RunE: e.action(func(ctx context.Context, args []string) error {
			if len(args) > 0 {
				query.ID = args[0]
			}
			l, err := e.app.Ledger(ctx)
			var key *dbom.CommitmentKey
			if err == nil && query.Ref != "" {
				key, err = e.app.Config.ReadCommitmentKey()
			}
			if err != nil {
				return err
			}
			answer, err := status.Look(ctx, l, key, query)
			if err == nil {
				err = printStatus(e, answer)
			}
			switch {
			case err != nil || answer.Status == status.Sealed:
				return err
			case answer.Status == status.Refused:
				return answerNo
			}
			return couldNotTell
		}),
	}
	cmd.Flags().StringVar(&query.Trace, "trace", "", "the `id` of the run's trace")
	cmd.Flags().StringVar(&query.Ref, "ref", "", "the `key` that the application set as dbom.ref")
	return cmd
}

func printStatus(e *env, answer *status.Answer) error {
	if e.json {
		return e.printJSON(answer)
	}
	switch answer.Status {
	case status.NotFound:
		e.printf("not-found: no span or receipt matches; an exporter may still be holding the spans")
	case status.Pending:
		e.printf("pending: spans have arrived, and counterfoil serve seals the run once it has ended and gone quiet")
	}
	for _, r := range answer.Receipts {
		e.printf("sealed: %s", r.ID)
		e.printf("  %s", headline(dbom.Header{Kind: r.Kind, Agent: r.Agent, Status: r.Status, Started: r.Started, Ended: r.Ended}))
		for _, id := range r.Amends {
			e.printf("  amends %s", safe(id))
		}
		for _, gap := range r.Gaps {
			meaning, _ := dbom.DescribeGap(gap)
			e.printf("  gap %s: %s", safe(gap), meaning)
		}
	}
	for _, r := range answer.Refusals {
		e.printf("refused: run %s of trace %s: %s", r.SpanID, r.TraceID, safe(r.Reason))
	}
	if answer.MorePending {
		e.printf("More spans have arrived and are waiting to be sealed.")
	}
	return nil
}
