package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/events"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
)

// rowLimit takes 0 to mean all.
func rowLimit(limit uint32) int { return int(min(cmp.Or(limit, math.MaxInt32), math.MaxInt32)) }

func listChangesCommand(e *env) *cobra.Command {
	var limit uint32
	cmd := &cobra.Command{
		Use:   "list [URN]",
		Short: "List the stored changes, of all assets or of one",
		Args:  takes(0, 1, "at most one asset's URN"),
		RunE: e.action(func(ctx context.Context, args []string) error {
			asset := cmp.Or(args...)
			if _, err := urn.Parse(asset); err != nil && len(args) > 0 {
				return err
			}
			l, err := e.app.Ledger(ctx)
			if err != nil {
				return err
			}
			sets, err := feed.LatestSets(ctx, l, asset, rowLimit(limit))
			if err != nil {
				return err
			}
			if len(sets) == 0 {
				e.notef("No change is stored.")
			}
			return printSets(e, sets)
		}),
	}
	cmd.Flags().Uint32Var(&limit, "limit", 50, "the most sets to list, newest first, or 0 for all")
	return cmd
}

func printSets(e *env, sets []feed.StoredSet) error {
	for _, set := range sets {
		if e.json {
			err := e.printJSON(struct {
				ID      string          `json:"id"`
				Asset   string          `json:"asset"`
				Feed    string          `json:"feed"`
				Token   string          `json:"token,omitempty"`
				Changes []change.Change `json:"changes"`
			}{set.ID(), set.Asset(), set.Feed, set.Token, set.Changes})
			if err != nil {
				return err
			}
			continue
		}
		source := set.Feed
		if set.Token != "" {
			source += ", token " + safe(set.Token)
		}
		e.printf("%s  %s  %s  (%s)", shortID(set.ID()), formatTime(set.OccurredAt()), safe(set.Asset()), source)
		for _, c := range set.Changes {
			line := string(c.Kind)
			if c.Field != "" {
				line += " " + safe(c.Field)
			}
			if c.RenamedTo != "" {
				line += " to " + safe(c.RenamedTo)
			}
			if c.OldType != "" && c.NewType != "" {
				line += " from " + safe(c.OldType) + " to " + safe(c.NewType)
			}
			if c.Widening {
				line += ", which keeps every value"
			}
			if urn.Valid(c.Cause) {
				line += " by " + safe(c.Cause)
			}
			if !c.Since.IsZero() {
				line += ", since " + formatTime(c.Since)
			}
			if c.Ended {
				line += ": ended"
			}
			e.printf("  %s", line)
		}
	}
	return nil
}

func feedsCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "feeds",
		Short: "Say up to when each feed's changes have been seen",
		Args:  noArguments,
		RunE: e.action(func(ctx context.Context, _ []string) error {
			l, err := e.app.Ledger(ctx)
			if err != nil {
				return err
			}
			feeds, err := feed.States(ctx, l)
			if err != nil {
				return err
			}
			return printFeeds(e, feeds)
		}),
	}
}

func printFeeds(e *env, feeds []feed.State) error {
	table := tabwriter.NewWriter(e.stdout, 0, 0, 2, ' ', 0)
	if len(feeds) == 0 {
		e.notef("No feed has been tried. Run counterfoil serve with a catalog or a DataHub, or counterfoil changes apply.")
	} else if !e.json {
		fmt.Fprintln(table, "FEED\tSEEN UNTIL\tFAILURE")
	}
	for _, f := range feeds {
		if !e.json {
			fmt.Fprintf(table, "%s\t%s\t%s\n", f.Name, feedTime(f), cmp.Or(safe(f.Failure), "-"))
			continue
		}
		err := e.printJSON(struct {
			Feed       string    `json:"feed"`
			Continuous bool      `json:"continuous"`
			SeenUntil  time.Time `json:"seen_until,omitzero"`
			Failure    string    `json:"failure,omitempty"`
		}{f.Name, f.Continuous, f.SeenUntil, f.Failure})
		if err != nil {
			return err
		}
	}
	return table.Flush()
}

func feedTime(f feed.State) string {
	if f.SeenUntil.IsZero() {
		return "never"
	}
	return formatTime(f.SeenUntil)
}

func checkFeeds(ctx context.Context, c *checkup) {
	const check = "changes"
	if client, _ := c.app.DataHub(); client != nil && c.app.Config.Changes.Poll { // Another check reports a bad URL.
		// Receipts and the other feeds work without it.
		if err := events.CanPoll(ctx, client); err != nil {
			c.warn(check, "%v; or set changes.poll to false and run the DataHub Action", err)
		} else {
			c.ok(check, "DataHub's events can be polled")
		}
	}
	if c.ledger == nil {
		return
	}
	feeds, err := feed.States(ctx, c.ledger)
	if err != nil {
		c.unreachable(check, err)
		return
	}
	unreadable, err := feed.UnreadableEventCount(ctx, c.ledger)
	if err != nil {
		c.unreachable(check, err)
		return
	}
	for _, f := range feeds {
		switch {
		case f.Failure != "":
			c.warn(check, "feed %s failed, and was last level at: %s; %s", f.Name, feedTime(f), safe(f.Failure))
		case f.Continuous && time.Since(f.SeenUntil) > time.Minute:
			c.warn(check, "feed %s was last level at: %s; start counterfoil serve, or let it catch up", f.Name, feedTime(f))
		default:
			c.ok(check, "feed %s has been seen until: %s", f.Name, feedTime(f))
		}
	}
	if unreadable > 0 {
		c.warn(check, "%s could not be read; see counterfoil changes unreadable", count(unreadable, "event"))
	}
}
