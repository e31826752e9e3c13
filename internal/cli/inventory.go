package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

func inventoryCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "inventory [KIND]",
		Short: "List the agents, models, prompts, tools and assets that runs have used",
		Long: `Lists what there is to recall, with the number of runs and the first and last use.
KIND is agent, model, prompt, tool or asset.

An opaque tool does not show what it reads, so its runs are unknown after any change
to data. Those tools come first: describe them under tools in config.yaml.`,
		Args: takes(0, 1, "at most one kind"),
		RunE: e.action(func(ctx context.Context, args []string) error {
			service, err := e.app.LedgerQuery(ctx)
			if err != nil {
				return err
			}
			uses, err := service.Uses(ctx, cmp.Or(args...))
			if err != nil {
				return err
			}
			if len(uses) == 0 {
				e.notef("No run has used any. Receipts come from counterfoil compile and counterfoil serve.")
			}
			return printUses(e, uses)
		}),
	}
}

func printUses(e *env, uses []query.Use) error {
	rows := e.listing("KIND", "NAME", "RUNS", "FIRST", "LAST", "NOTE")
	for _, use := range uses {
		note := cmp.Or(use.URN, "-")
		if use.OpaqueRuns > 0 {
			note = "opaque in " + count(use.OpaqueRuns, "run")
		}
		err := rows.add(use, use.Kind, safe(use.Name), fmt.Sprint(use.Runs), formatTime(use.First), formatTime(use.Last), safe(note))
		if err != nil {
			return err
		}
	}
	return rows.table.Flush()
}
