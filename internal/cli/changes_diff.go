package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/sources"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
)

func diffChangesCommand(e *env) *cobra.Command {
	var dryRun bool
	var at moment
	cmd := &cobra.Command{
		Use:   "diff OLD NEW [OLD NEW]...",
		Short: "Store the changes between two catalogs, and run their campaigns",
		Long: `Compares two catalogs, stores the changes that are new and the lineage of both, and
runs their campaigns. OLD and NEW are whatever --catalog takes. For a catalog of several
sources, give a pair for each. What NEW lacks has been deleted.` + changesExitStatus,
		Args: takes(2, -1, "the old catalog and the new one"),
		RunE: e.action(func(ctx context.Context, args []string) error {
			if len(args)%2 != 0 {
				return errors.New("give the sources in pairs, the old one first; name one that has not changed twice")
			}
			if time.Until(at.Time) > time.Minute {
				return errors.New("--at is in the future; give the time at which the data changed, in UTC")
			}
			var sides [2][]string
			for i, value := range args {
				sides[i%2] = append(sides[i%2], value)
			}
			settings := e.app.Config.Catalog.Settings
			old, err := sources.ReadOld(ctx, settings, sides[0]...)
			if err != nil {
				return err
			}
			next, err := sources.ReadNew(ctx, settings, sides[1]...)
			if err != nil {
				return err
			}
			if err := e.keepLineage(ctx, dryRun); err != nil {
				return err
			}
			return e.deliver(ctx, feed.Diff, feed.Compare(old, next, cmp.Or(at.Time, time.Now()), !at.IsZero()), dryRun)
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, dryRunUsage)
	cmd.Flags().Var(&at, "at", "when the data changed, such as 2026-12-01T09:00:00Z or 2h (default now)")
	return cmd
}
