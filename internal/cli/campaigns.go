package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

func campaignsCommand(e *env) *cobra.Command {
	var chosen query.CampaignSearch
	var all, drain, asCSV bool
	cmd := &cobra.Command{
		Use:   "campaigns [ID]",
		Short: "List what real changes and recalls have affected, or show one campaign",
		Long: `A campaign is the assessment of a recall, or of what one write did to one asset.
With an id, the campaign is followed by its findings. --csv gives those as a work
list for a spreadsheet, with the runs that called an irreversible tool first.

counterfoil serve keeps campaigns up to date. Without it, --drain assesses the
changes and runs that have come since, and sends what DataHub and the webhook
are pending; it exits with 1 if a campaign that it worked on affects a decision.`,
		Args: takes(0, 1, "the id of at most one campaign"),
	}
	cmd.RunE = e.action(func(ctx context.Context, args []string) error {
		if asCSV && (len(args) == 0 || drain || e.json) {
			return usageError(cmd, errors.New("--csv takes the id of one campaign, and does not go with --drain or --json"))
		}
		if drain {
			return drainCampaigns(ctx, e)
		}
		service, err := e.queryAbout(ctx, chosen.Asset)
		if err != nil {
			return err
		}
		if len(args) > 0 {
			return showCampaign(ctx, e, service, args[0], all, asCSV)
		}
		if !cmd.Flags().Changed("limit") && !e.json {
			chosen.Limit = defaultPage
		}
		return listCampaigns(ctx, e, service, chosen)
	})
	flags := cmd.Flags()
	flags.StringVar(&chosen.Asset, "asset", "", "only campaigns about the asset with this `name` or URN")
	flags.BoolVar(&chosen.Open, "open", false, "only campaigns that hold a decision in quarantine")
	flags.IntVarP(&chosen.Limit, "limit", "n", 0, "the most campaigns to list, or 0 for all (default 50, and all with --json)")
	flags.StringVar(&chosen.Cursor, "before", "", "continue after the campaign with this `id`")
	flags.BoolVar(&all, "all", false, "with an id, also list every run that is unknown because it is opaque")
	flags.BoolVar(&asCSV, "csv", false, "with an id, print the findings as CSV")
	flags.BoolVar(&drain, "drain", false, "do the work that is waiting")
	return cmd
}

func drainCampaigns(ctx context.Context, e *env) error {
	engine, err := e.app.Campaigns(ctx)
	if err != nil {
		return err
	}
	campaigns, err := engine.Drain(ctx)
	if err != nil {
		return err
	}
	return printCampaigns(ctx, e, engine, campaigns)
}

// printCampaigns reports on a drain, and gives the command's exit status.
func printCampaigns(ctx context.Context, e *env, engine *impact.Engine, campaigns []impact.Campaign) (status error) {
	waiting, err := impact.Waiting(ctx, engine.Ledger)
	if err != nil {
		return err
	}
	for _, w := range waiting {
		e.notef("A campaign waits, and counts for status and the gate meanwhile: %s.", safe(w.Cause))
		status = couldNotTell
	}
	if len(campaigns) == 0 {
		e.notef("No campaign was opened or changed.")
	}
	for i := range campaigns {
		if err := printCampaign(e, &campaigns[i]); err != nil {
			return err
		}
		switch c := &campaigns[i]; {
		case c.Affected():
			status = answerNo
		case status == nil && c.Pending != nil:
			status = couldNotTell
		}
	}
	return status
}

func printCampaign(e *env, c *impact.Campaign) error {
	for _, job := range c.Pending {
		defer e.notef("Campaign %s has a pending %s: %s. counterfoil serve or counterfoil campaigns --drain tries again.",
			shortID(c.ID), job.Kind, safe(cmp.Or(job.Cause, "not tried yet")))
	}
	if e.json {
		return e.printJSON(c)
	}
	e.printf("%s", c.ID)
	if c.Asset != "" {
		e.printf("  %s", safe(c.Asset))
	}
	e.printf("  %s at %s", c.Describe(safe), formatTime(c.OccurredAt()))
	if c.Recall != nil {
		e.printf("  opened by %s", safe(cmp.Or(c.Recall.OpenedBy, "someone unnamed")))
	}
	if c.ClosedBy != "" {
		e.printf("  closed by %s", safe(c.ClosedBy))
	}
	e.printf("  %s, %d unaffected, %d superseded", c.Counts, c.Counts.Unaffected, c.Counts.Superseded)
	if len(c.Quarantine) == 0 {
		e.printf("  shadow mode: nothing is quarantined")
	} else {
		e.printf("  %d in quarantine", c.Quarantined)
	}
	e.printf("  sealed in %s, from %s", count(c.Parts, "receipt"), c.Receipt)
	noteGaps(e, c.Gaps)
	return nil
}

func showCampaign(ctx context.Context, e *env, service *query.Service, id string, all, asCSV bool) error {
	c, err := service.Campaign(ctx, id)
	if err != nil {
		return err
	}
	if !all && c.Counts.Unknown > 0 {
		defer e.notef("Add --all to list every unknown run.")
	}
	if asCSV {
		return printWorkList(ctx, e, service, c, all)
	}
	if err := printCampaign(e, c); err != nil {
		return err
	}
	return service.EachFinding(ctx, c, all, func(f impact.Finding) error { return printFinding(e, f) })
}

func listCampaigns(ctx context.Context, e *env, service *query.Service, chosen query.CampaignSearch) error {
	rows := e.listing("ID", "OCCURRED", "QUARANTINED", "OWED", "CHANGE", "ASSET")
	last := ""
	more, err := service.EachCampaign(ctx, chosen, func(c *impact.Campaign) error {
		var pending []string
		for _, job := range c.Pending {
			pending = append(pending, job.Kind)
		}
		last = shortID(c.ID)
		return rows.add(c, last, formatTime(c.OccurredAt()), fmt.Sprint(c.Quarantined), cmp.Or(strings.Join(pending, ","), "-"), c.Describe(safe), safe(cmp.Or(c.Asset, "-")))
	})
	if err = cmp.Or(err, rows.table.Flush()); err != nil {
		return err
	}
	if last == "" {
		e.notef("No campaign matches. They come from counterfoil recall, counterfoil changes and counterfoil serve.")
	} else if more {
		e.notef("There may be more: add --before %s", last)
	}
	return nil
}
