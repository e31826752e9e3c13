package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
)

func statusCommand(e *env) *cobra.Command {
	var asked status.Query
	var allowUnknown bool
	cmd := &cobra.Command{
		Use:   "status ID | --trace ID | --ref KEY",
		Short: "Say whether a decision still stands",
		Long: `Says whether a run is sealed, pending, refused or not found, and follows
amendments to the receipts that stand. For those it gives the state (stale,
at-risk, unknown, unaffected or superseded), the findings behind it, and the
time up to which changes have been seen.

Exit status: 0 sealed and unaffected, or accepted; 1 stale, at risk, quarantined,
superseded or refused; 2 unknown, more spans still to be sealed, pending,
waiting, set aside, skipped or not found.`,
		Args: takes(0, 1, "the id of one receipt, or --trace or --ref"),
		RunE: e.action(func(ctx context.Context, args []string) error {
			if len(args) > 0 {
				asked.ID = args[0]
			}
			service, err := e.app.LedgerQuery(ctx)
			if err != nil {
				return err
			}
			// A restored ledger lacks the campaigns that came after its backup.
			if err := e.app.Head().Check(ctx, service.Ledger); errors.Is(err, keyring.ErrBehind) {
				return fmt.Errorf("cannot tell whether the run stands: %w", err)
			}
			answer, err := service.Status(ctx, asked)
			if err != nil {
				return err
			}
			if err := printStatus(ctx, e, service, answer); err != nil {
				return err
			}
			return exitStatusOf(answer, allowUnknown)
		}),
	}
	cmd.Flags().StringVar(&asked.Trace, "trace", "", "the `id` of the run's trace")
	cmd.Flags().StringVar(&asked.Ref, "ref", "", "the `key` that the application set as dbom.ref")
	cmd.Flags().BoolVar(&allowUnknown, "allow-unknown", false, "exit with 0 for a sealed run that is unknown, or has more spans to be sealed")
	return cmd
}

func exitStatusOf(answer *status.Answer, allowUnknown bool) error {
	switch {
	case answer.Status != status.Sealed && answer.Status != status.Refused:
		return couldNotTell
	case !answer.Stands():
		return answerNo
	case answer.InDoubt() && !allowUnknown:
		return couldNotTell
	}
	return nil
}

func printStatus(ctx context.Context, e *env, service *query.Service, answer *status.Answer) error {
	if e.json {
		return e.printJSON(answer)
	}
	switch answer.Status {
	case status.NotFound:
		e.printf("not-found: no span or receipt matches; an exporter may still be holding the spans, or the run was pruned, which erases its refs")
	case status.Pending:
		e.printf("pending: spans have arrived, and counterfoil serve seals the run once it has ended and gone quiet")
	}
	for _, r := range answer.Receipts {
		e.printf("sealed: %s", r.ID)
		e.printf("  %s", headline(dbom.Header{Kind: r.Kind, Agent: r.Agent, Status: r.Status, Started: r.Started, Ended: r.Ended}))
		if r.Label != "" {
			e.printf("  label: %s", safe(r.Label))
		}
		for _, id := range r.Amends {
			e.printf("  amends %s", safe(id))
		}
		if r.Successor != "" {
			e.printf("  succeeded by %s", safe(r.Successor))
		}
		for _, gap := range r.Gaps {
			meaning, _ := dbom.DescribeGap(gap)
			e.printf("  gap %s: %s", safe(gap), meaning)
		}
	}
	for _, r := range answer.Refusals {
		e.printf("refused: run %s of trace %s: %s", r.SpanID, r.TraceID, safe(r.Reason))
	}
	for _, n := range answer.Notices {
		e.printf("%s: trace %s: %s", n.Status, n.TraceID, safe(n.Reason))
	}
	if answer.MorePending {
		e.printf("More spans have arrived and are waiting to be sealed.")
	}
	if answer.State == "" {
		return nil
	}
	if err := printState(ctx, e, service, answer); err != nil {
		return err
	}
	printChanges(e, answer.Changes)
	return nil
}

func printState(ctx context.Context, e *env, service *query.Service, answer *status.Answer) error {
	if answer.Quarantined {
		e.printf("state: %s, in quarantine", answer.State)
	} else {
		e.printf("state: %s", answer.State)
	}
	for _, f := range answer.Findings {
		cause, err := describeCause(ctx, service, f)
		if err != nil {
			return err
		}
		if f.Campaign == "" {
			e.printf("  %s, not sealed yet: %s", f.State, cause)
		} else {
			e.printf("  %s in campaign %s: %s", f.State, shortID(f.Campaign), cause)
		}
		chain, err := service.Narrate(ctx, f, safe)
		if err != nil {
			return err
		}
		if chain != "" {
			e.printf("    %s", chain)
		}
		e.printf("    %s", explainFinding(f))
		if f.AcceptedIn != "" {
			e.printf("    accepted as it stands, in %s", shortID(f.AcceptedIn))
		}
	}
	return nil
}

func describeCause(ctx context.Context, service *query.Service, f impact.Finding) (string, error) {
	if f.Asset != "" && f.Change != materiality.Recalled {
		return cmp.Or(string(f.Change), "a change") + " of " + safe(f.Asset), nil
	}
	if f.Campaign == "" && f.Asset != "" {
		return "a recall of " + safe(f.Asset), nil
	}
	if f.Campaign == "" {
		return "a change or a recall", nil
	}
	c, err := service.Campaign(ctx, f.Campaign)
	if err != nil {
		return "", err
	}
	return sentence(safe(c.Asset), c.Describe(safe)), nil
}

func printChanges(e *env, changes status.Changes) {
	if changes.SeenUntil == nil {
		e.printf("changes: none seen yet; they come from counterfoil serve with DataHub, or counterfoil changes")
	} else {
		e.printf("changes: seen until %s", formatTime(*changes.SeenUntil))
	}
	if changes.Pending > 0 {
		e.printf("  %s still to be assessed; see counterfoil campaigns --drain", count(changes.Pending, "set"))
	}
	for _, feed := range changes.Feeds {
		if feed.Failure != "" {
			e.printf("  the feed %s is failing: %s", safe(feed.Name), safe(feed.Failure))
		}
	}
}
