package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/events"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
)

func changesCommand(e *env) *cobra.Command {
	return parent("changes", "Bring in real changes to data, and list them",
		applyChangesCommand(e), diffChangesCommand(e), reconcileCommand(e), listChangesCommand(e), unreadableCommand(e), feedsCommand(e))
}

const changesExitStatus = `

Exit status: 0 if no receipt is affected, 1 if one is, 2 if it could not tell.`

const dryRunUsage = "print the changes that are new, and store nothing"

func reconcileCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "reconcile",
		Short: "Reread what receipts depend on, for changes whose events were lost",
		Long: `Rereads from DataHub the assets that receipts depend on, stores the changes that no
event has brought and runs their campaigns. serve does this on a schedule.` + changesExitStatus,
		Args: noArguments,
		RunE: e.action(func(ctx context.Context, _ []string) error {
			client, err := e.app.DataHub()
			if client == nil {
				return cmp.Or(err, errors.New("there is no DataHub to read; name one with --datahub"))
			}
			l, err := e.app.Ledger(ctx)
			if err != nil {
				return err
			}
			reconciler := events.Reconciler{Store: &feed.Store{Ledger: l}, Client: client, Log: slog.New(slog.DiscardHandler)}
			return e.runCampaigns(ctx, func() ([]feed.StoredSet, error) { return reconciler.Run(ctx) })
		}),
	}
}

// keepLineage comes before a command reads its news, which is later than what --catalog holds.
func (e *env) keepLineage(ctx context.Context, dryRun bool) error {
	if dryRun {
		return nil
	}
	return e.app.KeepLineage(ctx)
}

func (e *env) deliver(ctx context.Context, name string, d *feed.Delivery, dryRun bool) error {
	store, err := e.app.Feeds(ctx)
	if err != nil {
		return err
	}
	if dryRun {
		sets, err := store.Try(ctx, name, d)
		if err != nil {
			return err
		}
		e.notef("Would store %s of changes.", count(len(sets), "new set"))
		return printSets(e, sets)
	}
	return e.runCampaigns(ctx, func() ([]feed.StoredSet, error) { return store.Apply(ctx, name, d) })
}

// runCampaigns stores sets, and assesses them with any that an earlier command left.
func (e *env) runCampaigns(ctx context.Context, store func() ([]feed.StoredSet, error)) error {
	engine, err := e.app.Campaigns(ctx)
	if err != nil {
		return err
	}
	sets, failure := store()
	if failure != nil && len(sets) == 0 {
		return failure
	}
	e.notef("Stored %s of changes.", count(len(sets), "new set"))
	campaigns, err := engine.Drain(ctx)
	if err != nil {
		return cmp.Or(failure, err)
	}
	return cmp.Or(failure, printCampaigns(ctx, e, engine, campaigns))
}

func unreadableCommand(e *env) *cobra.Command {
	var raw, dismiss bool
	var limit uint32
	cmd := &cobra.Command{
		Use:   "unreadable",
		Short: "List the events that were kept because they cannot be read",
		Args:  noArguments,
		RunE: e.action(func(ctx context.Context, _ []string) error {
			l, err := e.app.Ledger(ctx)
			if err != nil {
				return err
			}
			if dismiss {
				n, err := feed.DismissUnreadableEvents(ctx, l)
				if err != nil {
					return err
				}
				e.notef("Deleted %s.", count(n, "event"))
				return nil
			}
			n, err := feed.UnreadableEventCount(ctx, l)
			if err != nil {
				return err
			}
			e.notef("Kept: %s.", count(n, "unreadable event"))
			return feed.UnreadableEvents(ctx, l, rowLimit(limit), func(event feed.UnreadableEvent) error {
				switch {
				case raw && isTerminal(e.stdout):
					e.printf("%s", safe(string(event.Body)))
				case raw:
					return writeLine(e.stdout, bytes.TrimSpace(event.Body))
				case e.json:
					return e.printJSON(map[string]any{"digest": event.Digest, "feed": event.Feed, "recorded": event.Recorded, "reason": event.Reason})
				default:
					e.printf("%s  %s  %s  %s", shortID(event.Digest), formatTime(event.Recorded), event.Feed, safe(event.Reason))
				}
				return nil
			})
		}),
	}
	cmd.Flags().BoolVar(&raw, "raw", false, "print the events as they came, to be repaired and applied again")
	cmd.Flags().BoolVar(&dismiss, "dismiss", false, "delete all of them")
	cmd.Flags().Uint32Var(&limit, "limit", 0, "the most to list, newest first, or 0 for all")
	cmd.MarkFlagsMutuallyExclusive("dismiss", "raw")
	cmd.MarkFlagsMutuallyExclusive("dismiss", "limit")
	return cmd
}
